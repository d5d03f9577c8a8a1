"""Unfold and fold, as `torch.nn` spells them."""

from dataclasses import KW_ONLY

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._keywords import public
from jaxconv._layers.base import Layer, static_fields
from jaxconv.compat._functional.conv import fold, unfold
from jaxconv.compat._spelling import without_valid


@public
@static_fields
class Unfold(Layer):
    """`unfold` as a layer: [N, C, H, W] to [N, C*kH*kW, L].

    >>> compat.nn.Unfold(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 27, 36)
    """

    _rank = 2

    kernel_size: Size
    dilation: Size = 1
    padding: Padding = 0
    stride: Size = 1
    _: KW_ONLY
    data_format: str | None = "NCHW"
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        sizes = self.kernel_size, self.stride, without_valid(self.padding), self.dilation
        parse.padding_modes(self.padding_mode, parse.patch_window(*sizes, self._channel_last))

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return unfold(
            input,
            kernel_size=self.kernel_size,
            dilation=self.dilation,
            padding=self.padding,
            stride=self.stride,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
@static_fields
class Fold(Layer):
    """`fold` as a layer: [N, C*kH*kW, L] to [N, C, *output_size].

    >>> compat.nn.Fold((8, 8), 3)(jnp.ones((2, 27, 36))).shape
    (2, 3, 8, 8)
    """

    _rank = 2

    output_size: Size
    kernel_size: Size
    dilation: Size = 1
    padding: Padding = 0
    stride: Size = 1
    _: KW_ONLY
    data_format: str | None = "NCHW"
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        sizes = self.kernel_size, self.stride, without_valid(self.padding), self.dilation
        parse.padding_modes(self.padding_mode, parse.patch_window(*sizes, self._channel_last))
        parse.sizes("output_size", self.output_size, 2)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return fold(
            input,
            output_size=self.output_size,
            kernel_size=self.kernel_size,
            dilation=self.dilation,
            padding=self.padding,
            stride=self.stride,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )
