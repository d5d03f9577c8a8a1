"""Keeps the cost of odd but valid sizes, such as a padding and stride of 10**9, to their result.

A lowering may store the padded input, and unroll over taps or over a stride's phases. So an axis
that sprawls far past what its windows read is rewritten first. Other axes stay as they are.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._engine.primitive import apply
from jaxconv._geometry import Axis, Edge, ceil_div, is_static
from jaxconv._ops.finish import apart
from jaxconv._ops.op import Op, accumulator

# Unread cells that any axis may have, so that ordinary layers on tiny inputs are left alone.
SLACK = 32


def sprawls(axis: Axis, read: int) -> bool:
    """Whether an axis's numbers far exceed its input and `read` more cells, or miss the input."""
    if not is_static(*axis):
        return False
    extent = max(axis.before + axis.size + max(axis.after, 0), axis.stride, axis.dilation)
    return extent > axis.size + read + SLACK or axis.size + axis.after <= 0


def trimmed(axis: Axis) -> tuple[Axis, slice]:
    """The axis without the taps at either end that read only padding, and the taps that stay."""
    first = max(ceil_div(axis.before - (axis.out - 1) * axis.stride, axis.dilation), 0)
    first = min(first, axis.before // axis.dilation, axis.kernel - 1)
    stop = min(ceil_div(axis.before + axis.size, axis.dilation), axis.kernel)
    shorter = axis._replace(kernel=stop - first, before=axis.before - first * axis.dilation)
    return _without_idle_steps(shorter.with_windows(axis.out)), slice(first, stop)


def apply_compactly(op: Op, role: str, x: jax.Array, *weights: jax.Array) -> jax.Array:
    """`apply` for a convolution or unfold, or the transpose of either."""
    axes, edges, tables = without_sparse_edges(op.axes, op.edges)
    if op.finish and (tables or any(map(_is_sparse, axes))):
        return apart(apply_compactly, op, role, x, *weights)
    for i, axis in enumerate(axes):
        if i in tables or not _is_sparse(axis):
            continue
        if weights:
            axis, taps = trimmed(axis)
            weights = tuple(w[(slice(None),) * (2 + i) + (taps,)] for w in weights)
        axes[i] = axis = _without_idle_steps(axis)
        if _is_sparse(axis):
            tables[i], axes[i] = _side_by_side(axis)
    compact = op.replace(axes=tuple(axes), edges=edges)
    if op.roles[role].gives != "input":
        for i, table in tables.items():
            x = take(x, op.spatial[i], table)
        return apply(compact, role, x, *weights)
    if not tables:
        return apply(compact, role, x, *weights)
    wide = accumulator(op.dtype)  # The sum ends here, so nothing may round before.
    y = apply(compact.replace(dtype=wide), role, *(a.astype(wide) for a in (x, *weights)))
    for i, table in tables.items():
        y = _add_back(y, op.spatial[i], table, op.sizes[i])
    return y.astype(op.dtype)


def without_sparse_edges(
    axes: Sequence[Axis], edges: Sequence[Edge], keep: bool = True
) -> tuple[list[Axis], tuple[Edge, ...], dict[int, Any]]:
    """The axes and edges that an op can have, once some axes are read through these tables.

    Without `keep`, no edge stays.
    """
    axes, edges, tables = list(axes), list(edges), {}
    for i, (axis, edge) in enumerate(zip(axes, edges)):
        if not edge.copies or (keep and not _is_sparse(axis)):
            continue
        if _is_sparse(axis):
            table, whole = _side_by_side(axis)
            beyond = ceil_div(max(axis.overhang - edge.after, 0), axis.dilation)  # By `ceil_mode`.
            table = table[: whole.size - beyond]
            axes[i] = whole._replace(size=len(table), after=beyond)
        else:
            axes[i] = edge.extend(axis)
            table = jnp.arange(axes[i].size, dtype=jnp.int32) - edge.before
        tables[i], edges[i] = edge.source(table, axis.size), Edge()
    return axes, tuple(edges) * any(edge.copies for edge in edges), tables


def take(x: jax.Array, position: int, table: Any) -> jax.Array:
    """The cells that a table names along one axis, and zeros for those outside it."""
    wide = x.astype(accumulator(x.dtype))  # For the gradient, which sums.
    chosen = wide.at[(slice(None),) * position + (table,)]
    return chosen.get(mode="fill", fill_value=0, wrap_negative_indices=False).astype(x.dtype)


def _add_back(y: jax.Array, position: int, table: jax.Array, size: int) -> jax.Array:
    """The transpose of `take`."""
    zeros = jnp.zeros((*y.shape[:position], size, *y.shape[position + 1 :]), y.dtype)
    chosen = zeros.at[(slice(None),) * position + (table,)]
    return chosen.add(y, mode="drop", wrap_negative_indices=False)


def _is_sparse(axis: Axis) -> bool:
    return sprawls(axis, axis.out * axis.kernel)


def _without_idle_steps(axis: Axis) -> Axis:
    """One window needs no stride, and one tap no dilation."""
    stride, dilation = axis.stride if axis.out > 1 else 1, axis.dilation if axis.kernel > 1 else 1
    return axis._replace(stride=stride, dilation=dilation).with_windows(axis.out)


def _side_by_side(axis: Axis) -> tuple[jax.Array, Axis]:
    """The cells that the windows read, one window after another, and the windows on those."""
    starts = jnp.arange(axis.out, dtype=jnp.int32)[:, None] * axis.stride - axis.before
    table = starts + jnp.arange(axis.kernel, dtype=jnp.int32)[None] * axis.dilation
    return table.ravel(), Axis(table.size, axis.kernel, axis.kernel)
