"""Writes out the tables that the depthwise kernel follows for a tiling."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxconv._geometry import Axis, Edge, flat_steps
from jaxconv._halide import MOST_CELLS
from jaxconv._halide.depthwise.kernel import Steps, Tables
from jaxconv._halide.depthwise.tiling import Tiling
from jaxconv._halide.walk import Sizes
from jaxconv._ops.windows import grouped, outer_sum


class _Other(NamedTuple):
    """An axis that tiles do not lie along."""

    meetings: np.ndarray  # [product, (input, output, tap, ...)]
    taps: np.ndarray  # Where they lie in the weight.
    size: int  # In the grid.
    grid_step: int
    source_step: int


def tabulate(tiling: Tiling) -> tuple[Tables, Steps, Sizes]:
    op, variant, along = tiling.op, tiling.variant, tiling.along
    edges, weight = op.edges or [Edge()] * len(op.axes), op.weight_steps
    source = flat_steps(tiling.source, 1 if variant.panel.staged else op.channels)
    grid = flat_steps(tiling.grid, op.channels if op.channel_last else 1)
    (in_group, *spatial), source_step = zip(tiling.grid, grid, source), source[1 + along]

    def placed(i: int, taps: np.ndarray) -> np.ndarray:
        return (op.kernel[i] - 1 - taps if op.mirrored else taps) * weight[i]

    others = [
        _Other(_meetings(axis, edges[i]), placed(i, np.arange(axis.kernel)), *spatial[i])
        for i, axis in enumerate(op.axes)
        if i != along
    ]
    # Within a group, every channel meets every filter, as on one more axis with a tap for each.
    pairs = np.indices((op.group_channels, op.group_filters)).reshape(2, -1).T
    meetings = np.column_stack([pairs, np.arange(len(pairs))])
    others.append(_Other(meetings, pairs @ [weight["C"], weight["F"]], *in_group))
    columns, terms, offsets = _columns(others, variant.transposed)

    rows, reads = _tiles(tiling, edges[along])
    wrapped = np.full((len(rows), 1, 3), -1)
    if variant.wraps:
        meetings = _meetings(tiling.axis, edges[along])
        cell, window, tap, _ = meetings[meetings[:, 3] > 0].T
        homes = np.argsort(rows.ravel())[-tiling.axis.size :]
        tile, row = np.divmod(homes[cell], variant.rows)
        wrapped = grouped(tile, np.column_stack([window * source_step, tap, row]), len(rows))

    own_taps, reads, whole = np.arange(tiling.taps), reads * source_step, rows[:, -1] >= 0
    taps = offsets[:, None] + placed(along, own_taps)
    counts, members = (terms[..., 0] >= 0).sum(1), np.arange(len(columns)) % tiling.grid[0]
    tables = Tables(
        rows=np.where(rows < 0, -MOST_CELLS, rows * grid[1 + along]),
        reads=reads,
        columns=np.column_stack([columns, counts, members]),
        terms=np.maximum(terms, 0) * [1, tiling.taps],
        taps=np.where(own_taps < tiling.axis.kernel, taps, -1).ravel(),
        wrapped=wrapped,
        whole_reads=np.where(whole[:, None], reads, -1),
        short=(rows >= 0).sum(1) * ~whole,
    )
    steps = Steps(tiling.blocks, weight["G"], op.cells("weight") - 1, tiling.grid[0])
    source_cells, grid_cells = math.prod(tiling.source), math.prod(tiling.grid)
    return tables, steps, Sizes(op.batch, op.groups, source_cells, grid_cells, tiling.share)


def _columns(others: Sequence[_Other], transposed: bool) -> list[np.ndarray]:
    """Their cells; [column, term, (the source's cell, tap)]; and those taps' places."""
    cells = taps = np.zeros(1, int)
    products = np.zeros((1, 3), int)  # [product, (column, the source's cell, tap)]
    for other in others:
        own = other.meetings[:, [0, 1, 2] if transposed else [1, 0, 2]] * [1, other.source_step, 1]
        products = outer_sum([products * [other.size, 1, len(other.taps)], own])
        cells = outer_sum([cells, np.arange(other.size) * other.grid_step])
        taps = outer_sum([taps, other.taps])
    return [cells, grouped(products[:, 0], products[:, 1:], len(cells)), taps]


def _tiles(tiling: Tiling, edge: Edge) -> tuple[np.ndarray, np.ndarray]:
    """Along their axis: [tile, row], and [tile, row of the source]."""
    axis, variant, windows = tiling.axis, tiling.variant, tiling.firsts[:, None]
    rows, reads = np.arange(variant.rows), np.arange(variant.reads(tiling.taps))
    starts = axis.place(windows, 0)
    if variant.transposed:
        windows = windows + (variant.rows // variant.stride - 1 - reads) * tiling.apart
        return Edge().read(starts + rows * axis.dilation, axis.size), Edge().read(windows, axis.out)
    windows = windows + rows * tiling.apart
    return Edge().read(windows, axis.out), edge.read(starts + reads * axis.dilation, axis.size)


def _meetings(axis: Axis, edge: Edge) -> np.ndarray:
    """[product, (cell, window, tap, whether it reads a copy)] along one axis."""
    windows, taps = np.indices((axis.out, axis.kernel)).reshape(2, -1)
    places = axis.place(windows, taps)
    cells = edge.read(places, axis.size)
    return np.column_stack([cells, windows, taps, cells != places])[cells >= 0]
