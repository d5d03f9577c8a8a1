"""Writes out the tables of offsets that the contraction kernel follows for a tiling."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from jaxconv._geometry import ceil_div
from jaxconv._halide.contraction import packing
from jaxconv._halide.contraction.kernel import Steps, Tables
from jaxconv._halide.contraction.loops import Kind
from jaxconv._halide.contraction.tiling import Tiling
from jaxconv._ops.windows import outer_sum, piece_starts, ranks


def tabulate(tiling: Tiling) -> tuple[Tables, Steps]:
    nest, (bands, blocks, parts) = tiling.nest, tiling.tasks
    lane, a_term = nest.vectorised, nest.sweeps[-1].a_term
    kinds = list(itertools.product(*(sweep.kinds for sweep in nest.sweeps)))
    rows, runs = ([listed(tiling, kind) for kind in kinds] for listed in (_rows, _runs))

    tiles = [_filled(each, ceil_div(len(each), tiling.rows), tiling.rows) for each in rows]
    numbers = np.repeat(np.arange(len(kinds)), [len(each) for each in tiles])
    tiles = np.concatenate(tiles)
    order = np.argsort(tiles[:, 0, 1], kind="stable")  # Neighbours share their cache lines.
    band_sizes, places = _shares(len(tiles), bands)

    loops = [(np.arange(loop.size), loop) for loop in nest.panels]
    loops += [(piece_starts(lane.size, tiling.width - tiling.overlap), lane)] if nest.lane else []
    panels = outer_sum(np.outer(at, loop[1:]) for at, loop in loops)
    block_sizes, columns = _shares(len(panels), blocks)

    terms = outer_sum(sweep.b for sweep in nest.sweeps)
    if short := nest.sweeps[-2].short:  # No run reaches these, but they are packed with the rest.
        terms.reshape(-1, *(len(sweep.b) for sweep in nest.sweeps[-2:]))[:, -short:, -1] = terms[0]
    chunks = ceil_div(ceil_div(tiling.terms, tiling.chunk), parts)
    chunked = _by_chunk(runs, a_term, tiling.chunk, parts * chunks)
    chunked = chunked.reshape(-1, chunks, *chunked.shape[2:])
    sliding = np.repeat([kind[-1].slides for kind in kinds], parts)
    singles, slides = _in_blocks(chunked, sliding, a_term, tiling.block)

    entries, squares = packing.order(_filled(terms, parts, chunks, tiling.chunk), tiling.transposes)
    part, band, block = np.indices((parts, bands, blocks)).reshape(3, -1)
    tables = Tables(
        tasks=np.stack([band, block, part, band_sizes[band], block_sizes[block]], -1),
        rows=tiles[order[places]],
        kinds=numbers[order[places]][band] * parts + part[:, None],
        panels=panels[columns],
        terms=entries,
        squares=squares,
        runs=singles,
        slides=slides,
        counts=np.stack([(table[..., 2] > 0).sum(-1) for table in (singles, slides)], -1),
    )
    reaches = [
        row[:, 0].max() + (run[:, 0] + (run[:, 2] - 1) * a_term).max()
        for row, run in zip(rows, runs)
        if len(run)
    ]
    _, out_last, bias_last = tiles.max((0, 1))
    out_last += (parts - 1) * nest.cells
    lasts = np.array([max(reaches, default=0), terms.max(), out_last, bias_last])
    lasts += panels.max(0) + (tiling.width - tiling.overlap - 1) * np.maximum(lane[1:], 0)
    steps = Steps(
        a_term,
        tiling.chunk,
        int(squares.max()),
        int(terms.max()),
        tiling.overlap,
        lane.b,
        lane.out,
        nest.cells,
        *lasts.tolist(),
    )
    return tables, steps


def _rows(tiling: Tiling, kinds: Sequence[Kind]) -> np.ndarray:
    """[row, (a, out, bias)] of one kind."""
    tables = []
    for sweep, kind in zip(tiling.nest.sweeps, kinds):
        at = piece_starts(kind.results, tiling.width if tiling.nest.runs_along(sweep) else 1)
        steps = sweep.result.a, sweep.result.out, sweep.result.bias
        tables.append(np.outer(at, steps) + np.array([kind.a, kind.out, 0]))
    rows = outer_sum(tables)
    # A tile should read few cache lines. One that slides has its neighbours already.
    return rows if kinds[-1].slides else rows[np.argsort(rows[:, 0], kind="stable")]


def _runs(tiling: Tiling, kinds: Sequence[Kind]) -> np.ndarray:
    """[run, (a, first term, terms)] of one kind. Runs that follow each other become one."""
    tables, later, last = [], tiling.terms, tiling.nest.sweeps[-1]
    for sweep, kind in zip(tiling.nest.sweeps, kinds):
        later //= len(sweep.b)
        own = [run for run in [(0, kind.term, kind.terms), *kind.wrapped] if run[2]]
        table = np.array(own, int).reshape(-1, 3)
        if sweep is not last:  # Each term is listed, and the last sweep gives the lengths.
            which = np.repeat(np.arange(len(table)), table[:, 2])
            table = (table[which] + np.outer(ranks(which), [sweep.a_term, 1, 0])) * [1, later, 0]
            table[len(table) - sweep.short :, 2] = -1
        tables.append(table)
    runs = outer_sum(tables)
    follows = (np.diff(runs[:, :2], axis=0) == runs[:-1, 2:] * [last.a_term, 1]).all(1)
    firsts = np.flatnonzero(np.append(True, ~follows)[: len(runs)])
    return np.column_stack([runs[firsts, :2], np.add.reduceat(runs[:, 2], firsts)])


def _filled(table: np.ndarray, *shape: int) -> np.ndarray:
    """Split the first axis, repeating the last entry to fill the shape."""
    return table[np.minimum(np.arange(math.prod(shape)), len(table) - 1).reshape(shape)]


def _shares(count: int, shares: int) -> tuple[np.ndarray, np.ndarray]:
    """Nearly equal shares of `range(count)`: their sizes, and their members, filled out."""
    edges = np.arange(shares + 1) * count // shares
    members = edges[:-1, None] + np.arange(ceil_div(count, shares))
    return np.diff(edges), np.minimum(members, edges[1:, None] - 1)


def _by_chunk(runs: Sequence[np.ndarray], a_term: int, size: int, chunks: int) -> np.ndarray:
    """[kind, chunk, run, (a, first term, terms)], with runs cut where chunks end."""
    kind = np.repeat(np.arange(len(runs)), [len(each) for each in runs])
    a, first, length = np.concatenate(runs).T
    cuts = (first + length - 1) // size - first // size + 1
    source = np.repeat(np.arange(len(cuts)), cuts)
    a, first, stop, kind = a[source], first[source], (first + length)[source], kind[source]
    chunk = first // size + ranks(source)
    start, stop = np.maximum(first, chunk * size), np.minimum(stop, (chunk + 1) * size)
    order = np.argsort(kind * chunks + chunk, kind="stable")  # Wrapped runs come out of turn.
    place = np.empty_like(order)
    place[order] = ranks((kind * chunks + chunk)[order])
    table = np.zeros((len(runs), chunks, place.max(initial=0) + 1, 3), np.int32)
    table[kind, chunk, place] = np.stack(
        [a + (start - first) * a_term, start % size, stop - start], -1
    )
    return table


def _in_blocks(runs: np.ndarray, sliding: np.ndarray, a_term: int, block: int) -> list[np.ndarray]:
    """What is left of the runs, and the whole blocks that sliding kinds take from their starts."""
    blocks = runs[..., 2:] // max(block, 1) * sliding[:, None, None, None]
    tables = runs + blocks * block * [a_term, 1, -1], np.concatenate([runs[..., :2], blocks], -1)
    # Empty runs go last, where no loop reaches them.
    return [np.take_along_axis(t, np.argsort(t[..., 2:] == 0, -2, "stable"), -2) for t in tables]
