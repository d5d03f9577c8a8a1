"""The base form: a scatter finds each cell's last window, and a gather fetches the value.

Scattering the values themselves would leave it to the backend which of several stays.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._ops import tuning
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import merge_axes
from jaxconv._ops.unpool.op import Unpool


def _by_plane(op: Unpool, function: Callable[..., jax.Array], *arrays: jax.Array) -> jax.Array:
    channel = int(op.channel_last)
    planes = (merge_axes(x, op.spatial[0], len(op.axes)) for x in arrays)
    return jax.vmap(jax.vmap(function, channel, channel))(*planes)


def read(op: Unpool, x: jax.Array, indices: jax.Array) -> jax.Array:
    """What flat indices name in their planes, and zeros for those outside."""

    def from_plane(plane: jax.Array, at: jax.Array) -> jax.Array:
        return plane.at[at].get(mode="fill", fill_value=0, wrap_negative_indices=False)

    return _by_plane(op, from_plane, x, indices).reshape(indices.shape)


def _last_windows(op: Unpool, winner: jax.Array) -> jax.Array:
    """For each cell, the last window that names it, or -1."""

    def in_plane(at: jax.Array) -> jax.Array:
        cells = jnp.full(math.prod(op.sizes), -1, np.int32).at[at]
        return cells.max(jax.lax.iota(np.int32, at.size), mode="drop", wrap_negative_indices=False)

    return _by_plane(op, in_plane, winner).reshape(op.shape("input"))


def max_unpool(op: Unpool, y: jax.Array, winner: jax.Array) -> jax.Array:
    return read(op, y, _last_windows(op, winner))


def max_unpool_grad(op: Unpool, x: jax.Array, winner: jax.Array) -> jax.Array:
    windows = jax.lax.iota(np.int32, math.prod(op.outs)).reshape(op.arrange(1, 1, op.outs))
    stays, values = read(op, _last_windows(op, winner), winner) == windows, read(op, x, winner)
    return jnp.where(stays, values, jnp.zeros_like(values))


LOWERING = Lowering[Unpool](
    name="lax",
    functions=[max_unpool, max_unpool_grad],
    cost=lambda op, role: (
        op.cells("output") * tuning.SCATTERED + op.cells("input") * tuning.GATHERED
    ),
    base=True,
)
