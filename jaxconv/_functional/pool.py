"""Max, average and power pools over regular windows.

compat calls the N-d functions with `as_torch`. A kernel may then pass the padded input only under
`ceil_mode`, and a power pool scales a partial window's sum up to a whole one.
"""

# A mask's second overload has a default only so that the flag may come by position.
# pyright: reportOverlappingOverload=false

import math
from typing import Literal, overload

import jax
import jax.core
import jax.numpy as jnp

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, PaddingMode, Size
from jaxconv._engine.dispatch import compiled
from jaxconv._functional.operands import Dims, inexact
from jaxconv._functional.pool_windows import counts, pooling_over, regular_axes
from jaxconv._functional.reduce import Pooled, check_real
from jaxconv._keywords import public
from jaxconv._ops.op import accumulator


@overload
def max_pool1d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: Literal[False] = ...,
    ceil_mode: bool = False,
    *,
    data_format: str = "NCL",
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def max_pool1d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: Literal[True] = ...,
    ceil_mode: bool = False,
    *,
    data_format: str = "NCL",
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def max_pool1d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    *,
    data_format: str = "NCL",
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled: ...
@public
def max_pool1d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    *,
    data_format: str = "NCL",
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled:
    """Take the maximum of each window of [N, C, L], giving [N, C, L']. See `max_pool2d`.

    >>> values, mask = jaxconv.max_pool1d(jnp.array([[1, 3, 2, 2]]), 2, return_mask=True)
    >>> values.tolist(), mask.tolist()
    ([[3, 2]], [[1, 2]])
    """
    return max_pool(
        x,
        rank=1,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        return_mask=return_mask,
        ceil_mode=ceil_mode,
        data_format=data_format,
        dilation=dilation,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@overload
def max_pool2d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: Literal[False] = ...,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    *,
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def max_pool2d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: Literal[True] = ...,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    *,
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def max_pool2d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    *,
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled: ...
@public
def max_pool2d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    *,
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled:
    """Take the maximum of each window of [N, C, H, W], giving [N, C, H', W'].

    The first maximum in row-major order takes the index and the whole gradient. NaN wins, and
    padding never does.

    >>> jaxconv.max_pool2d(jnp.ones((2, 3, 8, 8)), 3, stride=2, padding=1).shape
    (2, 3, 4, 4)
    """
    return max_pool(
        x,
        rank=2,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        return_mask=return_mask,
        ceil_mode=ceil_mode,
        data_format=data_format,
        dilation=dilation,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@overload
def max_pool3d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: Literal[False] = ...,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    *,
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def max_pool3d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: Literal[True] = ...,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    *,
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def max_pool3d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    *,
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled: ...
@public
def max_pool3d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    *,
    dilation: Size = 1,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled:
    """Take the maximum of each window of [N, C, D, H, W], giving [N, C, D', H', W'].

    See `max_pool2d`.

    >>> jaxconv.max_pool3d(jnp.ones((2, 3, 4, 8, 8)), (1, 2, 2)).shape
    (2, 3, 4, 4, 4)
    """
    return max_pool(
        x,
        rank=3,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        return_mask=return_mask,
        ceil_mode=ceil_mode,
        data_format=data_format,
        dilation=dilation,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def avg_pool1d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Average each window of [N, C, L], giving [N, C, L'].

    Unlike `avg_pool2d`, it takes `exclusive` before `ceil_mode`.

    >>> jaxconv.avg_pool1d(jnp.array([[1, 2, 3]]), 3, stride=1, padding=1).tolist()
    [[1.5, 2.0, 2.5]]
    """
    return avg_pool(
        x,
        divisor_override=None,
        rank=1,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        exclusive=exclusive,
        ceil_mode=ceil_mode,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def avg_pool2d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    *,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Average each window of [N, C, H, W], giving [N, C, H', W'].

    >>> jaxconv.avg_pool2d(jnp.ones((2, 3, 8, 8)), 2).shape
    (2, 3, 4, 4)
    """
    return avg_pool(
        x,
        rank=2,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        ceil_mode=ceil_mode,
        exclusive=exclusive,
        divisor_override=divisor_override,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def avg_pool3d(
    x: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    *,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Average each window of [N, C, D, H, W], giving [N, C, D', H', W']. See `avg_pool2d`.

    >>> jaxconv.avg_pool3d(jnp.ones((2, 3, 4, 8, 8)), 2).shape
    (2, 3, 2, 4, 4)
    """
    return avg_pool(
        x,
        rank=3,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        ceil_mode=ceil_mode,
        exclusive=exclusive,
        divisor_override=divisor_override,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def lp_pool1d(
    x: Array,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    *,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Take `sum(x**p) ** (1/p)` of each window of [N, C, L], giving [N, C, L']. See `lp_pool2d`.

    >>> jaxconv.lp_pool1d(jnp.array([[1, 2, 3]]), 1, 2, ceil_mode=True).tolist()
    [[3.0, 3.0]]
    """
    return lp_pool(
        x,
        rank=1,
        norm_type=norm_type,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        ceil_mode=ceil_mode,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def lp_pool2d(
    x: Array,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    *,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Take `sum(x**p) ** (1/p)` of each window of [N, C, H, W], giving [N, C, H', W'].

    The gradient at a window of zeros is 0, unless p is 1.

    >>> jaxconv.lp_pool2d(jnp.ones((2, 3, 8, 8)), 2, 2).shape
    (2, 3, 4, 4)
    """
    return lp_pool(
        x,
        rank=2,
        norm_type=norm_type,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        ceil_mode=ceil_mode,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def lp_pool3d(
    x: Array,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    *,
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """Take `sum(x**p) ** (1/p)` of each window of [N, C, D, H, W], giving [N, C, D', H', W'].

    See `lp_pool2d`.

    >>> jaxconv.lp_pool3d(jnp.ones((2, 3, 4, 8, 8)), 2, 2).shape
    (2, 3, 2, 4, 4)
    """
    return lp_pool(
        x,
        rank=3,
        norm_type=norm_type,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        ceil_mode=ceil_mode,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@compiled
def max_pool(
    x: Array,
    *,
    dilation: Size,
    return_mask: bool,
    rank: int,
    kernel_size: Size,
    stride: Size | None,
    padding: Padding,
    ceil_mode: bool,
    data_format: str,
    padding_mode: PaddingMode,
    lowering: str | None,
    as_torch: bool = False,
) -> Pooled:
    dims = Dims.of(x, rank, data_format)
    window = parse.pool_window(kernel_size, stride, padding, dilation, rank, dims.channel_last)
    axes, edges = regular_axes(dims, window, padding_mode, ceil_mode, as_torch)
    pooling = pooling_over(dims, axes, edges, lowering)
    return pooling.maximum(jnp.asarray(x), parse.flag("return_mask", return_mask))


@compiled
def avg_pool(
    x: Array,
    *,
    exclusive: bool,
    divisor_override: float | None,
    rank: int,
    kernel_size: Size,
    stride: Size | None,
    padding: Padding,
    ceil_mode: bool,
    data_format: str,
    padding_mode: PaddingMode,
    lowering: str | None,
    as_torch: bool = False,
) -> jax.Array:
    dims = Dims.of(x, rank, data_format)
    window = parse.pool_window(kernel_size, stride, padding, 1, rank, dims.channel_last)
    axes, edges = regular_axes(dims, window, padding_mode, ceil_mode, as_torch)
    pooling, exclusive = (
        pooling_over(dims, axes, edges, lowering),
        parse.flag("exclusive", exclusive),
    )
    if divisor_override is not None:
        return pooling.average(jnp.asarray(x), [float(parse.divisor(divisor_override))])
    counted = [edge[1:] for edge in edges] if exclusive else window.pads(dims.lengths)
    return pooling.average(jnp.asarray(x), counts(pooling, axes, counted))


@compiled
def lp_pool(
    x: Array,
    *,
    norm_type: float,
    rank: int,
    kernel_size: Size,
    stride: Size | None,
    padding: Padding,
    ceil_mode: bool,
    data_format: str,
    padding_mode: PaddingMode,
    lowering: str | None,
    as_torch: bool = False,
) -> jax.Array:
    dims = Dims.of(x, rank, data_format)
    window = parse.pool_window(kernel_size, stride, padding, 1, rank, dims.channel_last)
    axes, edges = regular_axes(dims, window, padding_mode, ceil_mode, as_torch)
    pooling, p = pooling_over(dims, axes, edges, lowering), parse.norm_type(norm_type)
    check_real(x)
    dtype = inexact(x.dtype)
    x = jnp.asarray(x).astype(accumulator(dtype))
    if math.isinf(p):
        sign = math.copysign(1, p)  # x * sign(x) is abs(x), with gradient 0 at zero.
        return (sign * pooling.maximum(sign * x * jnp.sign(x))).astype(dtype)
    shares = [1]  # Of a whole window, along each axis.
    if as_torch:
        widths = counts(pooling, axes, [edge[1:] for edge in edges])
        shares = [jnp.asarray(n).astype(x.dtype) / k for n, k in zip(widths, window.kernel)]
    return _power(pooling.average(_power(x, p), shares), 1 / p).astype(dtype)


def _power(x: jax.Array, p: float) -> jax.Array:
    """`x ** p`, with gradient 0 at zero where it would be inf or NaN."""
    if 1 <= p < 2**31 and p == int(p):  # A few multiplications, and smooth at zero.
        return x ** int(p)
    return jnp.where(x == 0, 0 if p > 0 else jnp.inf, jnp.where(x == 0, 1, x) ** float(p))
