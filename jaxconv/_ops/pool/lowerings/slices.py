"""Regular pools as elementwise code on shifted slices, which XLA fuses and vectorises."""

import functools

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops.pool import separable
from jaxconv._ops.pool.lowerings import lax
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.windows import MASKED_TAPS, UNROLLED_TAPS, overlap_add, taps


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


def total(op: Pool, x: jax.Array) -> jax.Array:
    return separable.total(_passes(op), x)


def spread(op: Pool, y: jax.Array) -> jax.Array:
    for i, axes in reversed(_groups(op)):
        y = overlap_add(lambda _, y: y, [y], op.spatial[i], axes)
    return y


def maximum(op: Pool, x: jax.Array) -> jax.Array:
    return separable.maximum(_passes(op), x)


def winner(op: Pool, x: jax.Array, y: jax.Array) -> jax.Array:
    tap = separable.winner(op, _passes(op, masked=False), x, y)
    if not any(axis.before for axis in op.axes):
        return tap
    # Padding can only tie in a window that holds nothing above `lowest`. Its first real tap wins.
    in_padding = [jnp.maximum(-op.starts(i, ()), 0) for i in range(len(op.axes))]
    first = sum(ceil_div(n, op.step(i)) * op.tap_weight(i) for i, n in enumerate(in_padding))
    return jnp.maximum(tap, jnp.asarray(first).astype(tap.dtype))


pick = lax.pick


def route(op: Pool, y: jax.Array, winner: jax.Array) -> jax.Array:
    def term(number: int, y: jax.Array, winner: jax.Array) -> jax.Array:
        return jnp.where(winner == number, y, 0)

    return overlap_add(term, [y, winner], op.spatial[0], op.axes)
