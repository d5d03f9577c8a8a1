"""The kernels for pools and their gradients."""

import math
from typing import Any, NamedTuple

import halide as hl
import numpy as np

from jaxconv._halide import machine
from jaxconv._halide.walk import Panel, Walk


class Variant(NamedTuple):
    """What a compiled kernel is specialised to."""

    role: str
    bits: int  # Of a float.
    winners: np.dtype
    panel: Panel
    carries: bool = False  # Whether each cell stands for a winner along later axes.
    unfolded: bool = False  # Whether a window has a value for each tap, as `fold` takes them.
    wraps: bool = False


def _winners(variant: Variant) -> hl.Type:
    return hl.UInt(8) if variant.winners == np.uint8 else hl.Int(32)


def boxes(variant: Variant) -> tuple[hl.Func, list[Any]]:
    """Each result reduces a box of the source.

    Its row stands for all spatial axes but the last. Two tables of [result, tap, (cell, number)]
    give a box's columns and its rows. A negative cell is skipped, and the two numbers add up to
    the winner that the cell stands for. Unfolded, they are its place among a channel's taps.
    """
    role, real, panel = variant.role, hl.Float(variant.bits), variant.panel
    array = machine.dense(real, [None], "source")
    other = machine.dense(real if role == "max_pool_winner" else _winners(variant), [None], "y")
    carried, taps = machine.dense(_winners(variant), [None], "carried"), hl.Param(hl.Int(32))
    tables = [machine.dense(hl.Int(32), [2, None, None], name) for name in ("columns", "rows")]
    extents, order = [table.dim(2).extent() for table in tables], 1 if panel.staged else -1
    walk = Walk(panel, *extents[::order])  # A job's inner loop takes short steps.
    here = lane, inner, _, job = walk.lane, walk.inner, walk.column, walk.job

    def result(inner: Any, column: Any, job: Any) -> tuple[Any, ...]:
        return (walk.tile_and_panel(inner, job)[0], column)[::order]

    def own_cell(*at: Any) -> Any:
        column, row = result(*at)
        return (row * extents[0] + column) * (walk.sizes.channels if panel.channel_last else 1)

    r, cell, number = hl.RDom([(0, table.dim(1).extent()) for table in tables]), 0, 0
    for i, (table, at) in enumerate(zip(tables, result(*here[1:]))):
        r.where(table[0, r[i], at] >= 0)
        cell, number = cell + table[0, r[i], at], number + table[1, r[i], at]

    def read(array: Any, cell: Any, cells: Any = walk.sizes.source_cells) -> Any:
        return walk.reader(array, cells, panel.staged)(lane, cell, inner, job)

    if variant.unfolded:
        value = array[walk.place(walk.sizes.source_cells, lane, cell + number, inner, job, taps)]
    else:
        value = read(array, cell)
    total, zero = hl.Func("total"), hl.cast(real, 0)
    if role == "max_pool":
        total[*here] = hl.cast(real, -math.inf)
        total[*here] = machine.larger(value, total[*here])
    elif role == "max_pool_winner":
        maximum = read(other, own_cell(*here[1:]), walk.sizes.grid_cells)
        wins = hl.strict_float(value == maximum) | hl.is_nan(hl.strict_float(value))
        if variant.carries:
            number = number * taps + read(carried, cell)
        total[*here] = hl.Int(32).max()
        total[*here] = hl.select(wins, hl.min(number, total[*here]), total[*here])
    else:
        if role == "max_pool_grad":
            value = hl.select(hl.i32(read(other, cell)) == number, value, zero)
        total[*here] = zero
        total[*here] += value

    dtype = _winners(variant) if role == "max_pool_winner" else real
    out, per_result = walk.write(
        dtype, 1, lambda lane, _, *at: (hl.cast(dtype, total[lane, *at]), own_cell(*at))
    )
    walk.in_registers(total.compute_at(per_result))
    walk.in_registers(total.update().reorder(lane, r.x, r.y))
    others = [other] * (role in ("max_pool_winner", "max_pool_grad"))
    return out, [array, *others, *[carried] * variant.carries, *tables, *walk.sizes, taps]


def scatter(variant: Variant) -> tuple[hl.Func, list[Any]]:
    """A max pool's gradient, one window at a time: for any overlap, and windows of a plane's own.

    Operands are [planes, rows, columns, channels], and the result is [planes, cells, channels]. Two
    tables of [planes or 1, window] give a window's first cell, and a third each winner's offset.
    Across edges they lead to a cell of the padded plane, and a fourth table from there to its home.
    """
    real = hl.Float(variant.bits)
    channels = 1 if variant.panel.width == 1 else None
    y, winner = (
        machine.dense(dtype, [channels, None, None, None], name)
        for dtype, name in [(real, "y"), (_winners(variant), "winner")]
    )
    tables = [machine.dense(hl.Int(32), [None] * 2, name) for name in ("columns", "rows")]
    offsets, homes = (machine.dense(hl.Int(32), [None], name) for name in ("offsets", "homes"))
    here = channel, cell, plane = hl.vars("channel cell plane")
    r = hl.RDom([(0, y.dim(i).extent()) for i in (1, 2)])

    cells, planes = hl.Param(hl.Int(32), "cells"), hl.Param(hl.Int(32), "task_planes")
    at = offsets[hl.clamp(hl.i32(winner[channel, r.x, r.y, plane]), 0, offsets.dim(0).max())]
    for i, table in enumerate(tables):
        at += table[r[i], hl.min(plane, table.dim(1).max())]
    if variant.wraps:
        at = homes[hl.clamp(at, 0, homes.dim(0).max())]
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
    return out, [y, winner, *tables, offsets, *[homes] * variant.wraps, cells, planes]
