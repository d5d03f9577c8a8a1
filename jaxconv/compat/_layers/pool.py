"""Regular pools and unpools, as `torch.nn` spells them."""

import jax

from jaxconv._arguments import Array, Padding, Size
from jaxconv._functional.reduce import Pooled
from jaxconv._keywords import public
from jaxconv._layers.checks import WindowLayer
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


class _MaxPool(WindowLayer):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        dilation: Size = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, input: Array, *, key: Array | None = None) -> Pooled:
        return self._apply(input)


@public
class MaxPool1d(_MaxPool):
    """`max_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> compat.nn.MaxPool1d(2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _function, _rank = max_pool1d, 1


@public
class MaxPool2d(_MaxPool):
    """`max_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> compat.nn.MaxPool2d(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _function, _rank = max_pool2d, 2


@public
class MaxPool3d(_MaxPool):
    """`max_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> compat.nn.MaxPool3d(2)(jnp.ones((2, 3, 8, 8, 8))).shape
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
        count_include_pad: bool = True,
        divisor_override: float | None = None,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(input)


@public
class AvgPool1d(_AvgPool):
    """`avg_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> compat.nn.AvgPool1d(2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _function, _rank = avg_pool1d, 1

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        data_format: str = "NCL",
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())


@public
class AvgPool2d(_AvgPool):
    """`avg_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> compat.nn.AvgPool2d(2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _function, _rank = avg_pool2d, 2


@public
class AvgPool3d(_AvgPool):
    """`avg_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> compat.nn.AvgPool3d(2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _function, _rank = avg_pool3d, 3


class _LPPool(WindowLayer):
    def __init__(
        self,
        norm_type: float,
        kernel_size: Size,
        stride: Size | None = None,
        ceil_mode: bool = False,
        *,
        data_format: str | None = None,
        lowering: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, input: Array, *, key: Array | None = None) -> jax.Array:
        return self._apply(input)


@public
class LPPool1d(_LPPool):
    """`lp_pool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> compat.nn.LPPool1d(2, 2)(jnp.ones((2, 3, 8))).shape
    (2, 3, 4)
    """

    _function, _rank = lp_pool1d, 1


@public
class LPPool2d(_LPPool):
    """`lp_pool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> compat.nn.LPPool2d(2, 2)(jnp.ones((2, 3, 8, 8))).shape
    (2, 3, 4, 4)
    """

    _function, _rank = lp_pool2d, 2


@public
class LPPool3d(_LPPool):
    """`lp_pool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> compat.nn.LPPool3d(2, 2)(jnp.ones((2, 3, 8, 8, 8))).shape
    (2, 3, 4, 4, 4)
    """

    _function, _rank = lp_pool3d, 3


class _MaxUnpool(WindowLayer):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        *,
        data_format: str | None = None,
    ) -> None:
        self._configure_pool(locals())

    def __call__(self, input: Array, indices: Array, output_size: Size | None = None) -> jax.Array:
        return self._apply(input, indices, output_size=output_size)


@public
class MaxUnpool1d(_MaxUnpool):
    """`max_unpool1d` as a layer: [N, C, L] to [N, C, L'].

    >>> values, indices = compat.nn.MaxPool1d(2, return_indices=True)(jnp.ones((2, 3, 8)))
    >>> compat.nn.MaxUnpool1d(2)(values, indices).shape
    (2, 3, 8)
    """

    _function, _rank = max_unpool1d, 1


@public
class MaxUnpool2d(_MaxUnpool):
    """`max_unpool2d` as a layer: [N, C, H, W] to [N, C, H', W'].

    >>> values, indices = compat.nn.MaxPool2d(2, return_indices=True)(jnp.ones((2, 3, 8, 8)))
    >>> compat.nn.MaxUnpool2d(2)(values, indices).shape
    (2, 3, 8, 8)
    """

    _function, _rank = max_unpool2d, 2


@public
class MaxUnpool3d(_MaxUnpool):
    """`max_unpool3d` as a layer: [N, C, D, H, W] to [N, C, D', H', W'].

    >>> values, indices = compat.nn.MaxPool3d(2, return_indices=True)(jnp.ones((2, 3, 8, 8, 8)))
    >>> compat.nn.MaxUnpool3d(2)(values, indices).shape
    (2, 3, 8, 8, 8)
    """

    _function, _rank = max_unpool3d, 3
