"""Padding that copies cells, for lowerings that can only pad with nothing."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Edge, is_static
from jaxconv._ops.fusion import unfused
from jaxconv._ops.op import Op, accumulator

Side = tuple[int, Edge, int]  # An axis's position in the array, its edge, and its unpadded length.


def padded_apart(
    compute: Callable[..., jax.Array], op: Op, role: str, *operands: jax.Array
) -> jax.Array:
    """An op with edges as `compute(op.extended, role, ...)`, on padded copies."""
    takes, gives, *_ = op.roles[role]
    operands = tuple(
        unfused(functools.partial(extend, op), x) if slot in ("input", "primal") else x
        for slot, x in itertools.zip_longest(takes, operands)
    )
    result = compute(op.extended, role, *operands)
    if gives != "input":
        return result
    wide = result.astype(accumulator(result.dtype))
    return unfused(functools.partial(_add_back, _sides(op)), wide).astype(result.dtype)


def _sides(op: Op) -> list[Side]:
    return [side for side in zip(op.spatial, op.edges, op.sizes) if side[1].copies]


def _ghosts(edge: Edge, size: int, whole: bool) -> Any:
    """The places in the padded axis that hold copies, or all of its places."""
    xp = np if is_static(size, *edge[1:]) else jnp
    places = xp.arange(edge.before + size * whole + edge.after, dtype=np.int32)
    return places if whole else xp.where(places < edge.before, places, places + size)


def extend(op: Op, x: jax.Array) -> jax.Array:
    """An input, with what the op's edges copy."""
    for dim, edge, size in _sides(op):
        x = jnp.take(
            x, edge.source(_ghosts(edge, size, True) - edge.before, size), dim, mode="clip"
        )
    return x


def _add_back(sides: Sequence[Side], whole: jax.Array) -> jax.Array:
    """The transpose of `extend`. It copies the inside once, and adds only the borders to it."""

    def inside(sides: Sequence[Side]) -> jax.Array:
        x = whole
        for dim, edge, size in sides:
            x = jax.lax.slice_in_dim(x, edge.before, edge.before + size, axis=dim)
        return x

    x = inside(sides)
    for i, (dim, edge, size) in enumerate(sides):
        places = _ghosts(edge, size, False)
        border = _add_back(sides[i + 1 :], jnp.take(inside(sides[:i]), places, dim, mode="clip"))
        cells = x.at[(slice(None),) * dim + (edge.source(places - edge.before, size),)]
        x = cells.add(border, mode="promise_in_bounds", wrap_negative_indices=False)
    return x
