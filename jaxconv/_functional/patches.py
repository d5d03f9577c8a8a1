"""Unfold and fold."""

import math

import jax
import jax.numpy as jnp

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, Size
from jaxconv._engine.dispatch import compiled
from jaxconv._engine.primitive import apply
from jaxconv._errors import BadValueError
from jaxconv._functional.operands import Layout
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

    The channel varies slowest within a column. With "NHWC" the result is [N, L, C*kH*kW].
    `paddings` takes the forms that `conv2d` does, but four ints are [top, left, bottom, right].

    >>> jaxconv.unfold(jnp.arange(6).reshape(1, 2, 3), 2).tolist()
    [[0, 1], [1, 2], [3, 4], [4, 5]]
    """
    return _unfold(**locals())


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
    return _fold(**locals())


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
    layout = Layout.of(x, 2, data_format)
    window = parse.patch_window(kernel_sizes, strides, paddings, dilations, layout.channel_last)
    return _apply("unfold", layout, window, layout.enter(x), lowering)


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
    columns = Layout.of(x, 1, "NLC" if channel_last else "NCL")
    window = parse.patch_window(kernel_sizes, strides, paddings, dilations, channel_last)
    lengths, taps = parse.sizes("output_sizes", output_sizes, 2), math.prod(window.kernel)
    windows = math.prod(axis.out for axis in window.over(lengths, "output_sizes"))
    if columns.channels % taps != 0 or columns.lengths != (windows,):
        expected = f"hold {windows} columns, each a multiple of {taps} long"
        raise BadValueError("x", f"shape {x.shape}", expected)
    layout = columns._replace(channels=columns.channels // taps, lengths=lengths)
    x = layout.enter(x.astype(jnp.int32) if x.dtype == jnp.bool else x)
    return _apply("fold", layout, window, x, lowering)


def _apply(
    role: str, layout: Layout, window: parse.Window, x: jax.Array, lowering: str | None
) -> jax.Array:
    op = Patches(
        **layout.fields, axes=window.over(layout.lengths), dtype=x.dtype, lowering=lowering
    )
    return layout.leave(apply(op, role, x))
