"""Transposed convolutions."""

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._engine.dispatch import compiled
from jaxconv._errors import BadValueError
from jaxconv._functional.convolve import (
    Activation,
    DType,
    Numerics,
    Precision,
    activated,
    checked_weight,
    convolve,
)
from jaxconv._functional.operands import Dims
from jaxconv._geometry import is_static
from jaxconv._keywords import public
from jaxconv._limits import check_lengths


@public
def conv1d_transpose(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    output_size: Size | None = None,
    data_format: str = "NCL",
    *,
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """Upsample [N, C, L] with a weight [C, O/groups, k], giving [N, O, L'].

    Unlike `conv2d_transpose`, it takes `groups` before `dilation`.

    >>> jaxconv.conv1d_transpose(jnp.array([[1, 2]]), jnp.array([[[1, 10]]]), stride=2).tolist()
    [[1.0, 10.0, 2.0, 20.0]]
    """
    return activated(_conv_transpose, activation)(
        x,
        weight,
        bias,
        rank=1,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        groups=groups,
        dilation=dilation,
        output_size=output_size,
        data_format=data_format,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv2d_transpose(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    dilation: Size = 1,
    groups: int = 1,
    output_size: Size | None = None,
    data_format: str = "NCHW",
    *,
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """Upsample [N, C, H, W] with a weight [C, O/groups, kH, kW], giving [N, O, H', W'].

    This is the input gradient of `conv2d`.

    >>> x, weight = jnp.ones((2, 3, 8, 8)), jnp.ones((3, 5, 4, 4))
    >>> jaxconv.conv2d_transpose(x, weight, stride=2, padding=1).shape
    (2, 5, 16, 16)
    """
    return activated(_conv_transpose, activation)(
        x,
        weight,
        bias,
        rank=2,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        dilation=dilation,
        groups=groups,
        output_size=output_size,
        data_format=data_format,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv3d_transpose(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    output_size: Size | None = None,
    data_format: str = "NCDHW",
    *,
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """Upsample [N, C, D, H, W] with a weight [C, O/groups, kD, kH, kW], giving [N, O, D', H', W'].

    Unlike `conv2d_transpose`, it takes `groups` before `dilation`.

    >>> x, weight = jnp.ones((1, 3, 4, 4, 4)), jnp.ones((3, 5, 2, 2, 2))
    >>> jaxconv.conv3d_transpose(x, weight, stride=2).shape
    (1, 5, 8, 8, 8)
    """
    return activated(_conv_transpose, activation)(
        x,
        weight,
        bias,
        rank=3,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        groups=groups,
        dilation=dilation,
        output_size=output_size,
        data_format=data_format,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@compiled
def _conv_transpose(
    x: Array,
    weight: Array,
    bias: Array | None,
    *,
    rank: int,
    stride: Size,
    padding: Padding,
    output_padding: Size,
    dilation: Size,
    groups: int,
    output_size: Size | None,
    data_format: str,
    padding_mode: PaddingMode,
    precision: Precision,
    preferred_element_type: DType,
    lowering: str | None,
    activation: Activation = None,
) -> jax.Array:
    dims = Dims.of(x, rank, data_format)
    weight, groups = checked_weight(weight, rank), parse.count("groups", groups)
    parse.channels_per_group("the input's channels", dims.channels, groups)
    if dims.channels != weight.shape[0]:
        expected = f"have {weight.shape[0]} channels, for weight {weight.shape}"
        raise BadValueError("x", f"shape {x.shape} as {data_format}", expected)
    window = parse.conv_window(
        weight.shape[2:], stride, padding, dilation, rank, dims.channel_last, transposed=True
    )
    modes = parse.padding_modes(padding_mode, window, transposed=True)
    extra = parse.output_padding(output_padding, window)
    axes = window.under(dims.lengths)
    base = tuple(axis.size for axis in axes)
    if output_size is not None:
        if any(extra):
            raise BadValueError("output_padding", extra, "be 0 when output_size is given")
        wanted = parse.spatial_part(output_size, rank, dims.channel_last)
        extra = tuple(size - least for size, least in zip(wanted, base))
        if any(is_static(n) and not 0 <= n < s for n, s in zip(extra, window.stride)):
            most = tuple(least + s - 1 for least, s in zip(base, window.stride))
            raise BadValueError("output_size", wanted, f"be from {base} to {most}")
    sizes = tuple(least + n for least, n in zip(base, extra))
    if any(is_static(size) and size < 1 for size in sizes):
        raise BadValueError("padding", f"{padding}, for output size {sizes}", "leave some output")
    check_lengths(sizes, window.transposed_growth)
    dims.check_result(weight.shape[1] * groups, sizes, window.transposed_growth)

    # The forward convolution that would map the result back onto x.
    axes = tuple(
        axis._replace(size=size, after=axis.after - n // axis.stride * axis.stride)
        for axis, size, n in zip(axes, sizes, extra)
    )
    numerics = Numerics(precision, preferred_element_type, lowering)
    return convolve(
        "conv_transpose", dims, axes, modes, groups, x, weight, bias, numerics, activation
    )
