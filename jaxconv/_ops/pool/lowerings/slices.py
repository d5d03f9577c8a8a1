"""Regular pools as elementwise code on shifted slices, which XLA fuses and vectorises."""

import functools
import math

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.overlap import FUSED_PHASES, overlap_add, overlap_add_patches
from jaxconv._ops.pool import separable
from jaxconv._ops.pool.lowerings import lax
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.pool.order import out_of_padding
from jaxconv._ops.staging import excess
from jaxconv._ops.windows import MASKED_TAPS, UNROLLED_TAPS, taps


def suits(op: Pool) -> bool:
    return op.regular and all(max(axis.kernel, axis.stride) <= UNROLLED_TAPS for axis in op.axes)


def _groups(op: Pool) -> list[tuple[int, tuple[Axis, ...]]]:
    """The axes to reduce together, after the number of the first. Large windows go one by one."""
    if op.taps <= MASKED_TAPS:
        return [(0, op.axes)]
    return [(i, (axis,)) for i, axis in enumerate(op.axes)]


def _passes(op: Pool, masked: bool = True) -> list[separable.Pass]:
    def read(i: int, axes: tuple[Axis, ...], x: jax.Array, fill: float) -> list[jax.Array]:
        return taps(x, op.spatial[i], axes, fill, masked and op.taps <= MASKED_TAPS)

    return [
        (functools.partial(read, i, axes), op.tap_weight(i + len(axes) - 1))
        for i, axes in _groups(op)
    ]


def sum_pool(op: Pool, x: jax.Array) -> jax.Array:
    return separable.sum_pool(_passes(op), x)


def sum_pool_grad(op: Pool, y: jax.Array) -> jax.Array:
    for i, axes in reversed(_groups(op)):
        first = op.spatial[i]
        if all(axis.stride <= FUSED_PHASES for axis in axes):
            y = overlap_add(lambda _, y: y, [y], first, axes)
        else:
            shape = (y.shape[0], math.prod(axis.kernel for axis in axes), *y.shape[1:])
            y = overlap_add_patches(jnp.broadcast_to(y[:, None], shape), first, axes, 1)
    return y


def max_pool(op: Pool, x: jax.Array) -> jax.Array:
    return separable.max_pool(_passes(op), x)


def max_pool_winner(op: Pool, x: jax.Array, y: jax.Array) -> jax.Array:
    find = functools.partial(separable.max_pool_winner, op, _passes(op, masked=False))
    pads = any(axis.before or axis.overhang > 0 for axis in op.axes)
    if pads and op.divisible and (times := excess(x.size, x.dtype)) > 1:
        # The padded copy would not stay in cache.
        samples = max(n for n in range(1, max(int(op.batch / times), 1) + 1) if op.batch % n == 0)
        pieces = [split_axis(a, 0, op.batch // samples, samples) for a in (x, y)]
        tap = merge_axes(jax.lax.map(lambda piece: find(*piece), pieces), 0)
    else:
        tap = find(x, y)
    return out_of_padding(op, tap)


max_pool_jvp = lax.max_pool_jvp


def max_pool_grad(op: Pool, y: jax.Array, winner: jax.Array) -> jax.Array:
    def term(number: int, y: jax.Array, winner: jax.Array) -> jax.Array:
        return jnp.where(winner == number, y, 0)

    return overlap_add(term, [y, winner], op.spatial[0], op.axes)
