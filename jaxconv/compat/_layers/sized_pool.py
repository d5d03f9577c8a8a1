"""Adaptive and fractional pools, as `torch.nn` spells them."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxconv._arguments import Array, OutputSize, Size
from jaxconv._functional.reduce import Pooled
from jaxconv._keywords import public
from jaxconv._layers.checks import SizedLayer
from jaxconv.compat._functional.sized_pool import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
)


class _AdaptiveMaxPool(SizedLayer):
    def __init__(
        self,
        output_size: OutputSize,
        return_indices: bool = False,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, input: Array, *, key: Array | None = None) -> Pooled:
        return self._apply(input)


@public
class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """`adaptive_max_pool1d` as a layer: [N, C, L] to [N, C, *output_size].

    >>> compat.nn.AdaptiveMaxPool1d(3)(jnp.ones((2, 3, 8))).shape
    (2, 3, 3)
    """

    _function, _rank = adaptive_max_pool1d, 1


@public
class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """`adaptive_max_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> compat.nn.AdaptiveMaxPool2d(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 3, 3)
    """

    _function, _rank = adaptive_max_pool2d, 2


@public
class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """`adaptive_max_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> compat.nn.AdaptiveMaxPool3d(3)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 3, 3, 3)
    """

    _function, _rank = adaptive_max_pool3d, 3


class _AdaptiveAvgPool(SizedLayer):
    def __init__(
        self,
        output_size: OutputSize,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(input)


@public
class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """`adaptive_avg_pool1d` as a layer: [N, C, L] to [N, C, *output_size].

    >>> compat.nn.AdaptiveAvgPool1d(3)(jnp.ones((2, 3, 8))).shape
    (2, 3, 3)
    """

    _function, _rank = adaptive_avg_pool1d, 1


@public
class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """`adaptive_avg_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> compat.nn.AdaptiveAvgPool2d(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 3, 3)
    """

    _function, _rank = adaptive_avg_pool2d, 2


@public
class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """`adaptive_avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> compat.nn.AdaptiveAvgPool3d(3)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 3, 3, 3)
    """

    _function, _rank = adaptive_avg_pool3d, 3


class _FractionalMaxPool(SizedLayer):
    def __init__(
        self,
        kernel_size: Size,
        output_size: Size | None = None,
        output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False,
        _random_samples: Array | None = None,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, input: Array, *, key: Array | None = None) -> Pooled:
        # The samples are static, like every argument, so that no optimiser moves them.
        samples = None if self._random_samples is None else np.array(self._random_samples)
        return self._apply(input, _random_samples=samples, key=key)


@public
class FractionalMaxPool2d(_FractionalMaxPool):
    """`fractional_max_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    The windows come from the call's `key`, unless the constructor fixed them.

    >>> compat.nn.FractionalMaxPool2d(2, 5)(jnp.ones((2, 3, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5)
    """

    _function, _rank = fractional_max_pool2d, 2


@public
class FractionalMaxPool3d(_FractionalMaxPool):
    """`fractional_max_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    The windows come from the call's `key`, unless the constructor fixed them.

    >>> compat.nn.FractionalMaxPool3d(2, 5)(jnp.ones((2, 3, 8, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5, 5)
    """

    _function, _rank = fractional_max_pool3d, 3
