"""Padding that copies cells, for lowerings that can only pad with nothing."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Edge, is_static
from jaxconv._ops import target, tuning
from jaxconv._ops.finish import apart
from jaxconv._ops.fusion import unfused
from jaxconv._ops.op import Op, accumulator
from jaxconv._ops.windows import pad_axes


def padded_apart(
    compute: Callable[..., jax.Array], op: Op, role: str, *operands: jax.Array
) -> jax.Array:
    """An op with edges as `compute(op.extended, role, ...)`, on padded copies."""
    takes, gives, *_ = op.roles[role]
    if op.finish and gives == "input":  # It comes after the padding is added back.
        return apart(functools.partial(padded_apart, compute), op, role, *operands)
    operands = tuple(
        unfused(functools.partial(extend, op), x) if slot in ("input", "primal") else x
        for slot, x in itertools.zip_longest(takes, operands)
    )
    result = compute(op.extended, role, *operands)
    if gives != "input":
        return result
    wide = result.astype(accumulator(result.dtype))
    return unfused(functools.partial(_add_back, _sides(op)), wide).astype(result.dtype)


def _sides(op: Op) -> list["_Side"]:
    return [_Side(*side) for side in zip(op.spatial, op.edges, op.sizes) if side[1].copies]


class _Side(NamedTuple):
    """An axis that has an edge."""

    dim: int
    edge: Edge
    size: int  # Without the padding.

    @property
    def static(self) -> bool:
        return is_static(self.size, *self.edge[1:])

    def places(self, whole: bool = False) -> Any:
        """Those in the padded axis that hold copies, or all of them."""
        xp, (_, before, after) = np if self.static else jnp, self.edge
        places = xp.arange(before + self.size * whole + after, dtype=np.int32)
        return places if whole else xp.where(places < before, places, places + self.size)

    def sources(self, places: Any) -> Any:
        return self.edge.source(places - self.edge.before, self.size)

    @property
    def thin(self) -> bool:
        """Whether a loop over the array can pick each copy with a mask, and stay vectorised."""
        most = tuning.MASKED_COPIES if target.current().cpu else tuning.ACCELERATOR_COPIES
        return self.static and sum(self.edge[1:]) <= most

    def inside(self, x: jax.Array) -> jax.Array:
        start = self.edge.before
        return jax.lax.slice_in_dim(x, start, start + self.size, axis=self.dim)

    def at(self, x: jax.Array, place: int) -> jax.Array:
        return jax.lax.broadcasted_iota(np.int32, x.shape, self.dim) == place


def extend(op: Op, x: jax.Array) -> jax.Array:
    """An input, with what the op's edges copy."""
    return _with_copies(_sides(op), x)


def _with_copies(sides: Sequence[_Side], x: jax.Array) -> jax.Array:
    if not sides:
        return x
    *others, side = sides
    sources = side.sources(side.places())
    # Along the last axis, a CPU would gather one cell at a time.
    rows = side.dim == x.ndim - 1 and target.current().cpu
    if rows and side.thin:
        whole = pad_axes(x, side.dim, [side.edge[1:]])
        for place, source in zip(side.places(), sources):
            whole = jnp.where(side.at(whole, place), x[..., source : source + 1], whole)
        return _with_copies(others, whole)
    if rows and side.static and side.size >= tuning.JOINED_ROW:
        ends = np.split(sources, [side.edge.before])
        before, after = (jnp.take(x, cells, side.dim, mode="clip") for cells in ends)
        return jnp.concatenate([_with_copies(others, part) for part in (before, x, after)], -1)
    cells = side.sources(side.places(whole=True))
    return _with_copies(others, jnp.take(x, cells, side.dim, mode="clip"))


def _add_back(sides: Sequence[_Side], whole: jax.Array) -> jax.Array:
    """The transpose of `extend`, in one pass. Only the borders are ever scattered."""
    if not sides:
        return whole
    side, places = sides[0], sides[0].places()
    if all(each.thin for each in sides):
        x = side.inside(whole)
        for place, source in zip(places, side.sources(places)):
            x += jnp.where(side.at(x, source), jax.lax.index_in_dim(whole, place, side.dim), 0)
        return _add_back(sides[1:], x)
    x = functools.reduce(lambda x, each: each.inside(x), sides, whole)
    for i, side in enumerate(sides):
        border = _add_back(sides[i + 1 :], jnp.take(whole, side.places(), side.dim, mode="clip"))
        cells = x.at[(slice(None),) * side.dim + (side.sources(side.places()),)]
        x = cells.add(border, mode="promise_in_bounds", wrap_negative_indices=False)
        whole = side.inside(whole)
    return x
