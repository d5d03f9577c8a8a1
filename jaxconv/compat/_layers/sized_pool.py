"""Adaptive and fractional pools, as `torch.nn` spells them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

import jax
import numpy as np

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, OutputSize, Size
from jaxconv._functional.reduce import Pooled
from jaxconv._keywords import public
from jaxconv._layers.base import Layer, static_fields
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


@static_fields
class _AdaptiveMaxPool(Layer):
    output_size: OutputSize
    return_indices: bool = False
    _: KW_ONLY
    data_format: str | None = None
    lowering: str | None = None

    def _check(self) -> None:
        parse.output_sizes(self.output_size, [1] * self._rank)

    def __call__(self, input: Array, *, key: Array | None = None) -> Pooled:
        pool = (adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d)[self._rank - 1]
        return pool(
            input,
            output_size=self.output_size,
            return_indices=self.return_indices,
            data_format=self._format,
            lowering=self.lowering,
        )


@public
class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """`adaptive_max_pool1d` as a layer: [N, C, L] to [N, C, *output_size].

    >>> compat.nn.AdaptiveMaxPool1d(3)(jnp.ones((2, 3, 8))).shape
    (2, 3, 3)
    """

    _rank = 1


@public
class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """`adaptive_max_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> compat.nn.AdaptiveMaxPool2d(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 3, 3)
    """

    _rank = 2


@public
class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """`adaptive_max_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> compat.nn.AdaptiveMaxPool3d(3)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 3, 3, 3)
    """

    _rank = 3


@static_fields
class _AdaptiveAvgPool(Layer):
    output_size: OutputSize
    _: KW_ONLY
    data_format: str | None = None
    lowering: str | None = None

    def _check(self) -> None:
        parse.output_sizes(self.output_size, [1] * self._rank)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        pool = (adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d)[self._rank - 1]
        return pool(
            input, output_size=self.output_size, data_format=self._format, lowering=self.lowering
        )


@public
class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """`adaptive_avg_pool1d` as a layer: [N, C, L] to [N, C, *output_size].

    >>> compat.nn.AdaptiveAvgPool1d(3)(jnp.ones((2, 3, 8))).shape
    (2, 3, 3)
    """

    _rank = 1


@public
class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """`adaptive_avg_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> compat.nn.AdaptiveAvgPool2d(3)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 3, 3)
    """

    _rank = 2


@public
class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """`adaptive_avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> compat.nn.AdaptiveAvgPool3d(3)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 3, 3, 3)
    """

    _rank = 3


@static_fields
class _FractionalMaxPool(Layer):
    kernel_size: Size
    output_size: Size | None = None
    output_ratio: float | Sequence[float] | None = None
    return_indices: bool = False
    _random_samples: Array | None = None
    _: KW_ONLY
    data_format: str | None = None
    lowering: str | None = None

    def _check(self) -> None:
        parse.exactly_one(output_size=self.output_size, output_ratio=self.output_ratio)
        self._settle(kernel_size=parse.sizes("kernel_size", self.kernel_size, self._rank))
        if self.output_size is None:
            self._settle(output_ratio=tuple(parse.ratios(self.output_ratio, self._rank)))
        else:
            self._settle(output_size=parse.sizes("output_size", self.output_size, self._rank))

    def __call__(self, input: Array, *, key: Array | None = None) -> Pooled:
        # The samples are static, like every argument, so that no optimiser moves them.
        samples = None if self._random_samples is None else np.array(self._random_samples)
        pool = (fractional_max_pool2d, fractional_max_pool3d)[self._rank - 2]
        return pool(
            input,
            kernel_size=self.kernel_size,
            output_size=self.output_size,
            output_ratio=self.output_ratio,
            return_indices=self.return_indices,
            _random_samples=samples,
            key=key if samples is None else None,
            data_format=self._format,
            lowering=self.lowering,
        )


@public
class FractionalMaxPool2d(_FractionalMaxPool):
    """`fractional_max_pool2d` as a layer: [N, C, H, W] to [N, C, *output_size].

    >>> compat.nn.FractionalMaxPool2d(2, 5)(jnp.ones((2, 3, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5)
    """

    _rank = 2


@public
class FractionalMaxPool3d(_FractionalMaxPool):
    """`fractional_max_pool3d` as a layer: [N, C, D, H, W] to [N, C, *output_size].

    >>> compat.nn.FractionalMaxPool3d(2, 5)(jnp.ones((2, 3, 8, 8, 8)), key=jax.random.key(0)).shape
    (2, 3, 5, 5, 5)
    """

    _rank = 3
