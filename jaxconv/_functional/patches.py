"""Unfold and fold."""

import math

import jax
import jax.numpy as jnp

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._engine.dispatch import compiled
from jaxconv._errors import BadValueError
from jaxconv._functional.compact import apply_compactly
from jaxconv._functional.operands import Dims
from jaxconv._geometry import Edge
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
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Copy each window of [N, C, H, W] into a column, giving [N, C*kH*kW, L] for L windows.

    The channel varies slowest within a column.

    >>> jaxconv.unfold(jnp.arange(6).reshape(1, 2, 3), 2).tolist()
    [[0, 1], [1, 2], [3, 4], [4, 5]]
    """
    return _unfold(
        x,
        rank=2,
        kernel_sizes=kernel_sizes,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def unfold1d(
    x: Array,
    kernel_sizes: Size,
    strides: Size = 1,
    paddings: Padding = 0,
    dilations: Size = 1,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Cut [N, C, L] into frames, giving [N, C*k, L'] for L' windows. See `unfold`.

    >>> jaxconv.unfold1d(jnp.arange(5)[None], 3, strides=2).T.tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    return _unfold(
        x,
        rank=1,
        kernel_sizes=kernel_sizes,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def unfold3d(
    x: Array,
    kernel_sizes: Size,
    strides: Size = 1,
    paddings: Padding = 0,
    dilations: Size = 1,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Copy each window of [N, C, D, H, W] into a column, giving [N, C*kD*kH*kW, L]. See `unfold`.

    >>> jaxconv.unfold3d(jnp.ones((2, 3, 4, 4, 4)), 2, strides=2).shape
    (2, 24, 8)
    """
    return _unfold(
        x,
        rank=3,
        kernel_sizes=kernel_sizes,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        data_format=data_format,
        padding_mode=padding_mode,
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
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Add the columns of [N, C*kH*kW, L] back into their windows, giving [N, C, *output_sizes].

    This is the transpose of `unfold`, whose arguments it takes: overlaps add up.

    >>> jaxconv.fold(jnp.ones((4, 2)), (2, 3), 2).tolist()
    [[[1.0, 2.0, 1.0], [1.0, 2.0, 1.0]]]
    """
    return _fold(
        x,
        rank=2,
        output_sizes=output_sizes,
        kernel_sizes=kernel_sizes,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def fold1d(
    x: Array,
    output_sizes: Size,
    kernel_sizes: Size,
    strides: Size = 1,
    paddings: Padding = 0,
    dilations: Size = 1,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Overlap-add the frames of [N, C*k, L], giving [N, C, *output_sizes]. See `fold`.

    >>> jaxconv.fold1d(jnp.ones((3, 2)), 5, 3, strides=2).tolist()
    [[1.0, 1.0, 2.0, 1.0, 1.0]]
    """
    return _fold(
        x,
        rank=1,
        output_sizes=output_sizes,
        kernel_sizes=kernel_sizes,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def fold3d(
    x: Array,
    output_sizes: Size,
    kernel_sizes: Size,
    strides: Size = 1,
    paddings: Padding = 0,
    dilations: Size = 1,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Add the columns of [N, C*kD*kH*kW, L] back, giving [N, C, *output_sizes]. See `fold`.

    >>> jaxconv.fold3d(jnp.ones((2, 24, 8)), 4, 2, strides=2).shape
    (2, 3, 4, 4, 4)
    """
    return _fold(
        x,
        rank=3,
        output_sizes=output_sizes,
        kernel_sizes=kernel_sizes,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        data_format=data_format,
        padding_mode=padding_mode,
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
    rank: int,
    data_format: str,
    padding_mode: PaddingMode,
    lowering: str | None,
) -> jax.Array:
    dims = Dims.of(x, rank, data_format)
    window = parse.patch_window(kernel_sizes, strides, paddings, dilations, dims.channel_last, rank)
    outs = [axis.out for axis in window.over(dims.lengths)]
    dims.check_result(dims.channels * math.prod(window.kernel), outs, window.growth)
    return _apply("unfold", dims, window, padding_mode, dims.enter(x), lowering)


@compiled
def _fold(
    x: Array,
    *,
    output_sizes: Size,
    kernel_sizes: Size,
    strides: Size,
    paddings: Padding,
    dilations: Size,
    rank: int,
    data_format: str,
    padding_mode: PaddingMode,
    lowering: str | None,
) -> jax.Array:
    channel_last = parse.is_channel_last(data_format, rank)
    columns = Dims.of(x, 1, "NLC" if channel_last else "NCL")
    window = parse.patch_window(kernel_sizes, strides, paddings, dilations, channel_last, rank)
    lengths, taps = parse.sizes("output_sizes", output_sizes, rank), math.prod(window.kernel)
    windows = math.prod(axis.out for axis in window.over(lengths, "output_sizes"))
    if columns.channels % taps != 0 or columns.lengths != (windows,):
        expected = f"hold {windows} columns, each a multiple of {taps} long"
        raise BadValueError("x", f"shape {x.shape}", expected)
    dims = columns._replace(channels=columns.channels // taps, lengths=lengths)
    dims.check_result(dims.channels, lengths, {"output_sizes": lengths})
    x = dims.enter(x.astype(jnp.int32) if x.dtype == jnp.bool else x)
    return _apply("fold", dims, window, padding_mode, x, lowering)


def _apply(
    role: str,
    dims: Dims,
    window: parse.Window,
    padding_mode: PaddingMode,
    x: jax.Array,
    lowering: str | None,
) -> jax.Array:
    axes = window.over(dims.lengths)
    edges = tuple(map(Edge.of, parse.padding_modes(padding_mode, window), axes))
    op = Patches(**dims.fields, axes=axes, edges=edges, dtype=x.dtype, lowering=lowering)
    return dims.leave(apply_compactly(op, role, x))
