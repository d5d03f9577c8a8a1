"""Regular pools and unpools as layers."""

from dataclasses import KW_ONLY, field

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._functional.pool import (
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    lp_pool1d,
    lp_pool2d,
    lp_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from jaxconv._functional.reduce import Pooled
from jaxconv._functional.unpool import max_unpool1d, max_unpool2d, max_unpool3d
from jaxconv._keywords import public
from jaxconv._layers.base import WindowLayer, static_fields


@static_fields
class _MaxPool(WindowLayer):
    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    return_mask: bool = False
    ceil_mode: bool = False
    data_format: str | None = None
    _: KW_ONLY
    dilation: Size = 1
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        parse.padding_modes(self.padding_mode, self._window(self.padding, self.dilation))

    def __call__(self, x: Array, *, key: Array | None = None) -> Pooled:
        pool = (max_pool1d, max_pool2d, max_pool3d)[self._rank - 1]
        return pool(
            x,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            return_mask=self.return_mask,
            ceil_mode=self.ceil_mode,
            data_format=self._format,
            dilation=self.dilation,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
@static_fields
class MaxPool1D(_MaxPool):
    """`max_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> nn.MaxPool1D(2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _rank = 1

    data_format: str | None = field(default="NCL", kw_only=True)


@public
class MaxPool2D(_MaxPool):
    """`max_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> nn.MaxPool2D(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _rank = 2


@public
class MaxPool3D(_MaxPool):
    """`max_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> nn.MaxPool3D(2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _rank = 3


@static_fields
class _AvgPool(WindowLayer):
    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    ceil_mode: bool = False
    exclusive: bool = True
    divisor_override: float | None = None
    data_format: str | None = None
    _: KW_ONLY
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        parse.padding_modes(self.padding_mode, self._window(self.padding))
        if self.divisor_override is not None:
            parse.divisor(self.divisor_override)

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        pool = (avg_pool2d, avg_pool3d)[self._rank - 2]
        return pool(
            x,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            ceil_mode=self.ceil_mode,
            exclusive=self.exclusive,
            divisor_override=self.divisor_override,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
@static_fields
class AvgPool1D(WindowLayer):
    """`avg_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> nn.AvgPool1D(2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _rank = 1

    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    exclusive: bool = True
    ceil_mode: bool = False
    _: KW_ONLY
    data_format: str | None = "NCL"
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        parse.padding_modes(self.padding_mode, self._window(self.padding))

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return avg_pool1d(
            x,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            exclusive=self.exclusive,
            ceil_mode=self.ceil_mode,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
class AvgPool2D(_AvgPool):
    """`avg_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> nn.AvgPool2D(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _rank = 2


@public
class AvgPool3D(_AvgPool):
    """`avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> nn.AvgPool3D(2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _rank = 3


@static_fields
class _LPPool(WindowLayer):
    norm_type: float
    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    ceil_mode: bool = False
    data_format: str | None = None
    _: KW_ONLY
    padding_mode: PaddingMode = "zeros"
    lowering: str | None = None

    def _check(self) -> None:
        parse.padding_modes(self.padding_mode, self._window(self.padding))
        parse.norm_type(self.norm_type)

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        pool = (lp_pool1d, lp_pool2d, lp_pool3d)[self._rank - 1]
        return pool(
            x,
            norm_type=self.norm_type,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            ceil_mode=self.ceil_mode,
            data_format=self._format,
            padding_mode=self.padding_mode,
            lowering=self.lowering,
        )


@public
class LPPool1D(_LPPool):
    """`lp_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> nn.LPPool1D(2, 2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _rank = 1


@public
class LPPool2D(_LPPool):
    """`lp_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> nn.LPPool2D(2, 2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _rank = 2


@public
class LPPool3D(_LPPool):
    """`lp_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> nn.LPPool3D(2, 2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _rank = 3


@static_fields
class _MaxUnPool(WindowLayer):
    kernel_size: Size
    stride: Size | None = None
    padding: Padding = 0
    data_format: str | None = None
    output_size: Size | None = None

    def _check(self) -> None:
        self._window(self.padding)
        if self.output_size is not None:
            parse.spatial_part(self.output_size, self._rank, self._channel_last)

    def __call__(self, x: Array, indices: Array, output_size: Size | None = None) -> jax.Array:
        unpool = (max_unpool1d, max_unpool2d, max_unpool3d)[self._rank - 1]
        return unpool(
            x,
            indices,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            data_format=self._format,
            output_size=self.output_size if output_size is None else output_size,
        )


@public
class MaxUnPool1D(_MaxUnPool):
    """`max_unpool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> values, indices = nn.MaxPool1D(2, return_mask=True)(jnp.ones((2, 3, 8)))
    >>> nn.MaxUnPool1D(2)(values, indices).shape
    (2, 3, 8)
    """

    _rank = 1


@public
class MaxUnPool2D(_MaxUnPool):
    """`max_unpool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> values, indices = nn.MaxPool2D(2, return_mask=True)(jnp.ones((2, 3, 8, 8)))
    >>> nn.MaxUnPool2D(2)(values, indices).shape
    (2, 3, 8, 8)
    """

    _rank = 2


@public
class MaxUnPool3D(_MaxUnPool):
    """`max_unpool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> values, indices = nn.MaxPool3D(2, return_mask=True)(jnp.ones((2, 3, 8, 8, 8)))
    >>> nn.MaxUnPool3D(2)(values, indices).shape
    (2, 3, 8, 8, 8)
    """

    _rank = 3
