"""The partial inverse of a max pool."""

import math
from typing import Any

import jax
import jax.core
import jax.numpy as jnp

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, Size
from jaxconv._engine.dispatch import compiled, remembered
from jaxconv._engine.primitive import apply
from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._functional.operands import Dims, check_operand
from jaxconv._geometry import Axis, is_static
from jaxconv._keywords import public
from jaxconv._limits import check_indexable
from jaxconv._ops.unpool.op import Unpool


@public
def max_unpool1d(
    x: Array,
    indices: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    data_format: str = "NCL",
    output_size: Size | None = None,
) -> jax.Array:
    """Put the values of [N, C, L] at their `indices` among zeros, giving [N, C, L'].

    >>> jaxconv.max_unpool1d(jnp.array([[3, 2]]), jnp.array([[1, 2]]), 2).tolist()
    [[0, 3, 2, 0]]
    """
    return _max_unpool(
        x,
        indices,
        rank=1,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        data_format=data_format,
        output_size=output_size,
    )


@public
def max_unpool2d(
    x: Array,
    indices: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    data_format: str = "NCHW",
    output_size: Size | None = None,
) -> jax.Array:
    """Put the values of [N, C, H, W] at their `indices` among zeros, giving [N, C, H', W'].

    >>> values, mask = jaxconv.max_pool2d(jnp.ones((2, 3, 8, 8)), 2, return_mask=True)
    >>> jaxconv.max_unpool2d(values, mask, 2).shape
    (2, 3, 8, 8)
    """
    return _max_unpool(
        x,
        indices,
        rank=2,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        data_format=data_format,
        output_size=output_size,
    )


@public
def max_unpool3d(
    x: Array,
    indices: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    data_format: str = "NCDHW",
    output_size: Size | None = None,
) -> jax.Array:
    """Put the values of [N, C, D, H, W] at their `indices` among zeros, giving [N, C, D', H', W'].

    >>> values, mask = jaxconv.max_pool3d(jnp.ones((2, 3, 5, 5, 5)), 2, return_mask=True)
    >>> jaxconv.max_unpool3d(values, mask, 2, output_size=5).shape
    (2, 3, 5, 5, 5)
    """
    return _max_unpool(
        x,
        indices,
        rank=3,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        data_format=data_format,
        output_size=output_size,
    )


def _max_unpool(
    x: Array,
    indices: Array,
    rank: int,
    kernel_size: Size,
    stride: Size | None,
    padding: Padding,
    data_format: str,
    output_size: Size | None,
) -> jax.Array:
    dims = Dims.of(x, rank, data_format)
    axes = _checked_axes(
        dims, kernel_size=kernel_size, stride=stride, padding=padding, output_size=output_size
    )
    check_operand("indices", indices)
    if not jnp.issubdtype(indices.dtype, jnp.integer):
        raise BadTypeError("indices", f"dtype {indices.dtype}", "be integers")
    if indices.shape != x.shape:
        raise BadValueError(
            "indices", f"shape {indices.shape}", f"have the input's shape {x.shape}"
        )
    if not isinstance(indices, jax.core.Tracer) and indices.size:
        with jax.ensure_compile_time_eval():
            low, high = int(indices.min()), int(indices.max())
        lengths = tuple(axis.size for axis in axes)
        if low < 0 or high >= math.prod(lengths):
            expected = f"lie in [0, {math.prod(lengths)}), for output size {lengths}"
            raise BadValueError("indices", f"values from {low} to {high}", expected)
    return _place(x, indices, axes=axes, data_format=data_format)


@remembered
def _checked_axes(
    dims: Dims,
    *,
    kernel_size: Size,
    stride: Size | None,
    padding: Padding,
    output_size: Size | None,
) -> tuple[Axis, ...]:
    """The windows of the pool that is undone."""
    rank = len(dims.lengths)
    window = parse.pool_window(kernel_size, stride, padding, 1, rank, dims.channel_last)
    if window.padding == "same":
        window = window._replace(padding="same_upper")
    shortest = window.under(dims.lengths)
    lengths = _lengths(dims, window, tuple(axis.size for axis in shortest), output_size)
    causes = window.transposed_growth | {"x": dims.lengths}
    causes = causes if output_size is None else {"output_size": lengths}
    check_indexable(lengths, causes)
    dims.check_result(dims.channels, lengths, causes)
    parts = zip(shortest, lengths, dims.lengths)
    return tuple(axis._replace(size=size).with_windows(n) for axis, size, n in parts)


def _lengths(
    dims: Dims, window: parse.Window, default: tuple[int, ...], output_size: Any
) -> tuple[int, ...]:
    if output_size is None:
        if any(is_static(n) and n < 1 for n in default):
            raise BadValueError("padding", window.padding, "leave some output")
        return default
    lengths = parse.spatial_part(output_size, len(default), dims.channel_last)
    gaps = [n - usual for n, usual in zip(lengths, default)]
    if any(is_static(gap) and abs(gap) >= s for gap, s in zip(gaps, window.stride)):
        expected = f"differ from {default} by less than the stride {window.stride}"
        raise BadValueError("output_size", lengths, expected)
    return lengths


@compiled
def _place(x: Array, indices: Array, *, axes: tuple[Axis, ...], data_format: str) -> jax.Array:
    axes = tuple(Axis(*axis) for axis in axes)  # `compiled` hands them on as plain tuples.
    dims = Dims.of(x, len(axes), data_format)
    y, at, size = dims.enter(x), dims.enter(indices), math.prod(axis.size for axis in axes)
    # Compare before narrowing, so that no index wraps into range.
    at = at.astype(jnp.int32) if at.dtype.itemsize < 4 else at
    at = jnp.where((at >= 0) & (at < size), at, size).astype(jnp.int32)
    return dims.leave(apply(Unpool(**dims.fields, axes=axes, dtype=y.dtype), "max_unpool", y, at))
