"""Convolutions, unfold and fold, as `torch.nn` spells them."""

import math
from typing import Any

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, Size
from jaxconv._functional.convolve import Activation, Precision
from jaxconv._keywords import public
from jaxconv._layers.checks import PatchLayer
from jaxconv._layers.weighted import WeightedLayer, uniform
from jaxconv.compat._functional.conv import fold, unfold
from jaxconv.compat._spelling import without_valid
from jaxconv.nn import functional as native


class _TorchConv(WeightedLayer):
    def _build(self, arguments: dict[str, Any]) -> None:
        shape = self._configure_conv(arguments)
        draw = uniform(1 / math.sqrt(math.prod(shape[1:])))
        bias = parse.flag("bias", arguments["bias"]) and draw
        self._initialise(shape, draw, bias, arguments["dtype"], arguments["key"])


class _Conv(_TorchConv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        *,
        dtype: Any = None,
        data_format: str | None = None,
        activation: Activation = None,
        precision: Precision = None,
        lowering: str | None = None,
        key: Array | None = None,
    ) -> None:
        padding = without_valid(padding)
        self._build(locals())

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return self._convolve(input)


class _ConvTranspose(_TorchConv):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        padding_mode: str = "zeros",
        *,
        dtype: Any = None,
        data_format: str | None = None,
        activation: Activation = None,
        precision: Precision = None,
        lowering: str | None = None,
        key: Array | None = None,
    ) -> None:
        parse.option("padding_mode", padding_mode, ["zeros"])
        self._build({name: value for name, value in locals().items() if name != "padding_mode"})

    def __call__(
        self, input: Array, output_size: Size | None = None, *, key: Array | None = None
    ) -> jax.Array:
        return self._convolve(input, output_size)


@public
class Conv1d(_Conv):
    """PyTorch's `Conv1d`: [N, C, L] to [N, out_channels, L']. See `Conv2d`.

    >>> compat.nn.Conv1d(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8))).shape
    (2, 4, 6)
    """

    _function, _rank = native.conv1d, 1


@public
class Conv2d(_Conv):
    """PyTorch's `Conv2d`: [N, C, H, W] to [N, out_channels, H', W'].

    The weight and bias are drawn from `key`, uniform within 1 / sqrt(weight.shape[1] * taps). To
    load a checkpoint, assign to `weight` and `bias`.

    >>> compat.nn.Conv2d(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8, 8))).shape
    (2, 4, 6, 6)
    """

    _function, _rank = native.conv2d, 2


@public
class Conv3d(_Conv):
    """PyTorch's `Conv3d`: [N, C, D, H, W] to [N, out_channels, D', H', W']. See `Conv2d`.

    >>> compat.nn.Conv3d(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 4, 6, 6, 6)
    """

    _function, _rank = native.conv3d, 3


@public
class ConvTranspose1d(_ConvTranspose):
    """PyTorch's `ConvTranspose1d`: [N, C, L] to [N, O, L']. See `Conv2d`.

    >>> layer = compat.nn.ConvTranspose1d(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8)), output_size=[17]).shape
    (2, 4, 17)
    """

    _function, _rank = native.conv1d_transpose, 1


@public
class ConvTranspose2d(_ConvTranspose):
    """PyTorch's `ConvTranspose2d`: [N, C, H, W] to [N, O, H', W']. See `Conv2d`.

    >>> layer = compat.nn.ConvTranspose2d(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8, 8)), output_size=(17, 17)).shape
    (2, 4, 17, 17)
    """

    _function, _rank = native.conv2d_transpose, 2


@public
class ConvTranspose3d(_ConvTranspose):
    """PyTorch's `ConvTranspose3d`: [N, C, D, H, W] to [N, O, D', H', W']. See `Conv2d`.

    >>> layer = compat.nn.ConvTranspose3d(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8, 8, 8)), output_size=(17, 17, 17)).shape
    (2, 4, 17, 17, 17)
    """

    _function, _rank = native.conv3d_transpose, 3


@public
class Unfold(PatchLayer):
    """`unfold` as a layer: [N, C, H, W] to [N, C*kH*kW, L].

    >>> compat.nn.Unfold(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 27, 36)
    """

    _function = unfold

    def __init__(
        self,
        kernel_size: Size,
        dilation: Size = 1,
        padding: Padding = 0,
        stride: Size = 1,
        *,
        data_format: str = "NCHW",
        lowering: str | None = None,
    ) -> None:
        self._configure_patches(locals(), kernel_size, stride, padding, dilation)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(input)


@public
class Fold(PatchLayer):
    """`fold` as a layer: [N, C*kH*kW, L] to [N, C, *output_size].

    >>> compat.nn.Fold((8, 8), 3)(jnp.ones((2, 27, 36))).shape
    (2, 3, 8, 8)
    """

    _function = fold

    def __init__(
        self,
        output_size: Size,
        kernel_size: Size,
        dilation: Size = 1,
        padding: Padding = 0,
        stride: Size = 1,
        *,
        data_format: str = "NCHW",
        lowering: str | None = None,
    ) -> None:
        self._configure_patches(locals(), kernel_size, stride, padding, dilation)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(input)
