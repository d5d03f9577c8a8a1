"""The loops of a kernel whose vectors run along channels, in either layout.

Results are a grid of tiles by columns, for each sample and each panel of channels. A job takes one
sample and either one tile, or one panel. In the second case it is staged: it copies the panel into
a buffer in cache, `[lane, cell, job]`, and so serves channel-first arrays with no pass of their
own. For each column it then runs through the other of the two, its `inner` loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import halide as hl

from jaxconv._halide import machine, tuning
from jaxconv._halide.machine import upto
from jaxconv._halide.transposes import Transposed


class Panel(NamedTuple):
    """The channels that go together, and how a kernel reaches them."""

    vectors: int
    lanes: int
    channel_last: bool
    staged: bool  # Channel-first, it must be.

    @property
    def side(self) -> int:
        """The cells of a plane that are transposed at a time. It must have that many."""
        return max(min(self.lanes, tuning.SQUARE), self.lanes // 2)

    @property
    def width(self) -> int:
        return self.vectors * self.lanes


def lanes(channels: int, itemsize: int, *planes: int) -> int:
    """Of a panel's vectors. `planes` are the cells of any that it must transpose."""
    most = [n if n < tuning.SQUARE else 2 * n for n in planes]
    return machine.lanes(min([channels, *most]), itemsize)


class Sizes(NamedTuple):
    samples: int
    channels: int
    source_cells: int  # Of one plane of the array that taps read...
    grid_cells: int  # ...and of the array that the grid covers.
    share: int  # The jobs in one task.


class Walk:
    """Its arrays are flat. In one that is used in place, a cell's number counts its channels."""

    def __init__(self, panel: Panel, tiles: Any, columns: Any) -> None:
        self.panel, self.columns = panel, columns
        self.sizes: Any = Sizes(*(hl.Param(hl.Int(32), name) for name in Sizes._fields))
        self.panels = (self.sizes.channels + panel.width - 1) // panel.width
        self.outers, self.inners = (self.panels, tiles) if panel.staged else (tiles, self.panels)
        self.jobs = self.sizes.samples * self.outers
        self.tasks = (self.jobs + self.sizes.share - 1) // self.sizes.share
        self.lane, self.inner, self.column, self.job = hl.vars("lane inner column job")
        self._buffers: list[hl.Func] = []

    def tile_and_panel(self, inner: Any, job: Any) -> tuple[Any, Any]:
        outer = upto(job % self.outers, self.outers - 1)
        return (inner, outer) if self.panel.staged else (outer, inner)

    def channel(self, panel: Any) -> Any:
        """A panel's first. The last panel is moved back to end with the channels."""
        return hl.min(panel * self.panel.width, self.sizes.channels - self.panel.width)

    def in_registers(self, stage: Any, *unrolled: Any, lane: Any = None) -> None:
        lane = self.lane if lane is None else lane
        stage.vectorize(lane, self.panel.lanes).unroll(lane).never_partition_all()
        for variable in unrolled:
            stage.unroll(variable)

    def place(self, cells: Any, lane: Any, cell: Any, inner: Any, job: Any, apart: Any = 1) -> Any:
        """In an array with planes of so many cells. Channel-last, channels lie so far `apart`."""
        samples, channels, *_ = self.sizes
        channel = self.channel(self.tile_and_panel(inner, job)[1]) + lane
        first = job // self.outers * channels * cells
        place = first + cell + channel * (apart if self.panel.channel_last else cells)
        return upto(place, samples * channels * cells - 1)

    def reader(self, array: Any, cells: Any, staged: bool) -> Callable[..., Any]:
        """A function of `(lane, cell, inner, job)`."""
        if not staged:
            return lambda *at: array[self.place(cells, *at)]
        buffer = hl.Func("buffer")
        if self.panel.channel_last:
            place = self.place(cells, self.lane, self.column * self.sizes.channels, 0, self.job)
            buffer[self.lane, self.column, self.job] = array[place]
            self.in_registers(buffer)
        else:
            self._fill_transposed(buffer, array, cells)
        self._buffers.append(buffer)
        return lambda lane, cell, _, job: buffer[lane, upto(cell, cells - 1), job]

    def _fill_transposed(self, buffer: hl.Func, array: Any, cells: Any) -> None:
        (vectors, lanes, *_), side = self.panel, self.panel.side
        outer = (*hl.vars("square vector"), self.job)

        def read(lane: Any, cell: Any) -> Any:
            at = self._in_square(cells, lane, cell, outer[0], outer[1])
            return array[self.place(cells, *at, 0, self.job)]

        block = Transposed(read, lanes, side, outer)
        _, (lane, cell, square, vector) = machine.loops(lanes, side, self._squares(cells), vectors)
        channel, place = self._in_square(cells, lane, cell, square, vector)
        at = channel, upto(place, cells - 1)
        buffer[self.lane, self.column, self.job] = hl.undef(array.type())
        buffer[*at, self.job] = block(lane, cell, square, vector, self.job)
        buffer.update().allow_race_conditions().never_partition_all().vectorize(lane).unroll(cell)
        block.compute_at(buffer, square)

    def stage(self, consumer: hl.Func, job: Any, task: Any) -> None:
        """Fill the buffers in these loops. Allocating for each job would take longer than some."""
        for buffer in self._buffers:
            buffer.compute_at(consumer, job).hoist_storage(consumer, task)

    def _over_jobs(self, *extents: Any) -> tuple[hl.RDom, list[Any], Any]:
        return machine.over_jobs(self.jobs, self.sizes.share, *extents)

    def write(
        self, dtype: hl.Type, rows: int, results: Callable[..., tuple[Any, Any]]
    ) -> tuple[hl.Func, Any]:
        """The scheduled array of results, and the loop in which to compute a tile of them.

        `results(lane, row, inner, column, job)` gives a value, and its cell or a negative number.
        """
        extents, cells = (self.panel.width, rows, self.inners, self.columns), self.sizes.grid_cells
        out = written = hl.Func("written")
        if self.panel.channel_last:
            domain, (*at, own, task), job = self._over_jobs(*extents)
            value, cell = results(*at, job)
            domain.where(cell >= 0)
            out[self.lane] = hl.undef(dtype)
            out[self.place(cells, at[0], cell, at[2], job)] = value
        else:
            domain, at = machine.loops(*extents)
            value, cell = results(*at, self.job)
            domain.where(cell >= 0)
            written[self.lane, self.column, self.job] = hl.undef(dtype)
            written[at[0], upto(cell, cells - 1), self.job] = value
            out, own, task = self._unstaged(written, cells)
        self.in_registers(written.update().allow_race_conditions(), at[1], lane=at[0])
        out.update().parallel(task)  # Panels that overlap write the same values.
        self.stage(out, own, task)
        out.output_buffer().dim(0).set_min(0)
        return out, hl.LoopLevel(written, at[2])

    def _unstaged(self, buffer: hl.Func, cells: Any) -> tuple[hl.Func, Any, Any]:
        """A channel-first array from each job's buffer, and its loops over jobs and tasks."""
        (vectors, lanes, *_), side = self.panel, self.panel.side
        out, outer = hl.Func("out"), (*hl.vars("square vector"), self.job)

        def read(cell: Any, lane: Any) -> Any:
            return buffer[*self._in_square(cells, lane, cell, outer[0], outer[1]), self.job]

        block, counts = Transposed(read, side, lanes, outer), (side, lanes, self._squares(cells))
        _, (cell, lane, square, vector, own, task), job = self._over_jobs(*counts, vectors)
        at = self._in_square(cells, lane, cell, square, vector)
        out[self.lane] = hl.undef(buffer.type())
        out[self.place(cells, *at, 0, job)] = block(cell, lane, square, vector, job)
        out.update().allow_race_conditions().never_partition_all().vectorize(cell).unroll(lane)
        block.compute_at(out, square)
        self._buffers.append(buffer)
        return out, own, task

    def _squares(self, cells: Any) -> Any:
        return (cells + self.panel.side - 1) // self.panel.side

    def _in_square(
        self, cells: Any, lane: Any, cell: Any, square: Any, vector: Any
    ) -> tuple[Any, Any]:
        """A panel's lane and a plane's cell. The last square is moved back to end the plane."""
        side = self.panel.side
        return vector * self.panel.lanes + lane, hl.min(square * side, cells - side) + cell
