"""The base form: `lax.reduce_window` on regular windows, a gather on irregular ones."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import primitives

from jaxconv._ops import target, tuning
from jaxconv._ops.fusion import unfused
from jaxconv._ops.lowering import Lowering, always
from jaxconv._ops.op import merge_axes
from jaxconv._ops.pool.op import Pool, flat_index
from jaxconv._ops.pool.order import first_largest, lowest, stays_ahead
from jaxconv._ops.windows import transposed

_NOWHERE = np.int32(np.iinfo(np.int32).max)


def _cost(op: Pool, role: str) -> float:
    if role in ("max_pool_jvp", "max_pool_grad") or (role == "sum_pool_grad" and not op.regular):
        moved = op.cells("output") * (op.taps if role == "sum_pool_grad" else 1)
        return moved * tuning.SCATTERED + op.cells("input") * tuning.CLEARED
    # The gradient of a window sum fills the stride with zeros, and sums those too.
    windows = op.cells("input" if role == "sum_pool_grad" else "output")
    return (windows * op.taps + op.cells("input")) * tuning.SCALAR


def sum_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    return _reduce(op, range(len(op.axes)), x, np.zeros((), x.dtype), jax.lax.add, bounds)


def sum_pool_grad(op: Pool, y: jax.Array, *bounds: jax.Array) -> jax.Array:
    return transposed(lambda x: sum_pool(op, x, *bounds), op.shape("input"), y)


def max_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    return _reduce(op, range(len(op.axes)), x, lowest(x.dtype), jax.lax.max, bounds)


def recognisable_max_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    """`max_pool` for other tools, whose maxima may drop NaN. A second pass restores it."""

    def largest(x: jax.Array) -> jax.Array:
        if not op.regular:
            return max_pool(op, x, *bounds)
        # An axis at a time, as the middle one of three: jax2onnx makes every axis a pooled one,
        # and ONNX Runtime pools at most three.
        for dim, axis in zip(op.spatial, op.axes):
            outer, inner = x.shape[:dim], x.shape[dim + 1 :]
            line = op.replace(axes=(axis,), channel_last=True)
            x = x.reshape(math.prod(outer), axis.size, math.prod(inner))
            x = _reduce(line, [0], x, lowest(x.dtype), jax.lax.max, ())
            x = x.reshape(*outer, axis.out, *inner)
        return x

    if not jnp.issubdtype(x.dtype, jnp.floating):
        return largest(x)
    return jnp.where(largest((x != x).astype(x.dtype)) > 0, np.nan, largest(x))


def max_pool_winner(op: Pool, x: jax.Array, y: jax.Array, *bounds: jax.Array) -> jax.Array:
    # An axis at a time, last first: the first best row's first best cell is first in row-major
    # order, and no flat index is formed that could overflow.
    tap = jnp.zeros(x.shape, jnp.int32)
    for i in reversed(range(len(op.axes))):
        index = jax.lax.broadcasted_iota(jnp.int32, x.shape, op.spatial[i])
        padding = (lowest(x.dtype), _NOWHERE, _NOWHERE)
        x, index, tap = _reduce(op, [i], (x, index, tap), padding, first_largest, bounds)
        tap += (index - op.starts(i, bounds)) // op.step(i) * op.tap_weight(i)
    return tap.astype(op.slot_dtype("winner"))


def max_pool_jvp(
    op: Pool, x: jax.Array, winner: jax.Array, _: Any, *bounds: jax.Array
) -> jax.Array:
    def read(plane: jax.Array, indices: list[jax.Array]) -> jax.Array:
        return plane.at[tuple(indices)].get(mode="promise_in_bounds", wrap_negative_indices=False)

    indices, channel = op.coordinates(winner, bounds), -1 if op.channel_last else 0
    if op.static and op.divisible and target.current().cpu and x.size <= _NOWHERE:
        # With one index into the whole array, XLA transposes nothing and stacks no indices.
        iota = functools.partial(jax.lax.broadcasted_iota, np.int32, winner.shape)
        at = flat_index(op.arrange(iota(0), iota(op.channel_axis), indices), x.shape)
        at = unfused(lambda at: at, at)  # Fused with the reshape, it would divide for each cell.
        return read(x.ravel(), [at.ravel()]).reshape(winner.shape)
    if op.static and math.prod(op.sizes) <= _NOWHERE:  # One flat index scatters twice as fast.
        x, indices = merge_axes(x, op.spatial[0], len(op.axes)), [flat_index(indices, op.sizes)]
    return jax.vmap(jax.vmap(read, channel, channel))(x, indices)


def max_pool_grad(
    op: Pool, y: jax.Array, winner: jax.Array, primal: jax.Array, *bounds: jax.Array
) -> jax.Array:
    if selects(op, target.current()):
        return _select_and_scatter(op, y, primal)
    return transposed(lambda x: max_pool_jvp(op, x, winner, primal, *bounds), op.shape("input"), y)


def selects(op: Pool, where: target.Target) -> bool:
    """Whether the gradient is one `select_and_scatter`, for which a TPU has a kernel."""
    return where.tpu and op.regular and op.undilated and op.static


def _select_and_scatter(op: Pool, y: jax.Array, x: jax.Array) -> jax.Array:
    """As in JAX's own gradient, except that NaN wins.

    XLA's specification passes the earlier cell first, which settles ties. Its CPU backend does not.
    """
    zero = jnp.zeros((), y.dtype)
    window = _window(op, range(len(op.axes)))
    del window["window_dilation"]
    return primitives.select_and_scatter_p.bind(
        x,
        y,
        zero,
        select_jaxpr=jax.make_jaxpr(stays_ahead)(zero, zero),
        select_consts=(),
        scatter_jaxpr=jax.make_jaxpr(jax.lax.add)(zero, zero),
        scatter_consts=(),
        **window,
    )


def _window(op: Pool, which: Sequence[int]) -> dict[str, Any]:
    """The windows of the spatial axes in `which`, as lax's keywords."""

    def field(read: Callable[[Any], Any], neutral: Any) -> tuple[Any, ...]:
        spatial = [read(axis) if i in which else neutral for i, axis in enumerate(op.axes)]
        return op.arrange(neutral, neutral, spatial)

    return {
        "window_dimensions": field(lambda axis: axis.kernel, 1),
        "window_strides": field(lambda axis: axis.stride, 1),
        "padding": field(lambda axis: (axis.before, axis.after), (0, 0)),
        "window_dilation": field(lambda axis: axis.dilation, 1),
    }


def _reduce(
    op: Pool,
    which: Sequence[int],
    operands: Any,
    identity: Any,
    combine: Callable[[Any, Any], Any],
    bounds: Sequence[jax.Array],
) -> Any:
    """Reduce an array, or a tuple of them, over the windows of the spatial axes in `which`."""
    # A TPU cannot reduce several arrays over dilated windows.
    if op.regular and (op.undilated or not isinstance(operands, tuple)):
        return jax.lax.reduce_window(operands, identity, combine, **_window(op, which))
    for i in which:
        windows = jax.tree.map(lambda x, e, i=i: op.stacked(i, x, e, bounds), operands, identity)
        operands = jax.lax.reduce(windows, identity, combine, [op.spatial[i] + 1])
    return operands


LOWERING = Lowering[Pool](
    name="lax",
    functions=[sum_pool, sum_pool_grad, max_pool, max_pool_winner, max_pool_jvp, max_pool_grad],
    cost=_cost,
    base=True,
    reads_primal=True,
    fuses=always,
)
