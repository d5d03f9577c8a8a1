"""Max, average and power pools over regular windows."""

import math

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, Padding, Size, Window
from jaxconv._engine.dispatch import compiled
from jaxconv._errors import BadValueError
from jaxconv._functional.operands import Layout, inexact
from jaxconv._functional.reduce import Pooled, Pooling, check_real
from jaxconv._geometry import Axis, ceil_div, is_static
from jaxconv._keywords import public
from jaxconv._ops.op import accumulator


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
    lowering: str | None = None,
) -> Pooled:
    """Take the maximum of each window of [N, C, L], giving [N, C, L']. See `max_pool2d`.

    >>> values, mask = jaxconv.max_pool1d(jnp.array([[1, 3, 2, 2]]), 2, return_mask=True)
    >>> values.tolist(), mask.tolist()
    ([[3, 2]], [[1, 2]])
    """
    return _max_pool(**locals(), rank=1)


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
    lowering: str | None = None,
) -> Pooled:
    """Take the maximum of each window of [N, C, H, W], giving [N, C, H', W'].

    The first maximum in row-major order takes the index and the whole gradient. NaN wins, and
    padding never does.

    >>> jaxconv.max_pool2d(jnp.ones((2, 3, 8, 8)), 3, stride=2, padding=1).shape
    (2, 3, 4, 4)
    """
    return _max_pool(**locals(), rank=2)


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
    lowering: str | None = None,
) -> Pooled:
    """Take the maximum of each window of [N, C, D, H, W], giving [N, C, D', H', W'].

    See `max_pool2d`.

    >>> jaxconv.max_pool3d(jnp.ones((2, 3, 4, 8, 8)), (1, 2, 2)).shape
    (2, 3, 4, 4, 4)
    """
    return _max_pool(**locals(), rank=3)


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
    lowering: str | None = None,
) -> jax.Array:
    """Average each window of [N, C, L], giving [N, C, L'].

    The arguments are those of `avg_pool2d`, but `exclusive` comes before `ceil_mode`.

    >>> jaxconv.avg_pool1d(jnp.array([[1, 2, 3]]), 3, stride=1, padding=1).tolist()
    [[1.5, 2.0, 2.5]]
    """
    return _avg_pool(**locals(), divisor_override=None, rank=1)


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
    lowering: str | None = None,
) -> jax.Array:
    """Average each window of [N, C, H, W], giving [N, C, H', W'].

    >>> jaxconv.avg_pool2d(jnp.ones((2, 3, 8, 8)), 2).shape
    (2, 3, 4, 4)
    """
    return _avg_pool(**locals(), rank=2)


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
    lowering: str | None = None,
) -> jax.Array:
    """Average each window of [N, C, D, H, W], giving [N, C, D', H', W']. See `avg_pool2d`.

    >>> jaxconv.avg_pool3d(jnp.ones((2, 3, 4, 8, 8)), 2).shape
    (2, 3, 2, 4, 4)
    """
    return _avg_pool(**locals(), rank=3)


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
    lowering: str | None = None,
) -> jax.Array:
    """Take `sum(x**p) ** (1/p)` of each window of [N, C, L], giving [N, C, L']. See `lp_pool2d`.

    >>> jaxconv.lp_pool1d(jnp.array([[1, 2, 3]]), 1, 2, ceil_mode=True).tolist()
    [[3.0, 3.0]]
    """
    return _lp_pool(**locals(), rank=1)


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
    lowering: str | None = None,
) -> jax.Array:
    """Take `sum(x**p) ** (1/p)` of each window of [N, C, H, W], giving [N, C, H', W'].

    `norm_type` is p. No absolute value is taken, except that inf and -inf give the largest and
    smallest absolute value. The gradient at zeros is 0. The other arguments are those of
    `max_pool2d`.

    >>> jaxconv.lp_pool2d(jnp.ones((2, 3, 8, 8)), 2, 2).shape
    (2, 3, 4, 4)
    """
    return _lp_pool(**locals(), rank=2)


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
    lowering: str | None = None,
) -> jax.Array:
    """Take `sum(x**p) ** (1/p)` of each window of [N, C, D, H, W], giving [N, C, D', H', W'].

    See `lp_pool2d`.

    >>> jaxconv.lp_pool3d(jnp.ones((2, 3, 4, 8, 8)), 2, 2).shape
    (2, 3, 2, 4, 4)
    """
    return _lp_pool(**locals(), rank=3)


@compiled
def _max_pool(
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
    lowering: str | None,
) -> Pooled:
    layout = Layout.of(x, rank, data_format)
    window = parse.pool_window(kernel_size, stride, padding, dilation, rank, layout.channel_last)
    pooling = _pooling(layout, window, ceil_mode, lowering)
    return pooling.maximum(jnp.asarray(x), parse.flag("return_mask", return_mask))


@compiled
def _avg_pool(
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
    lowering: str | None,
) -> jax.Array:
    layout = Layout.of(x, rank, data_format)
    window = parse.pool_window(kernel_size, stride, padding, 1, rank, layout.channel_last)
    pooling, exclusive = (
        _pooling(layout, window, ceil_mode, lowering),
        parse.flag("exclusive", exclusive),
    )
    if divisor_override is not None:
        return pooling.average(jnp.asarray(x), [parse.divisor(divisor_override)])
    counts = []
    for i, (axis, pads) in enumerate(zip(pooling.op.axes, window.pads(layout.lengths))):
        before, after = (0, 0) if exclusive else pads
        if axis.before == before and is_static(axis.overhang, after) and axis.overhang <= after:
            counts.append(axis.kernel)
        else:
            starts = pooling.op.starts(i, ())
            stops = jnp.minimum(starts + axis.kernel, axis.size + after)
            counts.append(stops - jnp.maximum(starts, -before))
    return pooling.average(jnp.asarray(x), counts)


@compiled
def _lp_pool(
    x: Array,
    *,
    norm_type: float,
    rank: int,
    kernel_size: Size,
    stride: Size | None,
    padding: Padding,
    ceil_mode: bool,
    data_format: str,
    lowering: str | None,
) -> jax.Array:
    layout = Layout.of(x, rank, data_format)
    window = parse.pool_window(kernel_size, stride, padding, 1, rank, layout.channel_last)
    pooling, p = _pooling(layout, window, ceil_mode, lowering), parse.norm_type(norm_type)
    check_real(x)
    dtype = inexact(x.dtype)
    x = jnp.asarray(x).astype(accumulator(dtype))
    if math.isinf(p):
        sign = math.copysign(1, p)  # x * sign(x) is abs(x), with gradient 0 at zero.
        return (sign * pooling.maximum(sign * x * jnp.sign(x))).astype(dtype)
    # A whole power is a few multiplications, and is smooth at zero.
    powers = x ** int(p) if p >= 1 and p == int(p) else _flat_at_zero_power(x, p)
    return _flat_at_zero_power(pooling.total(powers), 1 / p).astype(dtype)


def _flat_at_zero_power(x: jax.Array, p: float) -> jax.Array:
    """`x ** p`, with gradient 0 at zero, where it would be inf or NaN."""
    return jnp.where(x == 0, 0 if p > 0 else jnp.inf, jnp.where(x == 0, 1, x) ** p)


def _pooling(layout: Layout, window: Window, ceil_mode: bool, lowering: str | None) -> Pooling:
    axes = window.over(layout.lengths)
    if parse.flag("ceil_mode", ceil_mode):
        axes = tuple(map(_with_partial_window, axes))
    if not all(map(_always_meets_input, axes)):
        expected = f"leave some input in every window of kernel {window.kernel}"
        raise BadValueError("padding", window.padding, expected)
    return Pooling(layout, axes, lowering)


def _with_partial_window(axis: Axis) -> Axis:
    out = axis._replace(after=axis.after + axis.stride - 1).out
    starting_in_time = ceil_div(axis.before + axis.size, axis.stride)
    # Only one window is dropped; any more that start past the input are the padding's fault.
    return axis.with_windows(jax.core.max_dim(jax.core.min_dim(out, starting_in_time), out - 1))


def _always_meets_input(axis: Axis) -> bool:
    if not is_static(axis.size):
        return not is_static(axis.before) or axis.before < axis.span
    in_padding = min(ceil_div(axis.before, axis.stride), axis.out)
    starts = np.arange(in_padding) * axis.stride - axis.before
    reaches = (starts + axis.span > 0) & (starts % axis.dilation < axis.size)
    return bool(reaches.all()) and axis.overhang < axis.span
