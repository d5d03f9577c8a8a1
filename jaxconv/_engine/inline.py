"""`lowering="lax"`: an op in JAX's own primitives, which JAX transforms and other tools read."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import JaxprEqn, primitives

from jaxconv._engine.run import run
from jaxconv._ops.boundary import padded_apart
from jaxconv._ops.op import Op, accumulator
from jaxconv._ops.pool.lowerings.lax import recognisable_max_pool
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.target import Target, targeting

_PREFIX = "jaxconv_lax_"


def inline(op: Op, role: str, *operands: jax.Array) -> jax.Array:
    """Compute a role with the lax lowering, as one `jit` call that is named after the role."""
    return _named(role)(op, *operands)


def inlined_role(equation: JaxprEqn) -> str | None:
    """The role that an equation computes, if `inline` made it."""
    name = equation.params["name"] if equation.primitive is primitives.jit_p else ""
    return name.removeprefix(_PREFIX) if name.startswith(_PREFIX) else None


@functools.cache
def _named(role: str) -> Callable[..., jax.Array]:
    def widened(op: Op, *operands: jax.Array) -> jax.Array:
        # Even a role that only copies is widened, since JAX derives sums from it.
        wide = op.replace(dtype=accumulator(op.dtype))
        result = _run(wide, role, *(x.astype(accumulator(x.dtype)) for x in operands))
        return result.astype(op.slot_dtype(op.roles[role].gives))

    widened.__name__ = _PREFIX + role
    return jax.jit(widened, static_argnums=0)


def _run(op: Op, role: str, *operands: jax.Array) -> jax.Array:
    with (
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        targeting(Target("any", exported=True)),
    ):
        if op.edges:
            return padded_apart(_run, op, role, *operands)
        if isinstance(op, Pool) and role == "max_pool" and 0 not in operands[0].shape:
            return _max_pool(op, *operands)
        return run(op, role, *operands)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _max_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    return recognisable_max_pool(op, x, *bounds)


@_max_pool.defjvp
def _max_pool_jvp(op: Pool, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """JAX's own rule passes over NaN, and has no transpose for dilated windows."""
    (x, *bounds), y = primals, _run(op, "max_pool", *primals)
    if not jnp.issubdtype(op.dtype, jnp.floating):
        return y, jax.custom_derivatives.zero_from_primal(y)
    winner = _run(op, "max_pool_winner", *jax.lax.stop_gradient((x, y)), *bounds)
    return y, _run(op, "max_pool_jvp", tangents[0], winner, jax.lax.stop_gradient(x), *bounds)
