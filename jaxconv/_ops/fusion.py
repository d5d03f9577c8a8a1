"""Control over what XLA's CPU backend fuses."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.layout import Layout, with_layout_constraint

from jaxconv._ops import target


def unfused(function: Callable[..., Any], *operands: Any) -> Any:
    """Call `function` so that neither its operands nor its results fuse with the code around it.

    XLA loops over a fusion's final shape. A reshape fused onto the end therefore turns each index
    into a division, and a producer fused into several taps is computed once for each.
    `optimization_barrier` is removed before CPU fusion, but a branch that it hides is not.
    """
    if not target.current().cpu:
        return function(*operands)

    @jax.jit  # So that it is traced once, for its shapes and for the branch.
    def always(*operands: Any) -> Any:
        return jax.tree.map(_row_major, function(*operands))

    def never(*_: Any) -> Any:
        return jax.tree.map(lambda result: jnp.zeros(result.shape, result.dtype), results)

    results = always.eval_shape(*operands)
    return jax.lax.cond(jax.lax.optimization_barrier(jnp.array(True)), always, never, *operands)


def _row_major(x: jax.Array) -> jax.Array:
    """Left free, XLA turns a transpose that ends a branch into a layout, and then copies."""
    if target.current().portable or x.ndim < 2:
        return x
    return with_layout_constraint(x, Layout(tuple(range(x.ndim))))


def permuted(x: jax.Array, order: Sequence[int]) -> jax.Array:
    """`transpose`, as a step of its own.

    XLA has a blocked kernel for a lone transpose. Fused with anything, it is a naive loop that can
    be ten times slower. One that leaves the memory as it is costs nothing.
    """
    long_axes = [axis for axis in order if x.shape[axis] != 1]
    if long_axes == sorted(long_axes):
        return x.reshape([x.shape[axis] for axis in order])
    return unfused(lambda x: x.transpose(order), x)


def moved(x: jax.Array, source: int | range, destination: int | range) -> jax.Array:
    """`moveaxis`, as a step of its own."""
    # An empty array whose sizes name its axes shows where each one goes.
    return permuted(x, np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)
