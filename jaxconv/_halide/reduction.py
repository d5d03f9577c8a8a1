"""The kernels for pools and their gradients."""

import math
from typing import Any, NamedTuple

import halide as hl

from jaxconv._halide import machine


class Variant(NamedTuple):
    """What a compiled kernel is specialised to."""

    role: str
    bits: int  # Of a float.
    winner_bytes: int
    width: int = 1  # The channels that go together.


def _winners(variant: Variant) -> hl.Type:
    return hl.UInt(8) if variant.winner_bytes == 1 else hl.Int(32)


def boxes(variant: Variant) -> tuple[hl.Func, list[Any]]:
    """Each result reduces a box of the source, several vectors of channels at a time.

    Arrays are [samples, rows, columns, channels], where the rows stand for all spatial axes but
    the last. Two tables of [result, tap, (place, number)] give a box's rows and its columns. A
    place of -1 is skipped, and the two numbers add up to the winner that the cell stands for.
    """
    role, real = variant.role, hl.Float(variant.bits)
    source = machine.dense(real, [None] * 4, "source")
    other = machine.dense(real if role == "max_pool_winner" else _winners(variant), [None] * 4, "y")
    tables = [machine.dense(hl.Int(32), [2, None, None], name) for name in ("columns", "rows")]
    here = channel, column, row, sample = hl.vars("channel column row sample")
    r = hl.RDom([(0, table.dim(1).extent()) for table in tables])

    # What to compute.
    at, number = [], 0
    for i, (table, result) in enumerate(zip(tables, (column, row))):
        r.where(table[0, r[i], result] >= 0)
        at.append(hl.unsafe_promise_clamped(table[0, r[i], result], 0, source.dim(i + 1).max()))
        number += table[1, r[i], result]
    value, total, out = source[channel, *at, sample], hl.Func("total"), hl.Func("out")
    is_nan, zero = hl.is_nan(hl.strict_float(value)), hl.cast(real, 0)
    if role == "max_pool":
        total[*here] = hl.cast(real, -math.inf)
        total[*here] = hl.select(
            hl.strict_float(value > total[*here]) | is_nan, value, total[*here]
        )
    elif role == "max_pool_winner":  # The tables list the taps backwards, so the first one stays.
        total[*here] = 0
        total[*here] = hl.select(
            hl.strict_float(value == other[*here]) | is_nan, number, total[*here]
        )
    else:
        if role == "max_pool_grad":
            value = hl.select(hl.i32(other[channel, *at, sample]) == number, value, zero)
        total[*here] = zero
        total[*here] += value
    out[*here] = hl.cast(_winners(variant) if role == "max_pool_winner" else real, total[*here])

    # How.
    lanes = machine.lanes(variant.width, variant.bits // 8)
    block, rows = hl.Var("block"), hl.Param(hl.Int(32), "task_rows")
    out.split(channel, block, channel, variant.width, hl.TailStrategy.ShiftInwards)
    out.fuse(row, sample, row).parallel(row, rows, hl.TailStrategy.GuardWithIf)
    total.compute_at(out, block).update().reorder(channel, r.x, r.y)
    for stage in (out, total, total.update()):
        stage.vectorize(channel, lanes).unroll(channel).never_partition_all()
    for i in range(4):
        out.output_buffer().dim(i).set_min(0)
    others = [other] * (role in ("max_pool_winner", "max_pool_grad"))
    return out, [source, *others, *tables, rows]


def scatter(variant: Variant) -> tuple[hl.Func, list[Any]]:
    """A max pool's gradient, one window at a time: for any overlap, and windows of a plane's own.

    Operands are [planes, rows, columns, channels], and the result is [planes, cells, channels]. Two
    tables of [planes or 1, window] give a window's first cell, and a third each winner's offset.
    """
    real = hl.Float(variant.bits)
    channels = 1 if variant.width == 1 else None
    y, winner = (
        machine.dense(dtype, [channels, None, None, None], name)
        for dtype, name in [(real, "y"), (_winners(variant), "winner")]
    )
    tables = [machine.dense(hl.Int(32), [None] * 2, name) for name in ("columns", "rows")]
    offsets = machine.dense(hl.Int(32), [None], "offsets")
    here = channel, cell, plane = hl.vars("channel cell plane")
    r = hl.RDom([(0, y.dim(i).extent()) for i in (1, 2)])

    cells, planes = hl.Param(hl.Int(32), "cells"), hl.Param(hl.Int(32), "task_planes")
    at = offsets[hl.clamp(hl.i32(winner[channel, r.x, r.y, plane]), 0, offsets.dim(0).max())]
    for i, table in enumerate(tables):
        at += table[r[i], hl.min(plane, table.dim(1).max())]
    out = hl.Func("out")
    out[*here] = hl.cast(real, 0)
    out[channel, hl.clamp(at, 0, cells - 1), plane] += y[channel, r.x, r.y, plane]

    for stage in (out, out.update().reorder(channel, r.x, r.y)):
        stage.parallel(plane, planes, hl.TailStrategy.GuardWithIf)
    lanes = machine.VECTOR_BYTES * 8 // variant.bits
    out.vectorize(cell if channels else channel, lanes, hl.TailStrategy.GuardWithIf)
    result = out.output_buffer()
    result.dim(0).set_bounds(0, y.dim(0).extent()).dim(1).set_bounds(0, cells).dim(2).set_min(0)
    if channels:
        result.dim(1).set_stride(1)
    return out, [y, winner, *tables, offsets, cells, planes]
