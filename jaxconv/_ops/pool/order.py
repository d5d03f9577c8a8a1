"""The order that max pools use: NaN is above everything, and padding below."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import ceil_div
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.windows import pairwise

# XLA reduces floats faster than ints, and float32 holds every tap's number below this.
EXACT_FLOATS = 2**24


def lowest(dtype: Any) -> np.ndarray:
    if jnp.issubdtype(dtype, jnp.floating):
        return np.array(-np.inf, dtype)
    return np.array(False if dtype == np.bool_ else jnp.iinfo(dtype).min, dtype)


def largest(x: jax.Array, axes: Sequence[int]) -> jax.Array:
    return jax.lax.reduce(x, lowest(x.dtype), jax.lax.max, axes)


def attains(value: jax.Array, maximum: jax.Array) -> jax.Array:
    """Whether one of a window's values is that window's maximum.

    XLA stores a value that is used twice rather than fuse it, so this is not `v == m or v != v`.
    Where the maximum is NaN, every number is capped below the bar and only NaN is not.
    """
    is_nan = maximum != maximum
    cap, bar = (jax.lax.select(is_nan, jax.lax.full_like(maximum, n), maximum) for n in (0, 1))
    return ~(jax.lax.min(value, cap) < bar)


def stays_ahead(a: jax.Array, b: jax.Array) -> jax.Array:
    """Whether `a` beats a `b` that comes after it."""
    return (a >= b) | (a != a)


def first_largest(a: Sequence[jax.Array], b: Sequence[jax.Array]) -> tuple[jax.Array, ...]:
    """The better of two (value, number, ...) entries, which may come in either order.

    Accelerators find winners this way, and not by `attains`. They may compute the input twice,
    rounded in two ways, and then no value need equal the maximum.
    """
    keep = jax.lax.select(a[1] < b[1], stays_ahead(a[0], b[0]), ~stays_ahead(b[0], a[0]))
    return tuple(jax.lax.select(keep, *pair) for pair in zip(a, b))


def first_attaining(
    values: Sequence[jax.Array], maximum: jax.Array, numbers: Sequence[Any], dtype: np.dtype
) -> jax.Array:
    """The least number among those of a window's values that are its maximum."""
    never = dtype.type(np.iinfo(dtype).max)
    held = [
        jnp.where(attains(v, maximum), jnp.asarray(n, dtype), never)
        for v, n in zip(values, numbers)
    ]
    return pairwise(jax.lax.min, held)


def out_of_padding(op: Pool, winner: jax.Array) -> jax.Array:
    """Padding ties only in a window with nothing above `lowest`, whose first real tap wins."""
    if not op.regular or not any(axis.before for axis in op.axes):
        return winner
    in_padding = [jnp.maximum(-op.starts(i, ()), 0) for i in range(len(op.axes))]
    first = sum(ceil_div(n, op.step(i)) * op.tap_weight(i) for i, n in enumerate(in_padding))
    return jnp.maximum(winner, jnp.asarray(first).astype(winner.dtype))
