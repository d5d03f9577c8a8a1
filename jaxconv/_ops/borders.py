"""Padding that copies cells, as the zero-padded op plus a small op for each border.

Unlike a padded copy, that takes no further pass over the whole array.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Edge, ceil_div
from jaxconv._ops import tuning
from jaxconv._ops.op import Op


class _Border(NamedTuple):
    """The copies at one end of an axis. Corners belong to the first axis that they are part of."""

    op: Op  # Whose input is those copies, with the rest as padding.
    dim: int
    sources: np.ndarray  # The cells that they copy.
    windows: slice  # Those that reach them.


def _borders(op: Op) -> Iterator[_Border]:
    for i, (axis, edge) in enumerate(zip(op.axes, op.edges)):
        for start, count in (-edge.before, edge.before), (axis.size, edge.after):
            first = max(ceil_div(start + axis.before - axis.span + 1, axis.stride), 0)
            stop = min(ceil_div(start + count + axis.before, axis.stride), axis.out)
            if count > 0 and first < stop:
                own = axis._replace(size=count, before=start + axis.before - first * axis.stride)
                axes = *op.axes[:i], own.with_windows(stop - first), *op.axes[i + 1 :]
                edges = *[Edge()] * (i + 1), *op.edges[i + 1 :]
                part = op.replace(axes=axes, edges=edges * any(edge.copies for edge in edges))
                sources = edge.source(np.arange(start, start + count), axis.size)
                yield _Border(part, op.spatial[i], sources, slice(first, stop))


def cost_of_borders(op: Op, role: str, inside: float) -> float:
    """What they add to the cost of the zero-padded op."""
    if not (op.roles[role].sums or role == "max_pool"):
        return math.inf  # Only a sum or a maximum can be taken in parts.
    if op.dtype not in (np.float32, np.float64):
        return math.inf  # Narrower sums would round twice.
    if math.prod(op.sizes) < 2 * math.prod(op.outs):
        return math.inf  # Without a stride, the borders take longer than a copy.
    if max(max(edge[1:]) for edge in op.edges) > tuning.BORDER_ROWS:
        return math.inf
    total = 0
    for part, dim, *_ in _borders(op):
        cells = part.cells("input") + part.cells("output")
        if dim == len(op.axes) + 1:  # Each of its short rows costs a line of the cache.
            cells += op.cells("input") // op.sizes[-1] * 2 * tuning.LANES
        share = part.cells("output") / op.cells("output")
        total += 2 * share * inside + cells * tuning.GATHERED + tuning.BORDER
    return total


def borders_apart(
    compute: Callable[..., jax.Array], op: Op, role: str, *operands: jax.Array
) -> jax.Array:
    """An op with edges, by `compute` for its inside and for each border."""
    takes, gives, _, sums = op.roles[role]
    join = jax.lax.add if sums else jax.lax.max

    def by_window(op: Op, y: jax.Array) -> jax.Array:  # Unfolded windows lie along one axis.
        return y.reshape(op.arrange(op.batch, -1, op.outs))

    def cut(border: _Border, slot: str, x: jax.Array) -> jax.Array:
        if slot in ("input", "primal"):
            return jnp.take(x, border.sources, border.dim, mode="clip")
        if slot == "weight":
            return x
        y = by_window(op, x)[*[slice(None)] * border.dim, border.windows]
        return y.reshape(border.op.shape(slot))

    result = compute(op.replace(edges=()), role, *operands)
    for border in _borders(op):
        part = compute(border.op, role, *(cut(border, *each) for each in zip(takes, operands)))
        if gives == "weight":
            result += part
        elif gives == "input":
            for i, source in enumerate(border.sources.tolist()):
                row = jax.lax.index_in_dim(part, i, border.dim)
                result = _joined(join, result, row, source, border.dim)
        else:
            result = _joined(join, result, part, border.windows.start, border.dim)
    return result


def _joined(
    join: Callable[..., jax.Array], whole: jax.Array, part: jax.Array, start: int, dim: int
) -> jax.Array:
    old = jax.lax.slice_in_dim(whole, start, start + part.shape[dim], axis=dim)
    return jax.lax.dynamic_update_slice_in_dim(whole, join(old, part), start, dim)
