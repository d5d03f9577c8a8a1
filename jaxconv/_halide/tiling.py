"""Cuts a nest of loops into the tiles and tasks of the contraction kernel, and tabulates them."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from jaxconv._geometry import ceil_div
from jaxconv._halide import machine, tuning
from jaxconv._halide.contraction import Steps, Tables, Variant
from jaxconv._halide.loops import Kind, Nest, outer_sum


def tilings(nest: Nest) -> Iterator["Tiling"]:
    """The ways to tile a nest on this machine."""
    count = nest.vectorised.count
    lanes = machine.lanes(count, nest.itemsize)
    if math.prod(len(sweep.kinds) for sweep in nest.sweeps) <= tuning.MOST_KINDS:
        for vectors, rows in tuning.TILES[machine.REGISTERS]:
            if vectors * lanes <= count:
                yield Tiling(nest, rows, vectors, lanes)
        last = nest.sweeps[-1]
        results, terms = (max(kind[i] for kind in last.kinds) for i in range(2))
        if (
            last.a_term
            and last.result.a in (last.a_term, 2 * last.a_term)
            and not nest.runs_along(last)
        ):
            # Whole blocks should cover the terms, and leave registers for a tile's sums.
            block = max(tuning.SLIDING_BLOCKS, key=lambda n: (terms // n * (n - 0.5), n))
            for rows in tuning.SLIDING_ROWS:
                if rows <= results and block <= terms and rows + block < machine.REGISTERS:
                    yield Tiling(nest.sliding(rows), rows, 1, lanes, block)


@dataclasses.dataclass(frozen=True)
class Tiling:
    nest: Nest
    rows: int
    vectors: int
    lanes: int
    block: int = 0  # Of a sliding tile's terms.

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def terms(self) -> int:
        return math.prod(len(sweep.b) for sweep in self.nest.sweeps)

    @property
    def panels(self) -> int:
        across = ceil_div(self.nest.lane.count, self.width) if self.nest.lane else 1
        return across * math.prod(loop.count for loop in self.nest.panels)

    @property
    def _term_bytes(self) -> int:
        return self.nest.itemsize * (self.width if self.nest.lane else 1)

    @functools.cached_property
    def chunk(self) -> int:
        """The terms that are packed at a time."""
        fits = self.terms * self._term_bytes <= tuning.PANEL_BYTES and not self.nest.divisible
        if fits and self.terms <= tuning.LONGEST_SUM:
            return self.terms
        most = max(tuning.CHUNK_BYTES // self._term_bytes, tuning.LEAST_CHUNK)
        results = math.prod(sum(kind.results for kind in s.kinds) for s in self.nest.sweeps)
        if self.nest.lane and self.nest.lane.a and results <= tuning.FEW_RESULTS:
            most = tuning.STREAMED_CHUNK
        return ceil_div(self.terms, ceil_div(self.terms, most))

    @functools.cached_property
    def variant(self) -> Variant:
        lane, chunked = self.nest.vectorised, self.chunk < self.terms or self.nest.divisible
        shape = 8 * self.nest.itemsize, self.rows, self.vectors, self.lanes
        last = self.nest.sweeps[-1]
        sliding = self.block, self.block and last.result.a // last.a_term
        return Variant(
            *shape, lane.a, not self.nest.lane, lane.bias, lane.out != 1, chunked, *sliding
        )

    def _starts(self, count: int) -> np.ndarray:
        """Of the panels along the lanes. The last is moved back to end with the others."""
        return np.minimum(np.arange(0, count, self.width), count - self.width)

    @functools.cached_property
    def _work(self) -> tuple[int, float]:
        """The tiles, and their cycles for one panel."""
        results = terms = runs = np.ones(1)
        for sweep in self.nest.sweeps:
            own_results, own_terms = np.array([kind[:2] for kind in sweep.kinds]).T
            if self.nest.runs_along(sweep):
                own_results = ceil_div(own_results, self.width)
            runs = np.kron(terms, np.ones_like(own_terms))
            results, terms = np.kron(results, own_results), np.kron(terms, own_terms)
        tiles, lane = np.ceil(results / self.rows), self.nest.vectorised
        sums, block = self.rows * self.vectors, max(self.block, 1)

        def term(cells: float) -> float:
            if self.nest.lane:
                loads = self.vectors + cells * (self.vectors if lane.a else 1)
            else:
                loads = 1 + cells * self.vectors * tuning.UNALIGNED * lane.a
            return max(sums / 2, loads / 2, tuning.LATENCY) + loads / 16

        blocked = [
            kind.slides * (kind.terms // block * block) for kind in self.nest.sweeps[-1].kinds
        ]
        blocked = runs * np.resize(blocked, len(runs))
        products = (terms - blocked) * term(self.rows)
        products += blocked * term(((self.rows - 1) * self.variant.stride + block) / block)
        starts = runs * ((blocked > 0).astype(int) + (terms > blocked))
        stores = sums * (tuning.STORE + (lane.out != 1) * self.lanes * tuning.STRIDED)
        chunks = ceil_div(self.terms, self.chunk) * self.variant.chunked
        tile = products + starts * tuning.RUN + (tuning.TILE + sums) * (1 + chunks) + stores
        apart = abs(self.nest.sweeps[-1].a_term) * self.nest.itemsize
        if not lane.a:
            tile += products * tuning.FAR_TERMS * min(apart / tuning.SET_BYTES, 1)
        elif self.nest.lane:  # Each row streams from a place of its own.
            evicted = apart % tuning.SET_BYTES == 0 and self.width * self.nest.itemsize < 64
            tile = tile * (1 + evicted) + self.rows * tuning.ROW
        return int(tiles.sum()), float(tiles @ tile)

    @property
    def _packing(self) -> float:
        """The cycles to pack one panel."""
        lane = self.nest.lane
        return self.terms * (1 if not lane else self.vectors if lane.b == 1 else self.width)

    @functools.cached_property
    def tasks(self) -> tuple[int, int, int]:
        """The numbers of bands, blocks and parts."""
        (tiles, cycles), threads = self._work, machine.THREADS
        wanted = min(cycles * self.panels // tuning.TASK, tuning.TASKS_PER_THREAD * threads)
        if self.variant.chunked:
            bands = ceil_div(tiles, tuning.BAND_TILES)
            panel_bytes = max(
                self.nest.itemsize * ceil_div(tiles, bands) * self.rows * self.width,
                self.chunk * self._term_bytes,
            )
        else:
            bands, panel_bytes = 1, self.terms * self._term_bytes
        blocks = ceil_div(self.panels, max(tuning.BLOCK_BYTES // panel_bytes, 1))

        def more(have: int, others: int, most: float) -> int:
            count = max(have, math.ceil(wanted / others))
            while count * others % threads and count < have + threads and wanted >= threads:
                count += 1  # Threads should get equal shares.
            return int(max(have, min(count, most)))

        chunks = ceil_div(self.terms, self.chunk)
        parts = more(1, bands * blocks, chunks) if self.nest.divisible else 1
        parts = ceil_div(chunks, ceil_div(chunks, parts))
        bands = more(
            bands, blocks * parts, min(tiles, tuning.PACKING_SHARE * cycles / self._packing)
        )
        blocks = more(blocks, bands * parts, self.panels)
        if bands * blocks * parts < threads:
            bands = more(bands, blocks * parts, min(tiles, threads))
        return bands, blocks, parts

    @property
    def cycles(self) -> float:
        bands, _, parts = self.tasks
        added = (parts > 1) * parts * self.nest.cells
        return self.panels * (self._work[1] + bands * self._packing) + added

    @property
    def nanoseconds(self) -> float:
        """XLA's costs hold for any vector width, so the products must not depend on it either."""
        counts = (sum(kind.results * kind.terms for kind in s.kinds) for s in self.nest.sweeps)
        loops = [*self.nest.panels, *filter(None, [self.nest.lane])]
        products = math.prod(counts) * math.prod(loop.count for loop in loops)
        busy = products * self.nest.itemsize / machine.VECTOR_BYTES / 2
        return products * tuning.PRODUCT + (self.cycles - busy) * tuning.CYCLE

    def tabulate(self) -> tuple[Tables, Steps]:
        nest, lane, (bands, blocks, parts) = self.nest, self.nest.vectorised, self.tasks
        kinds = list(itertools.product(*(sweep.kinds for sweep in nest.sweeps)))
        rows, runs = [self._rows(kind) for kind in kinds], [self._runs(kind) for kind in kinds]
        a_term = nest.sweeps[-1].a_term

        tiles = [_filled(each, ceil_div(len(each), self.rows), self.rows) for each in rows]
        numbers = np.repeat(np.arange(len(kinds)), [len(each) for each in tiles])
        tiles = np.concatenate(tiles)
        order = np.argsort(tiles[:, 0, 1], kind="stable")  # Neighbours share their cache lines.
        band_sizes, places = _shares(len(tiles), bands)

        loops = [(np.arange(loop.count), loop) for loop in nest.panels]
        loops += [(self._starts(lane.count), lane)] if nest.lane else []
        panels = outer_sum(np.outer(at, loop[1:]) for at, loop in loops)
        block_sizes, columns = _shares(len(panels), blocks)

        terms = outer_sum(sweep.b for sweep in nest.sweeps)
        chunks = ceil_div(ceil_div(self.terms, self.chunk), parts)
        sliding = np.array([kind[-1].slides for kind in kinds])
        listed = _by_chunk(runs, a_term, self.chunk, parts * chunks)
        listed = _in_blocks(
            listed.reshape(-1, chunks, *listed.shape[2:]),
            np.repeat(sliding, parts),
            a_term,
            self.block,
        )
        part, band, block = np.indices((parts, bands, blocks)).reshape(3, -1)
        tables = Tables(
            tasks=np.stack([band, block, part, band_sizes[band], block_sizes[block]], -1),
            rows=tiles[order[places]],
            kinds=numbers[order[places]][band] * parts + part[:, None],
            panels=panels[columns],
            terms=_filled(terms, parts, chunks, self.chunk),
            runs=listed[0],
            slides=listed[1],
            counts=np.stack([(table[..., 2] > 0).sum(-1) for table in listed], -1),
        )
        a_last = max(
            (row[:, 0].max() + (run[:, 0] + (run[:, 2] - 1) * a_term).max())
            for row, run in [(np.zeros((1, 3), int), np.array([[0, 0, 1]])), *zip(rows, runs)]
            if len(run)
        )
        _, out_last, bias_last = tiles.max((0, 1))
        lasts = np.array([a_last, terms.max(), out_last + (parts - 1) * nest.cells, bias_last])
        lasts += panels.max(0) + (self.width - 1) * np.array(lane[1:])
        steps = Steps(a_term, lane.b, lane.out, nest.cells, *lasts.tolist())
        return Tables(*(np.ascontiguousarray(table, np.int32) for table in tables)), steps

    def _rows(self, kinds: Sequence[Kind]) -> np.ndarray:
        """[row, (a, out, bias)] of one kind."""
        tables = []
        for sweep, kind in zip(self.nest.sweeps, kinds):
            along = self.nest.runs_along(sweep)
            at, step = (
                self._starts(kind.results) if along else np.arange(kind.results),
                sweep.result,
            )
            tables.append(
                np.outer(at, [step.a, step.out, step.bias]) + np.array([kind.a, kind.out, 0])
            )
        rows = outer_sum(tables)
        if kinds[-1].slides:
            return rows
        return rows[np.argsort(rows[:, 0], kind="stable")]  # So that a tile reads few cache lines.

    def _runs(self, kinds: Sequence[Kind]) -> np.ndarray:
        """[run, (a, first term, terms)] of one kind. Runs that follow each other become one."""
        tables, later = [], self.terms
        for sweep, kind in zip(self.nest.sweeps, kinds):
            later //= len(sweep.b)
            at = np.arange(min(kind.terms, 1) if sweep is self.nest.sweeps[-1] else kind.terms)
            tables.append(np.stack([at * sweep.a_term, (kind.term + at) * later], -1))
        runs, length = outer_sum(tables), kinds[-1].terms
        follows = (np.diff(runs, axis=0) == [length * self.nest.sweeps[-1].a_term, length]).all(1)
        firsts = np.flatnonzero(np.append(True, ~follows)[: len(runs)])
        return np.column_stack([runs[firsts], np.diff(firsts, append=len(runs)) * length])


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
    chunk = first // size + _ranks(source)
    start, stop = np.maximum(first, chunk * size), np.minimum(stop, (chunk + 1) * size)
    place = _ranks(kind * chunks + chunk)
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


def _ranks(keys: np.ndarray) -> np.ndarray:
    """Each entry's place among those with its key, for sorted keys."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)
