"""The kernel for depthwise convolutions.

A tile is a few rows along one spatial axis, and a column is one place on the others. Input row
`stride * i + k` meets output row `i` and tap `k`. That pattern is unrolled, so each cell is loaded
once for all its products; the roles differ in which of the three holds the sums. Tables give the
rest of the geometry, and a negative cell stands for a row that is not there.
"""

from typing import Any, NamedTuple

import halide as hl
import numpy as np

from jaxconv._halide import flat_tables, machine
from jaxconv._halide.machine import upto
from jaxconv._halide.walk import Panel, Walk


class Variant(NamedTuple):
    """What a compiled kernel is specialised to."""

    role: str
    bits: int  # Of a float.
    panel: Panel
    rows: int  # Of a tile: the input's for a transposed convolution, and otherwise the output's.
    stride: int
    block: int  # The taps that a tile takes at a time...
    rest: int  # ...and those that whole blocks leave over.
    wraps: bool = False
    clips: bool = False

    @property
    def transposed(self) -> bool:
        return self.role == "conv_transpose"

    def reads(self, taps: int) -> int:
        """The rows of the source that a tile reads for so many taps."""
        if self.transposed:
            return (self.rows + taps - 1) // self.stride
        return (self.rows - 1) * self.stride + taps


class Tables(NamedTuple):
    """int32 arrays. A cell is the sum of a row's and a column's, and so is a tap."""

    rows: np.ndarray  # [tile, row]
    reads: np.ndarray  # [tile, row of the source]
    columns: np.ndarray  # [column, (its cell, its terms, its channel within a group)]
    terms: np.ndarray  # [column, term, (the source's cell, tap)]
    taps: np.ndarray  # [tap]: offsets in the weight. Those along a tile run fastest.
    # For a transposed convolution, the products that land on copies in the padding:
    wrapped: np.ndarray  # [tile, entry, (the source's cell, tap, row)]
    # A weight gradient may multiply no row that is not there, so it has two kinds of tile:
    whole_reads: np.ndarray  # `reads`, for those with all their rows
    short: np.ndarray  # [tile]: the number of rows, for the others


class Steps(NamedTuple):
    """The integers that go with the tables."""

    blocks: int
    group: int  # In the weight, from one to the next.
    weight_last: int
    width: int  # The results' channels in each group.


def pipeline(variant: Variant) -> tuple[hl.Func, list[Any]]:
    """The scheduled result, and its arguments: operands, bias, the clip's ends and geometry."""
    real = hl.Float(variant.bits)
    operands = [machine.dense(real, [None], name) for name in ("source", "other", "bias")]
    ends = hl.Param(real, "low"), hl.Param(real, "high")
    known = [variant.rows, None], [None] * 2, [3, None], [2, None, None], [None]
    known += [3, None, None], [None] * 2, [None]
    declared, geometry = flat_tables.declare(known)
    tables: Any = Tables(*declared)
    steps = Steps(*(hl.Param(hl.Int(32), name) for name in Steps._fields))
    walk = Walk(variant.panel, tables.rows.extents[1], tables.columns.extents[1])
    if variant.role == "conv_weight_grad":
        out = _weight_grad(variant, walk, tables, steps, operands[:2])
    else:
        out = _slide(variant, walk, tables, steps, [*operands, *ends])
    return out, [*operands, *ends, *geometry, *steps, *walk.sizes]


def _weight_place(walk: Walk, steps: Any, offset: Any, panel: Any, lane: Any) -> Any:
    return upto(offset + (walk.channel(panel) + lane) * steps.group, steps.weight_last)


def _shift(walk: Walk, terms: Any) -> hl.Func:
    """A term's cell. Staged, it is loaded once, and not behind the branch of each row."""
    shift, term = hl.Func("shift"), hl.Var("term")
    shift[term, walk.column] = terms(0, term, walk.column)
    return shift


def _slide(variant: Variant, walk: Walk, tables: Any, steps: Any, operands: list[Any]) -> hl.Func:
    """A convolution or its transpose: a tile's rows hold the sums."""
    array, weight, bias, *ends = operands
    rows, reads, columns, terms, taps, wrapped, *_ = tables
    row, tap, term, block = hl.vars("row tap term block")
    here = lane, _, inner, column, job = walk.lane, row, walk.inner, walk.column, walk.job
    (tile, panel), stride = walk.tile_and_panel(inner, job), variant.stride
    source = walk.reader(array, walk.sizes.source_cells, variant.panel.staged)
    packed, biases, sums = map(hl.Func, ("packed", "biases", "sums"))
    zero = hl.cast(array.type(), 0)

    # What to compute.
    packed[lane, tap, block] = weight[_weight_place(walk, steps, taps(tap), block, lane)]

    def factor(term: Any, tap: Any) -> Any:
        return packed[lane, upto(terms(1, term, column) + tap, taps.extents[0] - 1), panel]

    at = (walk.channel(block) + lane) * steps.width + tap
    biases[lane, tap, block] = bias[upto(at, walk.sizes.channels * steps.width - 1)]
    sums[*here] = biases[lane, upto(columns(2, column), steps.width - 1), panel]
    passes = [(variant.block, 0, steps.blocks), (variant.rest, steps.blocks, 1)]
    advance, updates = variant.block // stride if variant.transposed else variant.block, []
    for count, first, blocks in passes[: 1 + bool(variant.rest)]:
        held, shift = hl.Func("held"), _shift(walk, terms)
        held[lane, tap, block, term, *here[2:]] = factor(term, block * variant.block + tap)
        r = hl.RDom([(0, variant.reads(count)), (first, blocks), (0, terms.extents[1])])
        number = machine.in_turn(r.x, variant.reads(count), count)
        cell = reads(upto(number, variant.reads(count) - 1) + r.y * advance, tile)
        r.where(r.z < columns(1, column))
        r.where(cell >= 0)
        # A transposed tile's reads are listed backwards, so that later taps read further on.
        own = (
            row - variant.rows + (number + 1) * stride
            if variant.transposed
            else number - row * stride
        )
        taken = hl.clamp(own, 0, count - 1)
        product = source(lane, cell + shift[r.z, column], inner, job)
        product *= held[lane, taken, r.y, r.z, *here[2:]]
        sums[*here] += hl.select(own == taken, product, zero)
        updates.append((r, held, shift, count))
    q = hl.RDom([(0, terms.extents[1]), (0, wrapped.extents[1])])
    if variant.wraps:
        cell, own_tap, own_row = (wrapped(i, q.y, tile) for i in range(3))
        q.where(own_row >= 0)
        q.where(q.x < columns(1, column))
        product = source(lane, cell + terms(0, q.x, column), inner, job) * factor(q.x, own_tap)
        sums[*here] += hl.select(row == own_row, product, zero)

    def results(lane: Any, row: Any, inner: Any, column: Any, job: Any) -> tuple[Any, Any]:
        value = sums[lane, row, inner, column, job]
        cell = rows(row, walk.tile_and_panel(inner, job)[0]) + columns(0, column)
        return machine.clipped(value, *ends) if variant.clips else value, cell

    out, per_tile = walk.write(array.type(), variant.rows, results)

    # How: a tile's sums and one block of taps stay in registers.
    packed.compute_root()
    biases.compute_root()
    walk.in_registers(sums.compute_at(per_tile), row)
    for i, (r, held, shift, count) in enumerate(updates):
        walk.in_registers(sums.update(i).reorder(lane, row, r.x, r.y, r.z), row, r.x)
        walk.in_registers(held.compute_at(sums, r.y).bound(tap, 0, count), tap)
        shift.compute_at(sums, r.y)
    if variant.wraps:
        walk.in_registers(sums.update(len(updates)).reorder(lane, row, q.x, q.y), row)
    return out


def _weight_grad(
    variant: Variant, walk: Walk, tables: Any, steps: Any, operands: list[Any]
) -> hl.Func:
    """A block of taps holds a tile's sums, and adds them to those of its task."""
    rows, reads, columns, terms, taps, _, whole_reads, short = tables
    row, tap, term, block, task = hl.vars("row tap term block task")
    lane, inner, column, job = walk.lane, walk.inner, walk.column, walk.job
    here, zero = (lane, tap, block, term, inner, column, job), hl.cast(operands[0].type(), 0)
    tile, shift = walk.tile_and_panel(inner, job)[0], _shift(walk, terms)
    source = walk.reader(operands[0], walk.sizes.source_cells, variant.panel.staged)
    output = walk.reader(operands[1], walk.sizes.grid_cells, not variant.panel.channel_last)
    held, sums, totals, total, out = map(hl.Func, ("held", "sums", "totals", "total", "out"))

    def window(row: Any) -> Any:
        return output(lane, hl.max(rows(row, tile), 0) + columns(0, column), inner, job)

    def read(r: hl.RDom, table: Any, number: Any) -> Any:
        cell = table(number + block * variant.block, tile)
        r.where(cell >= 0)
        return source(lane, cell + shift[term, column], inner, job)

    # What to compute.
    held[lane, row, *here[4:]] = window(row)
    sums[*here] = zero
    r, q = hl.RDom([(0, variant.reads(variant.block))]), hl.RDom([(0, variant.rows)])
    own = hl.clamp((r.x - tap) // variant.stride, 0, variant.rows - 1)
    product = read(r, whole_reads, r.x) * held[lane, own, *here[4:]]
    sums[*here] += hl.select(own * variant.stride + tap == r.x, product, zero)
    q.where(q.x < short(tile))
    sums[*here] += read(q, reads, q.x * variant.stride + tap) * window(q.x)

    extents = variant.panel.width, variant.block, steps.blocks, terms.extents[1]
    s, (*there, s_own) = machine.loops(*extents, walk.inners, walk.columns, walk.sizes.share)
    s_lane, s_tap, s_block, s_term, s_inner, s_column = there
    s_job = task * walk.sizes.share + s_own
    s.where(s_job < walk.jobs)
    s.where(s_term < columns(1, s_column))
    at = upto(terms(1, s_term, s_column) + s_block * variant.block + s_tap, taps.extents[0] - 1)
    totals[lane, tap, block, task] = zero
    totals[s_lane, at, walk.tile_and_panel(s_inner, s_job)[1], task] += sums[*there, s_job]

    tasks = hl.RDom([(0, walk.tasks)])
    total[lane, tap, block] = zero
    total[lane, tap, block] += totals[lane, tap, block, tasks.x]
    t = hl.RDom([(0, variant.panel.width), (0, taps.extents[0]), (0, walk.panels)])
    t.where(taps(t.y) >= 0)  # The last block may pass the kernel's end.
    out[lane] = hl.undef(zero.type())
    out[_weight_place(walk, steps, taps(t.y), t.z, t.x)] = total[t.x, t.y, t.z]

    # How: a tile's windows and one block's sums stay in registers.
    walk.in_registers(total.compute_at(out, t.y))
    walk.in_registers(total.update().reorder(lane, tasks.x))
    walk.in_registers(totals.compute_root().bound(lane, 0, variant.panel.width).parallel(task))
    walk.in_registers(totals.update().parallel(task), s_tap, lane=s_lane)
    walk.in_registers(held.compute_at(totals, s_inner).bound(row, 0, variant.rows), row)
    walk.in_registers(sums.compute_at(totals, s_block), tap)
    walk.in_registers(sums.update(0).reorder(lane, tap, r.x), tap, r.x)
    walk.in_registers(sums.update(1).reorder(lane, tap, q.x), tap)
    shift.compute_at(totals, s_block)
    walk.stage(totals, s_own, task)
    out.output_buffer().dim(0).set_min(0)
    return out
