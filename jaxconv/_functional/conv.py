"""Convolutions."""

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
from jaxconv._keywords import public


@public
def conv1d(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    data_format: str = "NCL",
    *,
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """Convolve [N, C, L] with a weight [O, C/groups, k], giving [N, O, L'].

    >>> x, weight = jnp.arange(1.0, 6.0).reshape(1, 5), jnp.ones((1, 1, 3))
    >>> jaxconv.conv1d(x, weight, padding="causal").tolist()
    [[1.0, 3.0, 6.0, 9.0, 12.0]]
    """
    return activated(_conv, activation)(
        x,
        weight,
        bias,
        rank=1,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        data_format=data_format,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    *,
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """Convolve [N, C, H, W] with a weight [O, C/groups, kH, kW], giving [N, O, H', W'].

    As in Paddle, PyTorch and ONNX, this is a cross-correlation, and their weights load unchanged.

    >>> jaxconv.conv2d(jnp.ones((2, 3, 8, 8)), jnp.ones((4, 3, 3, 3)), stride=2, padding=1).shape
    (2, 4, 4, 4)
    """
    return activated(_conv, activation)(
        x,
        weight,
        bias,
        rank=2,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        data_format=data_format,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv3d(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    *,
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """Convolve [N, C, D, H, W] with a weight [O, C/groups, kD, kH, kW], giving [N, O, D', H', W'].

    >>> jaxconv.conv3d(jnp.ones((2, 3, 4, 8, 8)), jnp.ones((5, 3, 1, 3, 3))).shape
    (2, 5, 4, 6, 6)
    """
    return activated(_conv, activation)(
        x,
        weight,
        bias,
        rank=3,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        data_format=data_format,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@compiled
def _conv(
    x: Array,
    weight: Array,
    bias: Array | None,
    *,
    rank: int,
    stride: Size,
    padding: Padding,
    dilation: Size,
    groups: int,
    data_format: str,
    padding_mode: PaddingMode,
    precision: Precision,
    preferred_element_type: DType,
    lowering: str | None,
    activation: Activation = None,
) -> jax.Array:
    dims = Dims.of(x, rank, data_format)
    weight, groups = checked_weight(weight, rank), parse.count("groups", groups)
    per_group = parse.channels_per_group("the input's channels", dims.channels, groups)
    parse.channels_per_group("the weight's filters", weight.shape[0], groups)
    if per_group != weight.shape[1]:
        channels = weight.shape[1] * groups
        expected = f"have {channels} channels, for weight {weight.shape} with groups={groups}"
        raise BadValueError("x", f"shape {x.shape} as {data_format}", expected)
    window = parse.conv_window(weight.shape[2:], stride, padding, dilation, rank, dims.channel_last)
    modes, axes = parse.padding_modes(padding_mode, window), window.over(dims.lengths)
    dims.check_result(weight.shape[0], [axis.out for axis in axes], window.growth)
    numerics = Numerics(precision, preferred_element_type, lowering)
    return convolve("conv", dims, axes, modes, groups, x, weight, bias, numerics, activation)
