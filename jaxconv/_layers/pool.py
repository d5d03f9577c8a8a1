"""Regular pools and unpools as layers."""

import jax

from jaxconv._arguments import Array, Padding, Size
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
from jaxconv._layers.checks import WindowLayer


class _MaxPool(WindowLayer):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str | None = None,
        *,
        dilation: Size = 1,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, x: Array, *, key: Array | None = None) -> Pooled:
        return self._apply(x)


@public
class MaxPool1D(_MaxPool):
    """`max_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> nn.MaxPool1D(2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _function, _rank = max_pool1d, 1

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        *,
        data_format: str = "NCL",
        dilation: Size = 1,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())


@public
class MaxPool2D(_MaxPool):
    """`max_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> nn.MaxPool2D(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _function, _rank = max_pool2d, 2


@public
class MaxPool3D(_MaxPool):
    """`max_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> nn.MaxPool3D(2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _function, _rank = max_pool3d, 3


class _AvgPool(WindowLayer):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str | None = None,
        *,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(x)


@public
class AvgPool1D(_AvgPool):
    """`avg_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> nn.AvgPool1D(2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _function, _rank = avg_pool1d, 1

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        *,
        data_format: str = "NCL",
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())


@public
class AvgPool2D(_AvgPool):
    """`avg_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> nn.AvgPool2D(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _function, _rank = avg_pool2d, 2


@public
class AvgPool3D(_AvgPool):
    """`avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> nn.AvgPool3D(2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _function, _rank = avg_pool3d, 3


class _LPPool(WindowLayer):
    def __init__(
        self,
        norm_type: float,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        data_format: str | None = None,
        *,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, x: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(x)


@public
class LPPool1D(_LPPool):
    """`lp_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> nn.LPPool1D(2, 2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _function, _rank = lp_pool1d, 1


@public
class LPPool2D(_LPPool):
    """`lp_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> nn.LPPool2D(2, 2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _function, _rank = lp_pool2d, 2


@public
class LPPool3D(_LPPool):
    """`lp_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> nn.LPPool3D(2, 2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _function, _rank = lp_pool3d, 3


class _MaxUnPool(WindowLayer):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        data_format: str | None = None,
        output_size: Size | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, x: Array, indices: Array, output_size: Size | None = None) -> jax.Array:
        size = self.output_size if output_size is None else output_size
        return self._apply(x, indices, output_size=size)


@public
class MaxUnPool1D(_MaxUnPool):
    """`max_unpool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> values, indices = nn.MaxPool1D(2, return_mask=True)(jnp.ones((2, 3, 8)))
    >>> nn.MaxUnPool1D(2)(values, indices).shape
    (2, 3, 8)
    """

    _function, _rank = max_unpool1d, 1


@public
class MaxUnPool2D(_MaxUnPool):
    """`max_unpool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> values, indices = nn.MaxPool2D(2, return_mask=True)(jnp.ones((2, 3, 8, 8)))
    >>> nn.MaxUnPool2D(2)(values, indices).shape
    (2, 3, 8, 8)
    """

    _function, _rank = max_unpool2d, 2


@public
class MaxUnPool3D(_MaxUnPool):
    """`max_unpool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> values, indices = nn.MaxPool3D(2, return_mask=True)(jnp.ones((2, 3, 8, 8, 8)))
    >>> nn.MaxUnPool3D(2)(values, indices).shape
    (2, 3, 8, 8, 8)
    """

    _function, _rank = max_unpool3d, 3
