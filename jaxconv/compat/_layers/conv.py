"""Convolutions, as `torch.nn` spells them."""

import math
from typing import Any

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._functional.convolve import Activation, DType, Precision
from jaxconv._keywords import public
from jaxconv._layers.weighted import WeightedLayer, uniform
from jaxconv.compat._layers.patches import Fold, Unfold  # noqa: F401  0.1.0 pickled them as here.
from jaxconv.compat._layers.sizes import per_axis
from jaxconv.compat._spelling import without_valid


class _TorchConv(WeightedLayer[tuple[int, ...]]):
    @property
    def _padding(self) -> Padding:
        return without_valid(self.padding)

    def _build(self, bias: bool, dtype: Any, key: Array | None) -> None:
        draw = uniform(1 / math.sqrt(math.prod(self._weight_shape[1:])))
        self._initialise(draw, parse.flag("bias", bias) and draw, dtype, key)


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
        padding_mode: PaddingMode = "zeros",
        *,
        dtype: Any = None,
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
            kernel_size=per_axis("kernel_size", kernel_size, self._rank),
            stride=per_axis("stride", stride, self._rank),
            padding=per_axis("padding", padding, self._rank),
            output_padding=(0,) * self._rank,
            dilation=per_axis("dilation", dilation, self._rank),
            groups=groups,
            padding_mode=padding_mode,
            data_format=data_format,
            activation=activation,
            precision=precision,
            preferred_element_type=preferred_element_type,
            lowering=lowering,
        )
        self._build(bias, dtype, key)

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
        padding_mode: PaddingMode = "zeros",
        *,
        dtype: Any = None,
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
            kernel_size=per_axis("kernel_size", kernel_size, self._rank),
            stride=per_axis("stride", stride, self._rank),
            padding=per_axis("padding", padding, self._rank),
            output_padding=per_axis("output_padding", output_padding, self._rank),
            dilation=per_axis("dilation", dilation, self._rank),
            groups=groups,
            padding_mode=padding_mode,
            data_format=data_format,
            activation=activation,
            precision=precision,
            preferred_element_type=preferred_element_type,
            lowering=lowering,
        )
        self._build(bias, dtype, key)

    def __call__(
        self, input: Array, output_size: Size | None = None, *, key: Array | None = None
    ) -> jax.Array:
        return self._convolve(input, output_size)


@public
class Conv1d(_Conv):
    """PyTorch's `Conv1d`: [N, C, L] to [N, O, L'].

    >>> compat.nn.Conv1d(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8))).shape
    (2, 4, 6)
    """

    _rank = 1


@public
class Conv2d(_Conv):
    """PyTorch's `Conv2d`: [N, C, H, W] to [N, O, H', W'].

    >>> compat.nn.Conv2d(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8, 8))).shape
    (2, 4, 6, 6)
    """

    _rank = 2


@public
class Conv3d(_Conv):
    """PyTorch's `Conv3d`: [N, C, D, H, W] to [N, O, D', H', W'].

    >>> compat.nn.Conv3d(3, 4, 3, key=jax.random.key(0))(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 4, 6, 6, 6)
    """

    _rank = 3


@public
class ConvTranspose1d(_ConvTranspose):
    """PyTorch's `ConvTranspose1d`: [N, C, L] to [N, O, L'].

    >>> layer = compat.nn.ConvTranspose1d(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8)), output_size=[17]).shape
    (2, 4, 17)
    """

    _rank = 1


@public
class ConvTranspose2d(_ConvTranspose):
    """PyTorch's `ConvTranspose2d`: [N, C, H, W] to [N, O, H', W'].

    >>> layer = compat.nn.ConvTranspose2d(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8, 8)), output_size=(17, 17)).shape
    (2, 4, 17, 17)
    """

    _rank = 2


@public
class ConvTranspose3d(_ConvTranspose):
    """PyTorch's `ConvTranspose3d`: [N, C, D, H, W] to [N, O, D', H', W'].

    >>> layer = compat.nn.ConvTranspose3d(3, 4, 2, stride=2, key=jax.random.key(0))
    >>> layer(jnp.ones((2, 3, 8, 8, 8)), output_size=(17, 17, 17)).shape
    (2, 4, 17, 17, 17)
    """

    _rank = 3
