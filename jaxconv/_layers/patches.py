"""Unfold and fold as layers."""

import jax

from jaxconv._arguments import Array, Padding, Size
from jaxconv._functional.patches import fold, unfold
from jaxconv._keywords import public
from jaxconv._layers.checks import PatchLayer


@public
class Unfold(PatchLayer):
    """`unfold` as a layer: [N, C, H, W] to [N, C*kH*kW, L].

    As in Paddle, its arguments come in another order than the function's.

    >>> nn.Unfold(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 27, 36)
    """

    _function = unfold

    def __init__(
        self,
        kernel_sizes: Size,
        dilations: Size = 1,
        paddings: Padding = 0,
        strides: Size = 1,
        *,
        data_format: str = "NCHW",
        lowering: str | None = None,
    ) -> None:
        self._configure_patches(locals(), kernel_sizes, strides, paddings, dilations)

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(x)


@public
class Fold(PatchLayer):
    """`fold` as a layer: [N, C*kH*kW, L] to [N, C, *output_sizes].

    As in Paddle, its arguments come in another order than the function's.

    >>> nn.Fold((8, 8), 3)(jnp.ones((2, 27, 36))).shape
    (2, 3, 8, 8)
    """

    _function = fold

    def __init__(
        self,
        output_sizes: Size,
        kernel_sizes: Size,
        dilations: Size = 1,
        paddings: Padding = 0,
        strides: Size = 1,
        *,
        data_format: str = "NCHW",
        lowering: str | None = None,
    ) -> None:
        self._configure_patches(locals(), kernel_sizes, strides, paddings, dilations)

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(x)
