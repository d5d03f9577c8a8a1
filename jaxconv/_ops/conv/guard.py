"""Keeps NaN and inf inside their windows, for lowerings that would spread them."""

import functools
from collections.abc import Callable
from types import ModuleType

import jax
import jax.numpy as jnp

from jaxconv._ops.conv.op import Conv

Role = Callable[[Conv, jax.Array, jax.Array], jax.Array]


def guarded(direct: ModuleType) -> Callable[[Role], Role]:
    """Use the `direct` lowering instead whenever an operand is not finite, or is near overflow."""

    def guard(fast: Role) -> Role:
        @functools.wraps(fast)
        def run(op: Conv, a: jax.Array, b: jax.Array) -> jax.Array:
            safe = jnp.isfinite(jnp.sum(a * a.conj()) * jnp.sum(b * b.conj()))
            branches = (functools.partial(f, op) for f in (fast, getattr(direct, fast.__name__)))
            return jax.lax.cond(safe, *branches, a, b)

        return run

    return guard
