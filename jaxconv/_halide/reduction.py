"""The kernels for pools and their gradients."""

import math
from typing import Any, NamedTuple

import halide as hl

from jaxconv._halide import machine

RANK = 3  # Lower ranks get more axes, of one cell.


class Variant(NamedTuple):
    """What a compiled kernel is specialised to."""

    role: str
    bits: int  # Of a float.
    lanes: int
    vectors: int
    winner_bytes: int


def _array(dtype: hl.Type, name: str) -> hl.ImageParam:
    return machine.dense(dtype, [None] * (RANK + 2), name)


def _winners(size: int) -> hl.Type:
    return hl.UInt(8) if size == 1 else hl.Int(32)


def boxes(variant: Variant) -> tuple[hl.Func, list[Any]]:
    """Each result reduces a box of the source, a vector of channels at a time.

    Arrays are [samples, three spatial axes, channels]. Each axis has a table of [result, (first cell, cells, tap)], and three integers: the most cells,
    the step between them, and what one tap adds to a winner. For a gradient the cells are windows,
    and `tap` is the result's own in each of them.
    """
    role, real = variant.role, hl.Float(variant.bits)
    source = _array(real, "source")
    other = _array(real if role == "max_pool_winner" else _winners(variant.winner_bytes), "y")
    tables = [machine.dense(hl.Int(32), [None, None], f"table{i}") for i in range(RANK)]
    integers = [[hl.Param(hl.Int(32)) for _ in range(3)] for _ in range(RANK)]
    here = channel, *place, sample = hl.vars("channel x y z sample")
    r = hl.RDom([(0, most) for most, _, _ in integers])

    # What to compute. A step past the box reads its last cell again, which never wins.
    at, inside, number = [], hl.Expr(True), 0
    for i, (table, (most, step, weight)) in enumerate(zip(tables, integers)):
        taken = most - 1 - r[i] if role == "max_pool_winner" else r[i]  # So that the first stays.
        count = table[1, place[i]]
        cell = table[0, place[i]] + hl.min(taken, count - 1) * step
        at.append(hl.clamp(cell, 0, source.dim(i + 1).max()))
        inside &= taken < count
        tap = table[2 + taken, place[i]] if role == "max_pool_grad" else table[2, place[i]] + taken
        number += tap * weight
    value, total, out = source[channel, *at, sample], hl.Func("total"), hl.Func("out")
    is_nan = hl.is_nan(hl.strict_float(value))
    if role == "max_pool":
        total[*here] = hl.cast(real, -math.inf)
        total[*here] = hl.select(
            hl.strict_float(value > total[*here]) | is_nan, value, total[*here]
        )
    elif role == "max_pool_winner":
        total[*here] = 0
        total[*here] = hl.select(
            hl.strict_float(value == other[*here]) | is_nan, number, total[*here]
        )
    else:
        if role == "max_pool_grad":
            inside = hl.i32(other[channel, *at, sample]) == hl.select(inside, number, -1)
        total[*here] = hl.cast(real, 0)
        total[*here] += hl.select(inside, value, hl.cast(real, 0))
    gives = _winners(variant.winner_bytes) if role == "max_pool_winner" else real
    out[*here] = hl.cast(gives, total[*here])

    # How.
    block, row = hl.vars("block row")
    out.split(
        channel, block, channel, variant.lanes * variant.vectors, hl.TailStrategy.ShiftInwards
    )
    out.fuse(place[1], place[2], row).fuse(row, sample, row)
    rows = hl.Param(hl.Int(32), "rows")  # Of a task.
    out.parallel(row, rows, hl.TailStrategy.GuardWithIf)
    total.compute_at(out, block).update().reorder(channel, *(r[i] for i in range(RANK)))
    for stage in (out, total, total.update()):
        stage.vectorize(channel, variant.lanes).unroll(channel).never_partition_all()
    for i in range(RANK + 2):
        out.output_buffer().dim(i).set_min(0)
    others = [other] * (role in ("max_pool_winner", "max_pool_grad"))
    return out, [source, *others, *tables, *(n for axis in integers for n in axis), rows]


def scatter(variant: Variant) -> tuple[hl.Func, list[Any]]:
    """A channel-first max pool's gradient, one window at a time: for any overlap or windows.

    Operands are [planes, three spatial axes], and the result is [planes, cells]. Each axis has a
    table of [planes or 1, window] offsets. A winner lies at their sum, plus its tap's offset.
    """
    real = hl.Float(variant.bits)
    y = machine.dense(real, [None] * (RANK + 1), "y")
    winner = machine.dense(_winners(variant.winner_bytes), [None] * (RANK + 1), "winner")
    tables = [machine.dense(hl.Int(32), [None] * 2, f"table{i}") for i in range(RANK)]
    offsets = machine.dense(hl.Int(32), [None], "offsets")
    cell, plane, task = hl.vars("cell plane task")
    r = hl.RDom([(0, y.dim(i).extent()) for i in range(RANK)])
    place = [r[i] for i in range(RANK)]

    cells, planes = hl.Param(hl.Int(32), "cells"), hl.Param(hl.Int(32), "planes")  # Of a task.
    at = offsets[hl.clamp(hl.i32(winner[*place, plane]), 0, offsets.dim(0).max())]
    for table, window in zip(tables, place):
        at += table[window, hl.min(plane, table.dim(1).max())]
    total, out = hl.Func("total"), hl.Func("out")
    total[cell, plane] = hl.cast(real, 0)
    total[hl.clamp(at, 0, cells - 1), plane] += y[*place, plane]
    out[cell, plane] = total[cell, plane]

    # A plane's sums stay in cache while they are added up.
    out.split(plane, task, plane, planes, hl.TailStrategy.GuardWithIf).parallel(task)
    total.update().unscheduled()
    for stage in (out, total.compute_at(out, plane)):
        stage.vectorize(cell, machine.VECTOR_BYTES * 8 // variant.bits, hl.TailStrategy.GuardWithIf)
    out.output_buffer().dim(0).set_bounds(0, cells).dim(1).set_min(0)
    return out, [y, winner, *tables, offsets, cells, planes]
