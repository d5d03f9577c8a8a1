"""Control over what XLA's CPU backend fuses."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint


def materialized(function: Callable[..., Any], *operands: Any) -> Any:
    """Call `function` so that neither its operands nor its results fuse with the code around it.

    XLA loops over a fusion's final shape. A reshape fused onto the end therefore turns each index
    into a division, and a producer fused into several taps is computed once for each.
    `optimization_barrier` is removed before CPU fusion, but a branch that it hides is not.
    """
    results = jax.eval_shape(function, *operands)

    def never(*_: Any) -> Any:
        return jax.tree.map(lambda result: jnp.zeros(result.shape, result.dtype), results)

    def always(*operands: Any) -> Any:
        # Left free, XLA turns a transpose at the border into a layout, and then copies.
        return jax.tree.map(_row_major, function(*operands))

    return jax.lax.cond(jax.lax.optimization_barrier(jnp.array(True)), always, never, *operands)


def _row_major(x: jax.Array) -> jax.Array:
    return with_layout_constraint(x, Layout(tuple(range(x.ndim)))) if x.ndim > 1 else x
