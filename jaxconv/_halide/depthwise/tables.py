"""Writes out the tables that the depthwise kernel follows for a tiling."""

import math
from collections.abc import Sequence

import numpy as np

from jaxconv._geometry import Axis, Edge
from jaxconv._halide import MOST_CELLS
from jaxconv._halide.depthwise.kernel import Steps, Tables
from jaxconv._halide.depthwise.tiling import Tiling
from jaxconv._halide.walk import Sizes
from jaxconv._ops.windows import outer_sum, ranks


def tabulate(tiling: Tiling) -> tuple[Tables, Steps, Sizes]:
    op, variant, along = tiling.op, tiling.variant, tiling.along
    edges, weight = op.edges or [Edge()] * len(op.axes), op.weight_steps
    source_channel, *source = _steps(tiling.source, 1 if variant.panel.staged else op.channels)
    grid_channel, *grid = _steps(tiling.grid, op.channels if op.channel_last else 1)

    # Within a group, every channel meets every filter, as on one more axis with a tap for each.
    channel, filter_ = np.indices((op.group_channels, op.group_filters)).reshape(2, -1)
    others = [
        (
            _meetings(axis, edges[i]),
            tiling.grid[1 + i],
            np.arange(axis.kernel) * weight[i],
            grid[i],
            source[i],
        )
        for i, axis in enumerate(op.axes)
        if i != along
    ]
    pairs = np.column_stack([channel, filter_, np.arange(len(channel))])
    others.append(
        (
            pairs,
            tiling.grid[0],
            channel * weight["C"] + filter_ * weight["F"],
            grid_channel,
            source_channel,
        )
    )

    columns = offsets = np.zeros(1, int)  # Their cells, and where their taps lie in the weight.
    products = np.zeros((1, 3), int)  # [product, (column, the source's cell, tap)]
    for meetings, size, own_offsets, grid_step, source_step in others:
        own = meetings[:, [0, 1, 2] if variant.transposed else [1, 0, 2]] * [1, source_step, 1]
        products = outer_sum([products * [size, 1, len(own_offsets)], own])
        columns = outer_sum([columns, np.arange(size) * grid_step])
        offsets = outer_sum([offsets, own_offsets])
    terms = _grouped(products[:, 0], products[:, 1:] * [1, tiling.taps], len(columns))

    rows, reads = _tiles(tiling, edges[along])
    wrapped = np.full((len(rows), 1, 3), -1)
    if variant.wraps:
        meetings = _meetings(tiling.axis, edges[along])
        cell, window, tap, _ = meetings[meetings[:, 3] > 0].T
        homes = np.argsort(rows.ravel())[-tiling.axis.size :]
        tile, row = np.divmod(homes[cell], variant.rows)
        wrapped = _grouped(tile, np.column_stack([window * source[along], tap, row]), len(rows))

    taps, reads, whole = np.arange(tiling.taps), reads * source[along], rows[:, -1] >= 0
    tables = Tables(
        rows=np.where(rows < 0, -MOST_CELLS, rows * grid[along]),
        reads=reads,
        columns=np.column_stack(
            [columns, (terms[..., 0] >= 0).sum(1), np.arange(len(columns)) % tiling.grid[0]]
        ),
        terms=np.maximum(terms, 0),
        taps=np.where(
            taps < tiling.axis.kernel, offsets[:, None] + taps * weight[along], -1
        ).ravel(),
        wrapped=wrapped,
        whole_reads=np.where(whole[:, None], reads, -1),
        short=(rows >= 0).sum(1) * ~whole,
    )
    return (
        Tables(*(np.ascontiguousarray(table, np.int32) for table in tables)),
        Steps(tiling.blocks, weight["G"], op.cells("weight") - 1, tiling.grid[0]),
        Sizes(op.batch, op.groups, *map(math.prod, (tiling.source, tiling.grid)), tiling.share),
    )


def _steps(sizes: Sequence[int], cell: int) -> list[int]:
    return [math.prod(sizes[i + 1 :]) * cell for i in range(len(sizes))]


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


def _grouped(keys: np.ndarray, entries: np.ndarray, count: int) -> np.ndarray:
    """[key, entry, ...], filled out with -1."""
    order = np.argsort(keys, kind="stable")
    places = ranks(keys[order])
    table = np.full((count, places.max(initial=0) + 1, *entries.shape[1:]), -1)
    table[keys[order], places] = entries[order]
    return table
