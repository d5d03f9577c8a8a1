"""Adaptive and fractional pools as layers."""

import jax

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
    fractional_avg_pool2d,
    fractional_avg_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
)
from jaxconv._functional.reduce import Pooled
from jaxconv._keywords import public
from jaxconv._layers.checks import SizedLayer


class _AdaptiveMaxPool(SizedLayer):
    def __init__(
        self,
        output_size: OutputSize,
        return_mask: bool = False,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, x: Array, *, key: Array | None = None) -> Pooled:
        return self._apply(x)


@public
class AdaptiveMaxPool1D(_AdaptiveMaxPool):
    """`adaptive_max_pool1d` as a layer: [N, C, L] to [N, C, *output_size].

    >>> nn.AdaptiveMaxPool1D(3)(jnp.ones((2, 3, 8))).shape
    (2, 3, 3)
    """

    _function, _rank = adaptive_max_pool1d, 1


@public
class AdaptiveMaxPool2D(_AdaptiveMaxPool):
    """`adaptive_max_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> nn.AdaptiveMaxPool2D(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 3, 3)
    """

    _function, _rank = adaptive_max_pool2d, 2


@public
class AdaptiveMaxPool3D(_AdaptiveMaxPool):
    """`adaptive_max_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> nn.AdaptiveMaxPool3D(3)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 3, 3, 3)
    """

    _function, _rank = adaptive_max_pool3d, 3


class _AdaptiveAvgPool(SizedLayer):
    def __init__(
        self,
        output_size: OutputSize,
        data_format: str | None = None,
        *,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(x)


@public
class AdaptiveAvgPool1D(_AdaptiveAvgPool):
    """`adaptive_avg_pool1d` as a layer: [N, C, L] to [N, C, *output_size].

    >>> nn.AdaptiveAvgPool1D(3)(jnp.ones((2, 3, 8))).shape
    (2, 3, 3)
    """

    _function, _rank = adaptive_avg_pool1d, 1

    def __init__(
        self, output_size: OutputSize, *, data_format: str = "NCL", lowering: str | None = None
    ) -> None:
        self._configure_pool(locals())


@public
class AdaptiveAvgPool2D(_AdaptiveAvgPool):
    """`adaptive_avg_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> nn.AdaptiveAvgPool2D(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 3, 3)
    """

    _function, _rank = adaptive_avg_pool2d, 2


@public
class AdaptiveAvgPool3D(_AdaptiveAvgPool):
    """`adaptive_avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> nn.AdaptiveAvgPool3D(3)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 3, 3, 3)
    """

    _function, _rank = adaptive_avg_pool3d, 3


class _FractionalMaxPool(SizedLayer):
    def __init__(
        self,
        output_size: OutputSize,
        kernel_size: Size | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, x: Array, *, key: Array | None = None) -> Pooled:
        return self._apply(x, key=key)


@public
class FractionalMaxPool2D(_FractionalMaxPool):
    """`fractional_max_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    The windows come from the call's `key`, unless the constructor fixed them.

    >>> nn.FractionalMaxPool2D(5)(jnp.ones((2, 3, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5)
    """

    _function, _rank = fractional_max_pool2d, 2


@public
class FractionalMaxPool3D(_FractionalMaxPool):
    """`fractional_max_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    The windows come from the call's `key`, unless the constructor fixed them.

    >>> nn.FractionalMaxPool3D(5)(jnp.ones((2, 3, 8, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5, 5)
    """

    _function, _rank = fractional_max_pool3d, 3


class _FractionalAvgPool(SizedLayer):
    def __init__(
        self,
        output_size: OutputSize,
        kernel_size: Size | None = None,
        random_u: float | None = None,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(x, key=key)


@public
class FractionalAvgPool2D(_FractionalAvgPool):
    """`fractional_avg_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    The windows come from the call's `key`, unless the constructor fixed them.

    >>> nn.FractionalAvgPool2D(5)(jnp.ones((2, 3, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5)
    """

    _function, _rank = fractional_avg_pool2d, 2


@public
class FractionalAvgPool3D(_FractionalAvgPool):
    """`fractional_avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    The windows come from the call's `key`, unless the constructor fixed them.

    >>> nn.FractionalAvgPool3D(5)(jnp.ones((2, 3, 8, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5, 5)
    """

    _function, _rank = fractional_avg_pool3d, 3
