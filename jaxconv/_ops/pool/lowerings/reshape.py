"""Windows that tile the input, a global pool's above all, as a reshape and a reduction."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._ops.pool.lowerings import lax
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.pool.order import attains, lowest, out_of_padding
from jaxconv._ops.staging import materialized
from jaxconv._ops.windows import pad_axes


def suits(op: Pool) -> bool:
    return op.regular and all(axis.abutting for axis in op.axes) and op.taps < 2**24


def _tap_axes(op: Pool) -> tuple[int, ...]:
    return tuple(op.spatial[0] + 2 * i + 1 for i in range(len(op.axes)))


def _tiled_shape(op: Pool) -> tuple[int, ...]:
    return op.arrange(op.batch, op.channels, [n for a in op.axes for n in (a.out, a.kernel)])


def _tiled(op: Pool, x: jax.Array, fill: Any) -> jax.Array:
    """Each spatial axis as a pair (window, tap)."""
    pads = [(axis.before, axis.overhang) for axis in op.axes]
    return pad_axes(x, op.spatial[0], pads, fill).reshape(_tiled_shape(op))


def _untiled(op: Pool, x: jax.Array) -> jax.Array:
    x = x.reshape(op.arrange(op.batch, op.channels, [axis.reach for axis in op.axes]))
    return pad_axes(x, op.spatial[0], [(-axis.before, -axis.overhang) for axis in op.axes])


def _numbers(op: Pool, dtype: Any) -> jax.Array:
    shape = op.arrange(1, 1, [n for axis in op.axes for n in (1, axis.kernel)])
    return jnp.arange(op.taps, dtype=dtype).reshape(shape)


def sum_pool(op: Pool, x: jax.Array) -> jax.Array:
    return _tiled(op, x, 0).sum(_tap_axes(op))


def sum_pool_grad(op: Pool, y: jax.Array) -> jax.Array:
    def repeated(y: jax.Array) -> jax.Array:
        return jnp.broadcast_to(jnp.expand_dims(y, _tap_axes(op)), _tiled_shape(op))

    return _untiled(op, materialized(repeated, y))


def max_pool(op: Pool, x: jax.Array) -> jax.Array:
    x = _tiled(op, x, lowest(x.dtype))
    largest = x.max(_tap_axes(op))
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return largest
    # XLA's CPU reduction can drop NaN. A sum of absolute values is NaN exactly where one is.
    return jnp.where(jnp.isnan(jnp.abs(x).sum(_tap_axes(op))), jnp.nan, largest)


def max_pool_winner(op: Pool, x: jax.Array, y: jax.Array) -> jax.Array:
    def held(x: jax.Array, y: jax.Array) -> jax.Array:
        x = _tiled(op, x, lowest(x.dtype))
        wins = attains(x, jnp.broadcast_to(jnp.expand_dims(y, _tap_axes(op)), x.shape))
        return jnp.where(wins, _numbers(op, np.float32), np.inf)  # XLA reduces floats faster.

    first = materialized(held, x, y).min(_tap_axes(op))
    return out_of_padding(op, first.astype(op.slot_dtype("winner")))


max_pool_jvp = lax.max_pool_jvp


def max_pool_grad(op: Pool, y: jax.Array, winner: jax.Array) -> jax.Array:
    def placed(*arrays: jax.Array) -> jax.Array:
        y, winner = (jnp.expand_dims(array, _tap_axes(op)) for array in arrays)
        return jnp.where(_numbers(op, winner.dtype) == winner, y, 0)

    return _untiled(op, materialized(placed, y, winner))
