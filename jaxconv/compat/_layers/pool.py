"""Regular pools and unpools, as `torch.nn` spells them."""

from dataclasses import KW_ONLY

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._functional.reduce import Pooled
from jaxconv._keywords import public
from jaxconv._layers.base import WindowLayer, static_fields
from jaxconv.compat._functional.pool import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    lp_pool1d,
    lp_pool2d,
    lp_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_unpool1d,
    max_unpool2d,
    max_unpool3d,
)
from jaxconv.compat._layers.sizes import StridedLayer, per_axis
from jaxconv.compat._spelling import without_valid


@static_fields
class _MaxPool(StridedLayer):
    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    dilation: Size = 1
    return_indices: bool = False
    ceil_mode: bool = False
    _: KW_ONLY
    data_format: str | None = None
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        parse.padding_modes(
            self.padding_mode, self._window(without_valid(self.padding), self.dilation)
        )

    def __call__(self, input: Array, *, key: Array | None = None) -> Pooled:
        pool = (max_pool1d, max_pool2d, max_pool3d)[self._rank - 1]
        return pool(
            input,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            dilation=self.dilation,
            ceil_mode=self.ceil_mode,
            return_indices=self.return_indices,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
class MaxPool1d(_MaxPool):
    """`max_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> compat.nn.MaxPool1d(2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _rank = 1


@public
class MaxPool2d(_MaxPool):
    """`max_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> compat.nn.MaxPool2d(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _rank = 2


@public
class MaxPool3d(_MaxPool):
    """`max_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> compat.nn.MaxPool3d(2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _rank = 3


@static_fields
class _AvgPool(StridedLayer):
    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    ceil_mode: bool = False
    count_include_pad: bool = True
    divisor_override: float | None = None
    _: KW_ONLY
    data_format: str | None = None
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        parse.padding_modes(self.padding_mode, self._window(without_valid(self.padding)))
        if self.divisor_override is not None:
            parse.divisor(self.divisor_override)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        pool = (avg_pool2d, avg_pool3d)[self._rank - 2]
        return pool(
            input,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            ceil_mode=self.ceil_mode,
            count_include_pad=self.count_include_pad,
            divisor_override=self.divisor_override,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
@static_fields
class AvgPool1d(WindowLayer):
    """`avg_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> compat.nn.AvgPool1d(2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _rank = 1

    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    ceil_mode: bool = False
    count_include_pad: bool = True
    _: KW_ONLY
    data_format: str | None = "NCL"
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        window = self._window(without_valid(self.padding))
        padding = per_axis("padding", self.padding, self._rank)
        self._settle(kernel_size=window.kernel, stride=window.stride, padding=padding)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return avg_pool1d(
            input,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            ceil_mode=self.ceil_mode,
            count_include_pad=self.count_include_pad,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
class AvgPool2d(_AvgPool):
    """`avg_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> compat.nn.AvgPool2d(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _rank = 2


@public
class AvgPool3d(_AvgPool):
    """`avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> compat.nn.AvgPool3d(2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _rank = 3


@static_fields
class _LPPool(WindowLayer):
    norm_type: float
    kernel_size: Size
    stride: Size | None = None
    ceil_mode: bool = False
    _: KW_ONLY
    data_format: str | None = None
    lowering: str | None = None

    def _check(self) -> None:
        self._window()
        parse.norm_type(self.norm_type)

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        pool = (lp_pool1d, lp_pool2d, lp_pool3d)[self._rank - 1]
        return pool(
            input,
            norm_type=self.norm_type,
            kernel_size=self.kernel_size,
            stride=self.stride,
            ceil_mode=self.ceil_mode,
            data_format=self._format,
            lowering=self.lowering,
        )


@public
class LPPool1d(_LPPool):
    """`lp_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> compat.nn.LPPool1d(2, 2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _rank = 1


@public
class LPPool2d(_LPPool):
    """`lp_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> compat.nn.LPPool2d(2, 2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _rank = 2


@public
class LPPool3d(_LPPool):
    """`lp_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> compat.nn.LPPool3d(2, 2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _rank = 3


@static_fields
class _MaxUnpool(WindowLayer):
    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    _: KW_ONLY
    data_format: str | None = None

    def _check(self) -> None:
        window = self._window(self.padding)
        padding = per_axis("padding", self.padding, self._rank)
        self._settle(kernel_size=window.kernel, stride=window.stride, padding=padding)

    def __call__(self, input: Array, indices: Array, output_size: Size | None = None) -> jax.Array:
        unpool = (max_unpool1d, max_unpool2d, max_unpool3d)[self._rank - 1]
        return unpool(
            input,
            indices,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            output_size=output_size,
            data_format=self._format,
        )


@public
class MaxUnpool1d(_MaxUnpool):
    """`max_unpool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> values, indices = compat.nn.MaxPool1d(2, return_indices=True)(jnp.ones((2, 3, 8)))
    >>> compat.nn.MaxUnpool1d(2)(values, indices).shape
    (2, 3, 8)
    """

    _rank = 1


@public
class MaxUnpool2d(_MaxUnpool):
    """`max_unpool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> values, indices = compat.nn.MaxPool2d(2, return_indices=True)(jnp.ones((2, 3, 8, 8)))
    >>> compat.nn.MaxUnpool2d(2)(values, indices).shape
    (2, 3, 8, 8)
    """

    _rank = 2


@public
class MaxUnpool3d(_MaxUnpool):
    """`max_unpool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> values, indices = compat.nn.MaxPool3d(2, return_indices=True)(jnp.ones((2, 3, 8, 8, 8)))
    >>> compat.nn.MaxUnpool3d(2)(values, indices).shape
    (2, 3, 8, 8, 8)
    """

    _rank = 3
