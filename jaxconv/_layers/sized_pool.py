"""Adaptive and fractional pools as layers."""

from dataclasses import KW_ONLY, field

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, OutputSize, Size
from jaxconv._functional.adaptive import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
)
from jaxconv._functional.fractional import (
    check_placement,
    fractional_avg_pool2d,
    fractional_avg_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
)
from jaxconv._functional.reduce import Pooled
from jaxconv._keywords import public
from jaxconv._layers.base import Layer, static_fields


@static_fields
class _AdaptiveMaxPool(Layer):
    output_size: OutputSize
    return_mask: bool = False
    _: KW_ONLY
    data_format: str | None = None
    lowering: str | None = None

    def _check(self) -> None:
        parse.output_sizes(self.output_size, [1] * self._rank)

    def __call__(self, x: Array, *, key: Array | None = None) -> Pooled:
        pool = (adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d)[self._rank - 1]
        return pool(
            x,
            output_size=self.output_size,
            return_mask=self.return_mask,
            data_format=self._format,
            lowering=self.lowering,
        )


@public
class AdaptiveMaxPool1D(_AdaptiveMaxPool):
    """`adaptive_max_pool1d` as a layer: [N, C, L] to [N, C, *output_size].

    >>> nn.AdaptiveMaxPool1D(3)(jnp.ones((2, 3, 8))).shape
    (2, 3, 3)
    """

    _rank = 1


@public
class AdaptiveMaxPool2D(_AdaptiveMaxPool):
    """`adaptive_max_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> nn.AdaptiveMaxPool2D(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 3, 3)
    """

    _rank = 2


@public
class AdaptiveMaxPool3D(_AdaptiveMaxPool):
    """`adaptive_max_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> nn.AdaptiveMaxPool3D(3)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 3, 3, 3)
    """

    _rank = 3


@static_fields
class _AdaptiveAvgPool(Layer):
    output_size: OutputSize
    data_format: str | None = None
    _: KW_ONLY
    lowering: str | None = None

    def _check(self) -> None:
        parse.output_sizes(self.output_size, [1] * self._rank)

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        pool = (adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d)[self._rank - 1]
        return pool(
            x, output_size=self.output_size, data_format=self._format, lowering=self.lowering
        )


@public
@static_fields
class AdaptiveAvgPool1D(_AdaptiveAvgPool):
    """`adaptive_avg_pool1d` as a layer: [N, C, L] to [N, C, *output_size].

    >>> nn.AdaptiveAvgPool1D(3)(jnp.ones((2, 3, 8))).shape
    (2, 3, 3)
    """

    _rank = 1

    data_format: str | None = field(default="NCL", kw_only=True)


@public
class AdaptiveAvgPool2D(_AdaptiveAvgPool):
    """`adaptive_avg_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> nn.AdaptiveAvgPool2D(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 3, 3)
    """

    _rank = 2


@public
class AdaptiveAvgPool3D(_AdaptiveAvgPool):
    """`adaptive_avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> nn.AdaptiveAvgPool3D(3)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 3, 3, 3)
    """

    _rank = 3


@static_fields
class _FractionalPool(Layer):
    output_size: OutputSize
    kernel_size: Size | None = None
    random_u: float | None = None
    _: KW_ONLY
    pseudo_random: bool = True
    data_format: str | None = None
    lowering: str | None = None

    def _check(self) -> None:
        parse.output_sizes(self.output_size, [1] * self._rank)
        if self.kernel_size is not None:
            parse.sizes("kernel_size", self.kernel_size, self._rank)
        if self.random_u is not None:
            parse.random_u(self.random_u)
        check_placement(self.random_u, self.pseudo_random)


@static_fields
class _FractionalMaxPool(_FractionalPool):
    return_mask: bool = False

    def __call__(self, x: Array, *, key: Array | None = None) -> Pooled:
        pool = (fractional_max_pool2d, fractional_max_pool3d)[self._rank - 2]
        return pool(
            x,
            output_size=self.output_size,
            kernel_size=self.kernel_size,
            random_u=self.random_u,
            return_mask=self.return_mask,
            key=key if self.random_u is None else None,
            pseudo_random=self.pseudo_random,
            data_format=self._format,
            lowering=self.lowering,
        )


@public
class FractionalMaxPool2D(_FractionalMaxPool):
    """`fractional_max_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> nn.FractionalMaxPool2D(5)(jnp.ones((2, 3, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5)
    """

    _rank = 2


@public
class FractionalMaxPool3D(_FractionalMaxPool):
    """`fractional_max_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> nn.FractionalMaxPool3D(5)(jnp.ones((2, 3, 8, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5, 5)
    """

    _rank = 3


class _FractionalAvgPool(_FractionalPool):
    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        pool = (fractional_avg_pool2d, fractional_avg_pool3d)[self._rank - 2]
        return pool(
            x,
            output_size=self.output_size,
            kernel_size=self.kernel_size,
            random_u=self.random_u,
            key=key if self.random_u is None else None,
            pseudo_random=self.pseudo_random,
            data_format=self._format,
            lowering=self.lowering,
        )


@public
class FractionalAvgPool2D(_FractionalAvgPool):
    """`fractional_avg_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> nn.FractionalAvgPool2D(5)(jnp.ones((2, 3, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5)
    """

    _rank = 2


@public
class FractionalAvgPool3D(_FractionalAvgPool):
    """`fractional_avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> nn.FractionalAvgPool3D(5)(jnp.ones((2, 3, 8, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5, 5)
    """

    _rank = 3
