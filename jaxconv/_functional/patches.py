"""Unfold and fold."""

import math

import jax
import jax.numpy as jnp

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, Size
from jaxconv._engine.dispatch import compiled
from jaxconv._errors import BadValueError
from jaxconv._functional.compact import apply_compactly
from jaxconv._functional.operands import Dims
from jaxconv._keywords import public
from jaxconv._ops.patches.op import Patches


@public
def unfold(
    x: Array,
    kernel_sizes: Size,
    strides: Size = 1,
    paddings: Padding = 0,
    dilations: Size = 1,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> jax.Array:
    """Copy each window of [N, C, H, W] into a column, giving [N, C*kH*kW, L] for L windows.

    The channel varies slowest within a column.

    >>> jaxconv.unfold(jnp.arange(6).reshape(1, 2, 3), 2).tolist()
    [[0, 1], [1, 2], [3, 4], [4, 5]]
    """
    return _unfold(
        x,
        kernel_sizes=kernel_sizes,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        data_format=data_format,
        lowering=lowering,
    )


@public
def fold(
    x: Array,
    output_sizes: Size,
    kernel_sizes: Size,
    strides: Size = 1,
    paddings: Padding = 0,
    dilations: Size = 1,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> jax.Array:
    """Add the columns of [N, C*kH*kW, L] back into their windows, giving [N, C, *output_sizes].

    This is the transpose of `unfold`, whose arguments it takes: overlaps add up.

    >>> jaxconv.fold(jnp.ones((4, 2)), (2, 3), 2).tolist()
    [[[1.0, 2.0, 1.0], [1.0, 2.0, 1.0]]]
    """
    return _fold(
        x,
        output_sizes=output_sizes,
        kernel_sizes=kernel_sizes,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        data_format=data_format,
        lowering=lowering,
    )


@compiled
def _unfold(
    x: Array,
    *,
    kernel_sizes: Size,
    strides: Size,
    paddings: Padding,
    dilations: Size,
    data_format: str,
    lowering: str | None,
) -> jax.Array:
    dims = Dims.of(x, 2, data_format)
    window = parse.patch_window(kernel_sizes, strides, paddings, dilations, dims.channel_last)
    outs = [axis.out for axis in window.over(dims.lengths)]
    dims.check_result(dims.channels * math.prod(window.kernel), outs, window.growth)
    return _apply("unfold", dims, window, dims.enter(x), lowering)


@compiled
def _fold(
    x: Array,
    *,
    output_sizes: Size,
    kernel_sizes: Size,
    strides: Size,
    paddings: Padding,
    dilations: Size,
    data_format: str,
    lowering: str | None,
) -> jax.Array:
    channel_last = parse.is_channel_last(data_format, 2)
    columns = Dims.of(x, 1, "NLC" if channel_last else "NCL")
    window = parse.patch_window(kernel_sizes, strides, paddings, dilations, channel_last)
    lengths, taps = parse.sizes("output_sizes", output_sizes, 2), math.prod(window.kernel)
    windows = math.prod(axis.out for axis in window.over(lengths, "output_sizes"))
    if columns.channels % taps != 0 or columns.lengths != (windows,):
        expected = f"hold {windows} columns, each a multiple of {taps} long"
        raise BadValueError("x", f"shape {x.shape}", expected)
    dims = columns._replace(channels=columns.channels // taps, lengths=lengths)
    dims.check_result(dims.channels, lengths, {"output_sizes": lengths})
    x = dims.enter(x.astype(jnp.int32) if x.dtype == jnp.bool else x)
    return _apply("fold", dims, window, x, lowering)


def _apply(
    role: str, dims: Dims, window: parse.Window, x: jax.Array, lowering: str | None
) -> jax.Array:
    op = Patches(**dims.fields, axes=window.over(dims.lengths), dtype=x.dtype, lowering=lowering)
    return dims.leave(apply_compactly(op, role, x))
