"""Convolution layers. In every layer, `data_format=None` means channel-first."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._functional.convolve import Activation, DType, Precision
from jaxconv._keywords import public
from jaxconv._layers.loading import as_array
from jaxconv._layers.weighted import Attr, WeightedLayer, uniform


class _PaddleConv(WeightedLayer[Size]):
    def _build(self, weight: Attr, bias: Attr | bool, dtype: Any, key: Array | None) -> None:
        first, second, *kernel = self._weight_shape
        taps = math.prod(kernel)
        if callable(weight):
            weight = self._in_jax_layout(weight)
        elif weight is None and self._transposed:
            weight = uniform(math.sqrt(6 / ((first + second) * taps)))
        elif weight is None:
            weight = jax.nn.initializers.normal(math.sqrt(2 / (self.in_channels * taps)))
        if bias is None or bias is True:
            like = None if callable(weight) else as_array(weight).dtype
            bias = jnp.zeros(self.out_channels, dtype or like)
        self._initialise(weight, bias, dtype, key)

    def _in_jax_layout(self, initialiser: Callable[..., Array]) -> Callable[..., jax.Array]:
        """JAX's initialisers read the fans off a [*kernel, in, out] shape; ours is another."""

        def initialise(key: Array, shape: tuple[int, ...], dtype: Any) -> jax.Array:
            groups, kernel = self.groups, shape[2:]
            inputs, outputs = self.in_channels // groups, self.out_channels
            drawn = initialiser(key, (*kernel, inputs, outputs), dtype)
            grouped = jnp.reshape(drawn, (math.prod(kernel), inputs, groups, outputs // groups))
            order = (2, 1, 3, 0) if self._transposed else (2, 3, 1, 0)
            return grouped.transpose(order).reshape(shape)

        return initialise


class _Conv(_PaddleConv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        dilation: Size = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: PaddingMode = "zeros",
        dtype: Any = None,
        weight_attr: Attr = None,
        bias_attr: Attr | bool = None,
        data_format: str | None = None,
        activation: Activation = None,
        precision: Precision = None,
        preferred_element_type: DType = None,
        lowering: str | None = None,
        key: Array | None = None,
    ) -> None:
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            dilation=dilation,
            groups=groups,
            padding_mode=padding_mode,
            data_format=data_format,
            activation=activation,
            precision=precision,
            preferred_element_type=preferred_element_type,
            lowering=lowering,
        )
        self._build(weight_attr, bias_attr if bias else False, dtype, key)

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return self._convolve(x)


class _ConvTranspose(_PaddleConv):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        output_padding: Size = 0,
        dilation: Size = 1,
        groups: int = 1,
        weight_attr: Attr = None,
        bias_attr: Attr | bool = None,
        data_format: str | None = None,
        *,
        dtype: Any = None,
        padding_mode: PaddingMode = "zeros",
        activation: Activation = None,
        precision: Precision = None,
        preferred_element_type: DType = None,
        lowering: str | None = None,
        key: Array | None = None,
    ) -> None:
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            output_padding=output_padding,
            dilation=dilation,
            groups=groups,
            data_format=data_format,
            padding_mode=padding_mode,
            activation=activation,
            precision=precision,
            preferred_element_type=preferred_element_type,
            lowering=lowering,
        )
        self._build(weight_attr, bias_attr, dtype, key)

    def __call__(
        self, x: Array, output_size: Size | None = None, *, key: Array | None = None
    ) -> jax.Array:
        return self._convolve(x, output_size)


@public
class Conv1D(_Conv):
    """`conv1d` with its weight and bias: [N, C, L] to [N, O, L'].

    >>> nn.Conv1D(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8))).shape
    (2, 4, 6)
    """

    _rank = 1


@public
class Conv2D(_Conv):
    """`conv2d` with its weight and bias: [N, C, H, W] to [N, O, H', W'].

    >>> nn.Conv2D(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8, 8))).shape
    (2, 4, 6, 6)
    """

    _rank = 2


@public
class Conv3D(_Conv):
    """`conv3d` with its weight and bias: [N, C, D, H, W] to [N, O, D', H', W'].

    >>> nn.Conv3D(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 4, 6, 6, 6)
    """

    _rank = 3


@public
class Conv1DTranspose(_ConvTranspose):
    """`conv1d_transpose` with its weight and bias: [N, C, L] to [N, O, L'].

    As in Paddle, `groups` comes before `dilation` here, unlike in 2-d and 3-d.

    >>> layer = nn.Conv1DTranspose(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8))).shape
    (2, 4, 16)
    """

    _rank = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        output_padding: Size = 0,
        groups: int = 1,
        dilation: Size = 1,
        weight_attr: Attr = None,
        bias_attr: Attr | bool = None,
        data_format: str | None = None,
        *,
        dtype: Any = None,
        padding_mode: PaddingMode = "zeros",
        activation: Activation = None,
        precision: Precision = None,
        preferred_element_type: DType = None,
        lowering: str | None = None,
        key: Array | None = None,
    ) -> None:
        super().__init__(
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            output_padding=output_padding,
            dilation=dilation,
            groups=groups,
            weight_attr=weight_attr,
            bias_attr=bias_attr,
            data_format=data_format,
            dtype=dtype,
            padding_mode=padding_mode,
            activation=activation,
            precision=precision,
            preferred_element_type=preferred_element_type,
            lowering=lowering,
            key=key,
        )


@public
class Conv2DTranspose(_ConvTranspose):
    """`conv2d_transpose` with its weight and bias: [N, C, H, W] to [N, O, H', W'].

    >>> layer = nn.Conv2DTranspose(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8, 8))).shape
    (2, 4, 16, 16)
    """

    _rank = 2


@public
class Conv3DTranspose(_ConvTranspose):
    """`conv3d_transpose` with its weight and bias: [N, C, D, H, W] to [N, O, D', H', W'].

    >>> layer = nn.Conv3DTranspose(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 4, 16, 16, 16)
    """

    _rank = 3
