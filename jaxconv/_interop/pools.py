"""Reads lax's window sums, maxima and minima, and the derivatives that JAX makes of them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis, is_static
from jaxconv._interop.reading import FLOATS, Fit, Reading, Run, fit
from jaxconv._ops.pool.op import Pool

Params = dict[str, Any]


def read_sum(
    types: Sequence[Any], result: Any, params: Params, source: Params | None
) -> Reading | None:
    """With `source`, the parameters of a `pad` with zeros that made the operand, the unpadded
    array is the second one."""
    if result.dtype not in FLOATS:
        return None
    if source and (reading := _read_sum_gradient(types[1], result, params, source)):
        return reading
    if not (found := _pool(_axes(types[0], params), result, params)):
        return None
    op, fitted = found

    def compute(run: Run, x: jax.Array, *_: jax.Array) -> jax.Array:
        return run("sum_pool", _enter(op, fitted, x)).reshape(result.shape)

    return Reading(op, "sum_pool", compute)


def _read_sum_gradient(y: Any, result: Any, params: Params, source: Params) -> Reading | None:
    """JAX transposes a window sum by spreading the cells out with zeros, and summing again."""
    axes = _axes(result, params)
    if any(axis.stride != 1 or axis.before or axis.after for axis in axes):
        return None
    axes = [
        axis._replace(stride=holes + 1, before=axis.span - 1 - before, after=axis.span - 1 - after)
        for axis, (before, after, holes) in zip(axes, source["padding_config"])
    ]
    if not (found := _pool(axes, y, params)):
        return None
    op, fitted = found

    def compute(run: Run, _: jax.Array, y: jax.Array) -> jax.Array:
        x = run("sum_pool_grad", y.reshape(op.shape("output")))
        return fitted.restore(op, x).reshape(result.shape)

    return Reading(op, "sum_pool_grad", compute)


def read_extremum(
    smallest: bool, types: Sequence[Any], result: Any, params: Params, _: None
) -> Reading | None:
    whole = jnp.issubdtype(result.dtype, jnp.integer) and jnp.iinfo(result.dtype).bits >= 8
    found = _pool(_axes(types[0], params), result, params)
    if not found or not (whole or result.dtype in FLOATS):
        return None
    (op, fitted), ordered = found, _ordering(smallest)

    def compute(run: Run, x: jax.Array) -> jax.Array:
        return ordered(run("max_pool", ordered(_enter(op, fitted, x)))).reshape(result.shape)

    return Reading(op, "max_pool", compute)


def read_tangent(types: Sequence[Any], result: Any, params: Params, _: None) -> Reading | None:
    """`select_and_gather_add`."""
    found = _pool(_axes(types[1], params), result, params)
    if not found or any(x.dtype not in FLOATS or x.dtype != result.dtype for x in types):
        return None
    op, fitted = found

    def compute(run: Run, tangent: jax.Array, x: jax.Array) -> jax.Array:
        routes = _winner_and_primal(run, _enter(op, fitted, x), params)
        return run("max_pool_jvp", _enter(op, fitted, tangent), *routes).reshape(result.shape)

    return Reading(op, "max_pool_jvp", compute)


def read_gradient(types: Sequence[Any], result: Any, params: Params, _: None) -> Reading | None:
    """`select_and_scatter_add`."""
    found = _pool(_axes(result, params), types[0], params)
    if not found or any(x.dtype not in FLOATS or x.dtype != result.dtype for x in types):
        return None
    op, fitted = found

    def compute(run: Run, y: jax.Array, x: jax.Array) -> jax.Array:
        routes = _winner_and_primal(run, _enter(op, fitted, x), params)
        gradient = run("max_pool_grad", y.reshape(op.shape("output")), *routes)
        return fitted.restore(op, gradient).reshape(result.shape)

    return Reading(op, "max_pool_grad", compute)


def _winner_and_primal(run: Run, x: jax.Array, params: Params) -> tuple[jax.Array, jax.Array]:
    x = _ordering(params["select_prim"] is jax.lax.le_p)(x)
    return run("max_pool_winner", x, run("max_pool", x)), x


def _ordering(smallest: bool) -> Callable[[jax.Array], jax.Array]:
    """A map that is its own inverse, and makes the wanted value the largest."""
    if not smallest:
        return lambda x: x
    return lambda x: -x if x.dtype in FLOATS else ~x


def _axes(x: Any, params: Params) -> list[Axis]:
    """The windows along every axis of the array."""
    dilations = params.get("window_dilation", (1,) * x.ndim)
    fields = zip(x.shape, params["window_dimensions"], params["window_strides"], dilations)
    return [Axis(*field, *padding) for field, padding in zip(fields, params["padding"])]


def _pool(axes: Sequence[Axis], y: Any, params: Params) -> tuple[Pool, Fit] | None:
    """The op whose output is `y`. Axes outside the windowed ones are its batch and channels."""
    windowed = [i for i, axis in enumerate(axes) if axis != Axis(axis.size, 1, 1, axis.dilation)]
    if not windowed or 0 in y.shape or any(n != 1 for n in params.get("base_dilation", ())):
        return None
    first, stop = windowed[0], windowed[-1] + 1
    channel_last = stop < y.ndim
    batch = y.shape[: first if channel_last else min(first, 1)]
    channels = y.shape[stop:] if channel_last else y.shape[len(batch) : first]
    axes, outs = axes[first:stop], y.shape[first:stop]
    if not is_static(*channels, *outs, *(axis.size for axis in axes)):
        return None
    fitted = fit(axes, outs)
    if not fitted or not all(map(_reads_a_cell, fitted.axes)):
        return None
    op = Pool(
        batch=math.prod(batch),
        channels=math.prod(channels),
        axes=fitted.axes,
        channel_last=channel_last,
        dtype=y.dtype,
    )
    return op, fitted


def _reads_a_cell(axis: Axis) -> bool:
    """Whether no window can hold only padding."""
    return max(axis.before, axis.overhang) < axis.span and axis.dilation <= axis.size


def _enter(op: Pool, fitted: Fit, x: jax.Array) -> jax.Array:
    sizes = [size + sum(margin) for size, margin in zip(op.sizes, fitted.margins)]
    return fitted.crop(op, x.reshape(op.arrange(op.batch, op.channels, sizes)))
