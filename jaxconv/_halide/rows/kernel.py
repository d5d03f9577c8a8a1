"""The kernel for unfold, fold and plain pools on channel-first planes. Vectors run along rows.

A plane passes through a buffer that has its padding, and whose rows are sorted by phase: the cells
that lie a stride apart are side by side. What one tap reads in a row of windows is then one run of
that buffer. A row stands for all spatial axes but the last, and a spare one for the padding's.
"""

import math
from typing import Any, NamedTuple

import halide as hl
import numpy as np

from jaxconv._halide import flat_tables, machine
from jaxconv._halide.machine import upto


class Variant(NamedTuple):
    """What a compiled kernel is specialised to."""

    role: str
    bits: int  # Of a float.
    lanes: int
    vectors: int  # Along a row of windows, at a time.
    stride: int

    @property
    def width(self) -> int:
        return self.vectors * self.lanes


class Tables(NamedTuple):
    """int32 places in the buffer. All but the first are within a row."""

    rows: np.ndarray  # [tap of the other axes, row of windows]
    shifts: np.ndarray  # [tap of the last axis]
    pieces: np.ndarray  # [piece of an input's row, phase]
    padding: np.ndarray  # [cell of the padding, (its own, that of the cell it copies or -1)]


class Sizes(NamedTuple):
    planes: int
    height: int  # Of the input.
    length: int  # Of its rows.
    windows: int  # In a row.
    pitch: int  # The length of a row in the buffer.
    padded: int  # The cells in the table of padding.
    share: int  # The planes in one task.


def pipeline(variant: Variant) -> tuple[hl.Func, list[Any]]:
    """The scheduled result, and its arguments: the flat operand, tables and sizes."""
    array, places = machine.dense(hl.Float(variant.bits), [None], "array"), _Places(variant)
    sizes, (buffer, out) = places.sizes, map(hl.Func, ("buffer", "out"))
    out[hl.Var()] = hl.undef(array.type())
    stages = _add_windows if variant.role in ("fold", "sum_pool_grad") else _read_windows
    lane, *_, own, task = stages(places, array, buffer, out)
    places.in_vectors(out.update(), lane).parallel(task)
    buffer.compute_at(out, own).hoist_storage(out, task)
    out.output_buffer().dim(0).set_min(0)
    return out, [array, *places.arguments, *sizes]


class _Places:
    """Where cells lie. Rows go in pieces, the last of which is moved back to end with the row."""

    def __init__(self, variant: Variant) -> None:
        known = [None] * 2, [None], [variant.stride, None], [2, None]
        declared, self.arguments = flat_tables.declare(known)
        self.tables: Any = Tables(*declared)
        self.sizes: Any = Sizes(*(hl.Param(hl.Int(32), name) for name in Sizes._fields))
        self.variant, self.width, (rows, shifts, pieces, _) = variant, variant.width, self.tables
        # The extents of loops, from the innermost out.
        self.inputs = variant.lanes, variant.stride, pieces.extents[1], self.sizes.height
        self.windows = self.width, (self.sizes.windows - 1) // self.width + 1, rows.extents[0]
        self.taps = shifts.extents[0], rows.extents[1]

    def in_vectors(self, stage: Any, lane: Any) -> Any:
        stage.allow_race_conditions().vectorize(lane, self.variant.lanes).unroll(lane)
        return stage.never_partition_all()

    def over_planes(self, *extents: Any) -> tuple[list[Any], Any]:
        return machine.over_jobs(self.sizes.planes, self.sizes.share, *extents)[1:]

    def buffered(self, row: Any, place: Any) -> Any:
        return upto(row * self.sizes.pitch + place, (self.sizes.height + 1) * self.sizes.pitch - 1)

    def buffered_input(self, lane: Any, phase: Any, piece: Any, row: Any) -> Any:
        return self.buffered(row, self.tables.pieces(phase, piece) + lane)

    def buffered_tap(self, lane: Any, piece: Any, row: Any, shift: Any, outer: Any) -> Any:
        place = self.tables.rows(row, outer) + self.tables.shifts(shift)
        return self.buffered(0, place + self.window(lane, piece))

    def buffered_padding(self) -> tuple[Any, Any, Any]:
        """In a loop over all of it: a cell, the one that it copies, and whether it does copy."""
        r, table = hl.RDom([(0, self.sizes.padded), (0, self.sizes.height)]), self.tables.padding
        copy, original = (self.buffered(r.y, hl.max(table(i, r.x), 0)) for i in range(2))
        return copy, original, table(1, r.x) >= 0

    def window(self, lane: Any, piece: Any) -> Any:
        return hl.min(piece * self.width, self.sizes.windows - self.width) + lane

    def input(self, plane: Any, cell: Any, piece: Any, row: Any) -> Any:
        planes, height, length, *_ = self.sizes
        each = self.variant.lanes * self.variant.stride
        first = (plane * height + row) * length + hl.min(piece * each, length - each)
        return upto(first + cell, planes * height * length - 1)

    def output(self, plane: Any, lane: Any, piece: Any, row: Any, *tap: Any) -> Any:
        """With a tap, in unfolded columns."""
        planes, cells = self.sizes.planes, self.windows[2] * self.sizes.windows
        for number, count in zip(reversed(tap), reversed(self.taps)):
            plane, planes = plane * count + number, planes * count
        place = plane * cells + row * self.sizes.windows + self.window(lane, piece)
        return upto(place, planes * cells - 1)


def _read_windows(places: _Places, array: Any, buffer: hl.Func, out: hl.Func) -> list[Any]:
    """Define and schedule unfold or a pool, and return the result's loops."""
    (role, _, lanes, _, stride), sizes = places.variant, places.sizes
    here = lane, piece, row, plane = hl.vars("lane piece row plane")
    fill = hl.cast(array.type(), -math.inf if role == "max_pool" else 0)
    read, phases, total = map(hl.Func, ("read", "phases", "total"))

    # What to compute.
    read[*here] = array[places.input(plane, lane, piece, row)]
    phases[*here] = read[lane % lanes * stride + lane // lanes, *here[1:]]
    _, at = machine.loops(*places.inputs)
    buffer[lane, plane] = hl.undef(array.type())
    buffer[places.buffered_input(*at), plane] = phases[at[1] * lanes + at[0], *at[2:], plane]
    copy, original, copies = places.buffered_padding()
    buffer[copy, plane] = hl.select(copies, buffer[original, plane], fill)
    buffer[places.buffered(sizes.height, hl.RDom([(0, sizes.pitch)]).x), plane] = fill
    _, tap = machine.loops(*places.taps)
    if role == "unfold":
        loops, own = places.over_planes(*places.windows, *places.taps)
        out[places.output(own, *loops[:-2])] = buffer[places.buffered_tap(*loops[:-2]), own]
    else:
        total[*here], value = fill, buffer[places.buffered_tap(lane, piece, row, *tap), plane]
        so_far = total[*here]
        total[*here] = so_far + value if role == "sum_pool" else machine.larger(value, so_far)
        loops, own = places.over_planes(*places.windows)
        out[places.output(own, *loops[:-2])] = total[*loops[:-2], own]

    # How: phases are sorted in one shuffle, as Halide's strided loads would stall on a store.
    for stage in (read, phases):
        stage.compute_at(buffer, at[2]).bound(lane, 0, lanes * stride).vectorize(lane)
    places.in_vectors(buffer.update(0), at[0]).unroll(at[1])
    for i in (1, 2):
        buffer.update(i).unscheduled()
    if role != "unfold":
        total.compute_at(out, loops[1]).vectorize(lane, lanes).unroll(lane)
        places.in_vectors(total.update().reorder(lane, *tap), lane)
    return loops


def _add_windows(places: _Places, array: Any, buffer: hl.Func, out: hl.Func) -> list[Any]:
    """The same for their transposes."""
    cell, plane = hl.vars("cell plane")
    (width, pieces, rows), zero = places.windows, hl.cast(array.type(), 0)

    # What to compute.
    buffer[cell, plane] = zero
    # Rows run inside pieces, since a load that straddles a recent store must wait for it.
    _, (lane, row, piece, *tap) = machine.loops(width, rows, pieces, *places.taps)
    at, fresh = (lane, piece, row, *tap), places.window(lane, piece) >= piece * width
    value = array[places.output(plane, *(at if places.variant.role == "fold" else at[:3]))]
    buffer[places.buffered_tap(*at), plane] += hl.select(fresh, value, zero)
    copy, original, copies = places.buffered_padding()
    buffer[original, plane] += hl.select(copies, buffer[copy, plane], zero)
    loops, own = places.over_planes(*places.inputs)
    out_lane, phase, piece, row = at = loops[:-2]
    place = places.input(own, out_lane * places.variant.stride + phase, piece, row)
    out[place] = buffer[places.buffered_input(*at), own]

    # How: only the padding goes a cell at a time.
    buffer.vectorize(cell, places.variant.lanes, hl.TailStrategy.RoundUp)
    places.in_vectors(buffer.update(0), lane)
    buffer.update(1).unscheduled()
    out.update().unroll(phase)
    return loops
