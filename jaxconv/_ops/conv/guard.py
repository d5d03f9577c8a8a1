"""Keeps NaN and inf inside their windows, for lowerings that would spread them."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxconv._ops.conv.lowerings import matmul, nhwc
from jaxconv._ops.conv.op import Conv

Role = Callable[[Conv, jax.Array, jax.Array], jax.Array]


def guarded(fast: Role) -> Role:
    """Use direct sums instead whenever an operand is not finite, or is near overflow."""

    @functools.wraps(fast)
    def run(op: Conv, a: jax.Array, b: jax.Array) -> jax.Array:
        safe = jnp.isfinite(jnp.sum(a * a.conj()) * jnp.sum(b * b.conj()))
        direct = getattr(
            nhwc if op.groups == 1 and nhwc.has_fast_kernel(op, fast.__name__) else matmul,
            fast.__name__,
        )  # nhwc compiles faster.
        return jax.lax.cond(safe, functools.partial(fast, op), functools.partial(direct, op), a, b)

    return run
