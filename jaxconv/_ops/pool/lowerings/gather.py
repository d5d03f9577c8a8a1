"""Irregular pools as elementwise code on one gather per tap. Gradients gather too."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._ops.op import merge_axes
from jaxconv._ops.pool import separable
from jaxconv._ops.pool.lowerings import lax
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.staging import materialized, moved
from jaxconv._ops.windows import UNROLLED_TAPS, pairwise


def suits(op: Pool) -> bool:
    if op.regular or math.prod(op.outs) > np.iinfo(np.int32).max:
        return False
    return max(*op.kernel, math.prod(axis.overlap for axis in op.axes)) <= UNROLLED_TAPS


def _take(op: Pool, i: int, x: jax.Array, cells: jax.Array) -> jax.Array:
    """Gather along spatial axis `i`, by a [batch or 1, channels or 1, n] table."""
    if cells.shape[:2] == (1, 1):
        return jnp.take(x, cells[0, 0], op.spatial[i], mode="clip")
    return jnp.take_along_axis(x, op.along(i, cells), op.spatial[i], mode="clip")


def _passes(op: Pool, bounds: Sequence[jax.Array], repeat: bool) -> list[separable.Pass]:
    """With `repeat`, a tap past a window's end reads its last cell again, which never wins."""

    def read(i: int, x: jax.Array, fill: Any) -> list[jax.Array]:
        starts, stops = bounds[i][..., 0], bounds[i][..., 1]
        cells = [starts + t for t in range(op.kernel[i])]
        values = [_take(op, i, x, jnp.minimum(cell, stops - 1)) for cell in cells]
        if repeat:
            return values
        return [jnp.where(op.along(i, cell < stops), v, fill) for cell, v in zip(cells, values)]

    return [(functools.partial(read, i), op.tap_weight(i)) for i in range(len(op.axes))]


def _covering(op: Pool, i: int, bound: jax.Array) -> list[tuple[jax.Array, jax.Array]]:
    """For the cells of axis `i`, each window that may hold them, and their tap in it or else -1."""
    axis = op.axes[i]
    cells = jnp.arange(axis.size, dtype=jnp.int32)
    method = "compare_all" if axis.out <= 256 else "scan"
    search = functools.partial(jnp.searchsorted, v=cells, side="right", method=method)
    first, found = jax.vmap(jax.vmap(search))(bound[..., 1]), []
    for later in range(axis.overlap):
        window = jnp.minimum(first + later, axis.out - 1)
        tap = cells - jnp.take_along_axis(bound[..., 0], window, -1, mode="clip")
        found.append((window, jnp.where(first + later < axis.out, jnp.maximum(tap, -1), -1)))
    return found


def sum_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    return separable.sum_pool(_passes(op, bounds, repeat=False), x)


def sum_pool_grad(op: Pool, y: jax.Array, *bounds: jax.Array) -> jax.Array:
    def along(i: int, y: jax.Array, covering: Any) -> jax.Array:
        terms = [jnp.where(op.along(i, tap >= 0), _take(op, i, y, at), 0) for at, tap in covering]
        return pairwise(jax.lax.add, terms)

    for i in reversed(range(len(op.axes))):
        y = materialized(functools.partial(along, i), y, _covering(op, i, bounds[i]))
    return y


def max_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    return separable.max_pool(_passes(op, bounds, repeat=True), x)


def max_pool_winner(op: Pool, x: jax.Array, y: jax.Array, *bounds: jax.Array) -> jax.Array:
    return separable.max_pool_winner(op, _passes(op, bounds, repeat=True), x, y)


max_pool_jvp = lax.max_pool_jvp


def max_pool_grad(op: Pool, y: jax.Array, winner: jax.Array, *bounds: jax.Array) -> jax.Array:
    if bounds[0].shape[:2] != (
        1,
        1,
    ):  # Planes with windows of their own leave nothing to vectorise.
        return lax.max_pool_grad(op, y, winner, *bounds)
    rank, nobody = len(op.axes), np.iinfo(winner.dtype).max
    tables = []
    for choice in itertools.product(*(_covering(op, i, b) for i, b in enumerate(bounds))):
        windows, taps = (jnp.ix_(*(table[0, 0] for table in part)) for part in zip(*choice))
        number = sum(tap * op.tap_weight(i) for i, tap in enumerate(taps))
        number = jnp.where(functools.reduce(jnp.minimum, taps) >= 0, number, nobody)
        window = sum(at * math.prod(op.outs[i + 1 :]) for i, at in enumerate(windows))
        tables.append((jnp.ravel(window), number.astype(winner.dtype).reshape(-1, 1)))

    def gathered(y: jax.Array, winner: jax.Array, tables: Any) -> jax.Array:
        take = functools.partial(jnp.take, axis=1, mode="clip")
        terms = [jnp.where(take(winner, at) == n, take(y, at), 0) for at, n in tables]
        return pairwise(jax.lax.add, terms)

    # With the channels last, each index moves a whole vector.
    planes = [merge_axes(moved(a, op.channel_axis, -1), 1, rank) for a in (y, winner)]
    x = materialized(gathered, *planes, tables).reshape(op.batch, *op.sizes, op.channels)
    return moved(x, -1, op.channel_axis)
