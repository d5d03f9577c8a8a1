"""Irregular pools as elementwise code on one gather per tap, or per window over a cell."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import ceil_div, flat_steps
from jaxconv._ops import target, tuning
from jaxconv._ops.fusion import moved, unfused
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import merge_axes
from jaxconv._ops.pool import separable
from jaxconv._ops.pool.op import Pool, flat_index
from jaxconv._ops.pool.order import attains, first_attaining
from jaxconv._ops.windows import pairwise


def _suits(op: Pool, role: str) -> bool:
    if role == "sum_pool_grad":  # It unrolls a cell's windows, but not a window's taps.
        return op.few_overlaps
    return _at_once(op) if role == "max_pool_grad" else not op.regular


def _cost(op: Pool, role: str) -> float:
    if role == "max_pool_grad":
        width = min(op.channels / tuning.GATHERED_CHANNELS, 1)
        copies = 1 if op.channel_last else 3  # Its operands and result are transposed.
        return op.cells("input") * (
            math.prod(op.overlaps) * 3 * tuning.FUSED / width + copies * tuning.COPY
        )
    if role == "max_pool_winner" and _wide(op):
        return _cost(op, "max_pool") + op.cells("output") * sum(op.kernel) * tuning.SCATTERED
    cells = op.cells("input")
    total = 0 if role == "sum_pool_grad" else cells * tuning.FOLDED
    for axis, overlap, dim in zip(op.axes, op.overlaps, op.spatial):
        results = cells * axis.out / axis.size
        reads = cells * overlap if role == "sum_pool_grad" else results * axis.kernel
        # Along an outer axis, each index moves a whole row.
        whole = tuning.FUSED * (tuning.WINNER_PASSES if role == "max_pool_winner" else 1)
        total += reads * (tuning.GATHERED if dim == len(op.axes) + 1 else whole)
        total, cells = total + results * tuning.COPY, results
    return total


def _passes(
    op: Pool, bounds: Sequence[jax.Array], repeat: bool, only: int | None = None
) -> list[separable.Pass]:
    """With `repeat`, a tap past a window's end reads its last cell again, which never wins."""

    def read(i: int, starts: Any, stops: Any, count: int, x: Any, fill: Any) -> list[jax.Array]:
        indices = [starts + t for t in range(count)]
        values = [op.take(i, x, jnp.minimum(at, stops - 1)) for at in indices]
        if repeat:
            return values
        return [jnp.where(op.along(i, at < stops), v, fill) for at, v in zip(indices, values)]

    passes, run = [], tuning.GATHERED_RUN
    for i, kernel in enumerate(op.kernel) if only is None else [(only, op.kernel[only])]:
        starts, stops, unit = bounds[i][..., 0], bounds[i][..., 1], op.tap_weight(i)
        while kernel > run:  # A long window is cut into runs, which the next pass takes as taps.
            kernel = ceil_div(kernel, run)
            firsts = merge_axes(starts[..., None] + run * jnp.arange(kernel), 2)
            reader = functools.partial(read, i, firsts, jnp.repeat(stops, kernel, -1), run)
            passes.append(separable.Pass(reader, range(0, run * unit, unit)))
            runs, unit = ceil_div(stops - starts, run), run * unit
            starts = jnp.broadcast_to(kernel * jnp.arange(starts.shape[-1]), starts.shape)
            stops = starts + runs
        reader = functools.partial(read, i, starts, stops, kernel)
        passes.append(separable.Pass(reader, range(0, kernel * unit, unit)))
    return passes


def sum_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    return separable.sum_pool(_passes(op, bounds, repeat=False), x)


def sum_pool_grad(op: Pool, y: jax.Array, *bounds: jax.Array) -> jax.Array:
    if _at_once(op) and not target.current().cpu:  # There it is one kernel, with nothing stored.
        return _add_over_cells(op, lambda tap, y: jnp.where(tap != _nobody(op), y, 0), [y], bounds)

    def along(i: int, y: jax.Array, covering: Any) -> jax.Array:
        terms = [jnp.where(op.along(i, tap >= 0), op.take(i, y, at), 0) for at, tap in covering]
        return pairwise(jax.lax.add, terms)

    for i in reversed(range(len(op.axes))):
        y = unfused(functools.partial(along, i), y, op.covering(i, bounds))
    return y


def max_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    return separable.max_pool(_passes(op, bounds, repeat=True), x)


def max_pool_winner(op: Pool, x: jax.Array, y: jax.Array, *bounds: jax.Array) -> jax.Array:
    if target.current().cpu and _wide(op):
        return _search(op, x, y, bounds)
    if target.current().cpu and _few_taps(op):
        return _by_plane(op, x, y, bounds)
    return separable.max_pool_winner(op, _passes(op, bounds, repeat=True), x, y)


def _few_taps(op: Pool) -> bool:
    """Whether gathering every tap beats a pass along each axis, which is slow on short rows."""
    short = op.taps <= tuning.FUSED_OVERLAPS and op.taps * op.outs[-1] <= tuning.WINNER_ROW
    few = op.taps <= tuning.WINNER_TAPS or short
    return few and not op.channel_last and math.prod(op.sizes) < 2**31


def _by_plane(op: Pool, x: jax.Array, y: jax.Array, bounds: Sequence[jax.Array]) -> jax.Array:
    """Compare every tap with the maximum, in one loop over all of a plane's windows."""
    rank, steps = len(op.axes), flat_steps(op.sizes)

    def tables() -> Sequence[jax.Array]:
        """Each window's first cell, and its last tap on each axis."""
        first = flat_index([op.starts(i, bounds) for i in range(rank)], op.sizes)
        lasts = [op.along(i, b[..., 1] - b[..., 0] - 1) for i, b in enumerate(bounds)]
        return jnp.broadcast_arrays(first, *(last.astype(np.uint8) for last in lasts))

    def winners(x: jax.Array, y: jax.Array, first: jax.Array, *lasts: jax.Array) -> jax.Array:
        def read(tap: Sequence[int]) -> jax.Array:
            moves = (jnp.minimum(t, last.astype(np.int32)) for t, last in zip(tap, lasts))
            at = first + sum(move * step for move, step in zip(moves, steps))
            return jnp.take_along_axis(x, at, 2, "promise_in_bounds", wrap_negative_indices=False)

        values = list(map(read, np.ndindex(*op.kernel)))
        return first_attaining(values, y, range(op.taps), op.slot_dtype("winner"))

    planes = (merge_axes(array, 2, rank) for array in (x, y, *unfused(tables)))
    return unfused(winners, *planes).reshape(y.shape)


def _wide(op: Pool) -> bool:
    """Whether one line of taps on each axis is a small part of the input."""
    lines = math.prod(op.outs) * sum(op.kernel)
    indexable = op.channels * math.prod(op.sizes) < 2**31 and not op.partitioned
    return indexable and lines * tuning.SEARCHED_SHARE <= math.prod(op.sizes)


def _search(op: Pool, x: jax.Array, y: jax.Array, bounds: Sequence[jax.Array]) -> jax.Array:
    """Find the first row that holds each window's maximum, and then look in that row alone."""
    maxima = [x]  # Over all the axes after each one.
    for i in reversed(range(1, len(op.axes))):
        maxima.insert(0, separable.max_pool(_passes(op, bounds, True, i), maxima[0]))
    index, winner = list(jnp.indices((1, *y.shape[1:], 1), np.int32, sparse=True)[1:-1]), 0
    for i, (dim, values) in enumerate(zip(op.spatial, maxima)):
        starts, stops = (op.along(i, bounds[i][..., end])[..., None] for end in range(2))
        taps = jax.lax.broadcasted_iota(np.int32, (*[1] * y.ndim, op.kernel[i]), y.ndim)
        index[dim - 1] = jnp.minimum(starts + taps, stops - 1)
        # XLA would transpose the whole array for a gather on several axes.
        flat = merge_axes(flat_index(index, values.shape[1:]), 1, y.ndim)
        line = jnp.take_along_axis(merge_axes(values, 1, y.ndim - 1), flat, 1, mode="clip")
        line = line.reshape(*y.shape, op.kernel[i])
        wins = attains(line, jnp.broadcast_to(y[..., None], line.shape))
        tap = jnp.where(wins, taps, op.kernel[i]).min(-1, keepdims=True)
        index[dim - 1], winner = starts + tap, winner + tap * op.tap_weight(i)
    return jnp.squeeze(winner, -1).astype(op.slot_dtype("winner"))


def max_pool_grad(op: Pool, y: jax.Array, winner: jax.Array, *bounds: jax.Array) -> jax.Array:
    def term(number: jax.Array, y: jax.Array, winner: jax.Array) -> jax.Array:
        return jnp.where(winner == number, y, 0)

    return _add_over_cells(op, term, [y, winner], bounds)


def _at_once(op: Pool) -> bool:
    """Whether `_add_over_cells` applies. Planes with windows of their own would not vectorise."""
    few = math.prod(op.overlaps) <= tuning.FUSED_OVERLAPS
    return not op.regular and op.shared and few and math.prod(op.outs) < 2**31


def _nobody(op: Pool) -> np.ndarray:
    """A number that no tap has."""
    return np.array(np.iinfo(op.slot_dtype("winner")).max, op.slot_dtype("winner"))


def _add_over_cells(
    op: Pool, term: Callable[..., jax.Array], arrays: list[jax.Array], bounds: Sequence[jax.Array]
) -> jax.Array:
    """For each cell, add `term(its tap's number, *a window's entries)` over windows near it."""
    rank, tables = len(op.axes), []
    # On a CPU, with the channels last, each index moves a whole vector.
    inner = op.replace(channel_last=op.channel_last or target.current().cpu)
    for choice in itertools.product(*(op.covering(i, bounds) for i in range(rank))):
        windows, taps = (jnp.ix_(*(table[0, 0] for table in part)) for part in zip(*choice))
        number = sum(tap * op.tap_weight(i) for i, tap in enumerate(taps))
        number = jnp.where(functools.reduce(jnp.minimum, taps) >= 0, number, _nobody(op))
        window = sum(at * math.prod(op.outs[i + 1 :]) for i, at in enumerate(windows))
        number = number.astype(op.slot_dtype("winner")).reshape(inner.arrange(1, 1, [-1]))
        tables.append((jnp.ravel(window), number))

    def gathered(planes: list[jax.Array], tables: Any) -> jax.Array:
        take = functools.partial(jnp.take, axis=inner.spatial[0], mode="clip")
        terms = [term(number, *(take(plane, at) for plane in planes)) for at, number in tables]
        return pairwise(jax.lax.add, terms)

    arrays = [moved(array, op.channel_axis, inner.channel_axis) for array in arrays]
    x = unfused(gathered, [merge_axes(array, inner.spatial[0], rank) for array in arrays], tables)
    return moved(x.reshape(inner.shape("input")), inner.channel_axis, op.channel_axis)


LOWERING = Lowering[Pool](
    name="gather",
    functions=[sum_pool, sum_pool_grad, max_pool, max_pool_winner, max_pool_grad],
    suits=_suits,
    cost=_cost,
    preferred=lambda op, role, _: not op.regular,  # It has no scatter, and stores no windows.
)
