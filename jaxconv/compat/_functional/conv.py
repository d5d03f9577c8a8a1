"""Convolutions, unfold and fold, as `torch.nn.functional` spells them."""

import jax

from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._functional.convolve import Activation, DType, Precision
from jaxconv._keywords import public
from jaxconv.compat._spelling import without_valid
from jaxconv.nn import functional as native


@public
def conv1d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `conv1d`: [N, C, L] and [O, C/groups, k] to [N, O, L'].

    See `jaxconv.conv1d`.

    >>> x, weight = jnp.ones((2, 3, 8)), jnp.ones((4, 3, 3))
    >>> compat.nn.functional.conv1d(x, weight).shape
    (2, 4, 6)
    """
    return native.conv1d(
        input,
        weight,
        bias,
        stride=stride,
        padding=without_valid(padding),
        dilation=dilation,
        groups=groups,
        data_format=data_format,
        padding_mode=padding_mode,
        activation=activation,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv2d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `conv2d`: [N, C, H, W] and [O, C/groups, kH, kW] to [N, O, H', W'].

    See `jaxconv.conv2d`.

    >>> x, weight = jnp.ones((2, 3, 8, 8)), jnp.ones((4, 3, 3, 3))
    >>> compat.nn.functional.conv2d(x, weight).shape
    (2, 4, 6, 6)
    """
    return native.conv2d(
        input,
        weight,
        bias,
        stride=stride,
        padding=without_valid(padding),
        dilation=dilation,
        groups=groups,
        data_format=data_format,
        padding_mode=padding_mode,
        activation=activation,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv3d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    dilation: Size = 1,
    groups: int = 1,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `conv3d`: [N, C, D, H, W] and [O, C/groups, kD, kH, kW] to [N, O, D', H', W'].

    See `jaxconv.conv3d`.

    >>> x, weight = jnp.ones((2, 3, 8, 8, 8)), jnp.ones((4, 3, 3, 3, 3))
    >>> compat.nn.functional.conv3d(x, weight).shape
    (2, 4, 6, 6, 6)
    """
    return native.conv3d(
        input,
        weight,
        bias,
        stride=stride,
        padding=without_valid(padding),
        dilation=dilation,
        groups=groups,
        data_format=data_format,
        padding_mode=padding_mode,
        activation=activation,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv_transpose1d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `conv_transpose1d`: [N, C, L] to [N, O, L'].

    See `jaxconv.conv1d_transpose`. The weight is [C, O/groups, k].

    >>> x, weight = jnp.ones((2, 3, 8)), jnp.ones((3, 4, 2))
    >>> compat.nn.functional.conv_transpose1d(x, weight, stride=2).shape
    (2, 4, 16)
    """
    return native.conv1d_transpose(
        input,
        weight,
        bias,
        stride=stride,
        padding=without_valid(padding),
        output_padding=output_padding,
        groups=groups,
        dilation=dilation,
        data_format=data_format,
        activation=activation,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv_transpose2d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `conv_transpose2d`: [N, C, H, W] to [N, O, H', W'].

    See `jaxconv.conv2d_transpose`. The weight is [C, O/groups, kH, kW].

    >>> x, weight = jnp.ones((2, 3, 8, 8)), jnp.ones((3, 4, 2, 2))
    >>> compat.nn.functional.conv_transpose2d(x, weight, stride=2).shape
    (2, 4, 16, 16)
    """
    return native.conv2d_transpose(
        input,
        weight,
        bias,
        stride=stride,
        padding=without_valid(padding),
        output_padding=output_padding,
        groups=groups,
        dilation=dilation,
        data_format=data_format,
        activation=activation,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def conv_transpose3d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Size = 1,
    padding: Padding = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    activation: Activation = None,
    precision: Precision = None,
    preferred_element_type: DType = None,
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `conv_transpose3d`: [N, C, D, H, W] to [N, O, D', H', W'].

    See `jaxconv.conv3d_transpose`. The weight is [C, O/groups, kD, kH, kW].

    >>> x, weight = jnp.ones((2, 3, 8, 8, 8)), jnp.ones((3, 4, 2, 2, 2))
    >>> compat.nn.functional.conv_transpose3d(x, weight, stride=2).shape
    (2, 4, 16, 16, 16)
    """
    return native.conv3d_transpose(
        input,
        weight,
        bias,
        stride=stride,
        padding=without_valid(padding),
        output_padding=output_padding,
        groups=groups,
        dilation=dilation,
        data_format=data_format,
        activation=activation,
        padding_mode=padding_mode,
        precision=precision,
        preferred_element_type=preferred_element_type,
        lowering=lowering,
    )


@public
def unfold(
    input: Array,
    kernel_size: Size,
    dilation: Size = 1,
    padding: Padding = 0,
    stride: Size = 1,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `unfold`: [N, C, H, W] to [N, C*kH*kW, L].

    See `jaxconv.unfold`.

    >>> compat.nn.functional.unfold(jnp.ones((2, 3, 8, 8)), 3).shape
    (2, 27, 36)
    """
    return native.unfold(
        input,
        kernel_sizes=kernel_size,
        strides=stride,
        paddings=without_valid(padding),
        dilations=dilation,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def fold(
    input: Array,
    output_size: Size,
    kernel_size: Size,
    dilation: Size = 1,
    padding: Padding = 0,
    stride: Size = 1,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `fold`: [N, C*kH*kW, L] to [N, C, *output_size].

    See `jaxconv.fold`.

    >>> compat.nn.functional.fold(jnp.ones((2, 27, 36)), (8, 8), 3).shape
    (2, 3, 8, 8)
    """
    return native.fold(
        input,
        output_sizes=output_size,
        kernel_sizes=kernel_size,
        strides=stride,
        paddings=without_valid(padding),
        dilations=dilation,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )
