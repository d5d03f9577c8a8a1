"""Resizing and pixel shuffles, as `torch.nn` spells them."""

from dataclasses import KW_ONLY

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Size
from jaxconv._functional.interpolate import Resizing, Scale
from jaxconv._keywords import public
from jaxconv._layers.base import AnyRankLayer, Layer, static_fields
from jaxconv.compat._functional.resample import interpolate, pixel_shuffle, pixel_unshuffle


@public
@static_fields
class Upsample(AnyRankLayer):
    """`interpolate` as a layer. It shrinks too.

    >>> compat.nn.Upsample(scale_factor=2, mode="bilinear")(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 16, 16)
    """

    size: Size | None = None
    scale_factor: Scale | None = None
    mode: str = "nearest"
    align_corners: bool | None = None
    recompute_scale_factor: bool | None = None
    _: KW_ONLY
    antialias: bool = False
    data_format: str | None = None
    lowering: str | None = None

    def _check(self) -> None:
        sizes = self.size, self.scale_factor, self.mode, self.align_corners, 0
        Resizing.of(*sizes, self.data_format, self.recompute_scale_factor, self.antialias, True)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return interpolate(
            input,
            size=self.size,
            scale_factor=self.scale_factor,
            mode=self.mode,
            align_corners=self.align_corners,
            recompute_scale_factor=self.recompute_scale_factor,
            antialias=self.antialias,
            data_format=self.data_format,
            lowering=self.lowering,
        )


@public
@static_fields
class PixelShuffle(Layer):
    """`pixel_shuffle` as a layer: [N, C*r*r, H, W] to [N, C, H*r, W*r].

    >>> compat.nn.PixelShuffle(2)(jnp.ones((2, 12, 8, 8))).shape
    (2, 3, 16, 16)
    """

    _rank = 2

    upscale_factor: int
    _: KW_ONLY
    data_format: str | None = "NCHW"

    def _check(self) -> None:
        parse.count("upscale_factor", self.upscale_factor)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return pixel_shuffle(input, upscale_factor=self.upscale_factor, data_format=self._format)


@public
@static_fields
class PixelUnshuffle(Layer):
    """`pixel_unshuffle` as a layer: [N, C, H*r, W*r] to [N, C*r*r, H, W].

    >>> compat.nn.PixelUnshuffle(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 12, 4, 4)
    """

    _rank = 2

    downscale_factor: int
    _: KW_ONLY
    data_format: str | None = "NCHW"

    def _check(self) -> None:
        parse.count("downscale_factor", self.downscale_factor)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        factor = self.downscale_factor
        return pixel_unshuffle(input, downscale_factor=factor, data_format=self._format)
