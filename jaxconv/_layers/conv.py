"""Convolution layers. In every layer, `data_format=None` means channel-first."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._arguments import Array, Padding, Size
from jaxconv._functional.conv import conv1d, conv2d, conv3d
from jaxconv._functional.conv_transpose import conv1d_transpose, conv2d_transpose, conv3d_transpose
from jaxconv._functional.convolve import Activation, Precision
from jaxconv._keywords import public
from jaxconv._layers.weighted import Attr, WeightedLayer, uniform


class _PaddleConv(WeightedLayer):
    def _build(self, arguments: dict[str, Any]) -> None:
        shape = self._configure_conv(arguments)
        weight, bias, dtype = (arguments[name] for name in ("weight_attr", "bias_attr", "dtype"))
        taps = math.prod(shape[2:])
        if callable(weight):
            weight = self._in_jax_layout(weight)
        elif weight is None and self._transposed:
            weight = uniform(math.sqrt(6 / ((shape[0] + shape[1]) * taps)))
        elif weight is None:
            weight = jax.nn.initializers.normal(math.sqrt(2 / (self.in_channels * taps)))
        if not arguments.get("bias", True):
            bias = False
        elif bias is None or bias is True:
            like = None if callable(weight) else jnp.result_type(weight)
            bias = jnp.zeros(self.out_channels, dtype or like)
        self._initialise(shape, weight, bias, dtype, arguments["key"])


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
        padding_mode: str = "zeros",
        dtype: Any = None,
        weight_attr: Attr = None,
        bias_attr: Attr | bool = None,
        data_format: str | None = None,
        activation: Activation = None,
        precision: Precision = None,
        lowering: str | None = None,
        key: Array | None = None,
    ) -> None:
        self._build(locals())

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
        activation: Activation = None,
        precision: Precision = None,
        lowering: str | None = None,
        key: Array | None = None,
    ) -> None:
        self._build(locals())

    def __call__(
        self, x: Array, output_size: Size | None = None, *, key: Array | None = None
    ) -> jax.Array:
        return self._convolve(x, output_size)


@public
class Conv1D(_Conv):
    """`conv1d` with its weight and bias: [N, C, L] to [N, out_channels, L']. See `Conv2D`.

    >>> nn.Conv1D(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8))).shape
    (2, 4, 6)
    """

    _function, _rank = conv1d, 1


@public
class Conv2D(_Conv):
    """`conv2d` with its weight and bias: [N, C, H, W] to [N, out_channels, H', W'].

    The weight is drawn from `key`, normal with std sqrt(2 / (in_channels * taps)); the bias is
    zeros. `weight_attr` and `bias_attr` take an array or a `jax.nn.initializers` function instead.
    To load a checkpoint, assign to `weight` and `bias`.

    >>> nn.Conv2D(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8, 8))).shape
    (2, 4, 6, 6)
    """

    _function, _rank = conv2d, 2


@public
class Conv3D(_Conv):
    """`conv3d` with its weight and bias: [N, C, D, H, W] to [N, O, D', H', W']. See `Conv2D`.

    >>> nn.Conv3D(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 4, 6, 6, 6)
    """

    _function, _rank = conv3d, 3


@public
class Conv1DTranspose(_ConvTranspose):
    """`conv1d_transpose` with its weight and bias: [N, C, L] to [N, O, L'].

    See `Conv2DTranspose`. Here `groups` comes before `dilation`.

    >>> layer = nn.Conv1DTranspose(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8))).shape
    (2, 4, 16)
    """

    _function, _rank = conv1d_transpose, 1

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
        activation: Activation = None,
        precision: Precision = None,
        lowering: str | None = None,
        key: Array | None = None,
    ) -> None:
        self._build(locals())


@public
class Conv2DTranspose(_ConvTranspose):
    """`conv2d_transpose` with its weight and bias: [N, C, H, W] to [N, O, H', W'].

    The weight is drawn from `key`, uniform within sqrt(6 / ((in + out / groups) * taps)); otherwise
    see `Conv2D`. An `output_size` in the call replaces the layer's `output_padding`.

    >>> layer = nn.Conv2DTranspose(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8, 8))).shape
    (2, 4, 16, 16)
    """

    _function, _rank = conv2d_transpose, 2


@public
class Conv3DTranspose(_ConvTranspose):
    """`conv3d_transpose` with its weight and bias: [N, C, D, H, W] to [N, O, D', H', W'].

    See `Conv2DTranspose`.

    >>> layer = nn.Conv3DTranspose(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 4, 16, 16, 16)
    """

    _function, _rank = conv3d_transpose, 3
