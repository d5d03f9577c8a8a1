"""Unfold and fold as layers."""

from dataclasses import KW_ONLY

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._functional.patches import fold, unfold
from jaxconv._keywords import public
from jaxconv._layers.base import Layer, static_fields


@public
@static_fields
class Unfold(Layer):
    """`unfold` as a layer: [N, C, H, W] to [N, C*kH*kW, L].

    As in Paddle, its arguments come in another order than the function's.

    >>> nn.Unfold(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 27, 36)
    """

    _rank = 2

    kernel_sizes: Size
    dilations: Size = 1
    paddings: Padding = 0
    strides: Size = 1
    _: KW_ONLY
    data_format: str | None = "NCHW"
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        sizes = self.kernel_sizes, self.strides, self.paddings, self.dilations
        parse.padding_modes(self.padding_mode, parse.patch_window(*sizes, self._channel_last))

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return unfold(
            x,
            kernel_sizes=self.kernel_sizes,
            dilations=self.dilations,
            paddings=self.paddings,
            strides=self.strides,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
@static_fields
class Fold(Layer):
    """`fold` as a layer: [N, C*kH*kW, L] to [N, C, *output_sizes].

    As in Paddle, its arguments come in another order than the function's.

    >>> nn.Fold((8, 8), 3)(jnp.ones((2, 27, 36))).shape
    (2, 3, 8, 8)
    """

    _rank = 2

    output_sizes: Size
    kernel_sizes: Size
    dilations: Size = 1
    paddings: Padding = 0
    strides: Size = 1
    _: KW_ONLY
    data_format: str | None = "NCHW"
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        sizes = self.kernel_sizes, self.strides, self.paddings, self.dilations
        parse.padding_modes(self.padding_mode, parse.patch_window(*sizes, self._channel_last))
        parse.sizes("output_sizes", self.output_sizes, 2)

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return fold(
            x,
            output_sizes=self.output_sizes,
            kernel_sizes=self.kernel_sizes,
            dilations=self.dilations,
            paddings=self.paddings,
            strides=self.strides,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )
