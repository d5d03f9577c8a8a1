"""Pools to a given output size."""

# A mask's second overload has a default only so that the flag may come by position.
# pyright: reportOverlappingOverload=false

from typing import Literal, overload

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, OutputSize
from jaxconv._engine.dispatch import compiled
from jaxconv._functional.compact import SLACK
from jaxconv._functional.operands import Dims
from jaxconv._functional.reduce import Pooled, Pooling, check_static, regions
from jaxconv._geometry import Axis, ceil_div
from jaxconv._keywords import public


@overload
def adaptive_max_pool1d(
    x: Array,
    output_size: OutputSize,
    return_mask: Literal[False] = ...,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def adaptive_max_pool1d(
    x: Array,
    output_size: OutputSize,
    return_mask: Literal[True] = ...,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def adaptive_max_pool1d(
    x: Array,
    output_size: OutputSize,
    return_mask: bool = False,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> Pooled: ...
@public
def adaptive_max_pool1d(
    x: Array,
    output_size: OutputSize,
    return_mask: bool = False,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> Pooled:
    """Max-pool [N, C, L] to [N, C, output_size], over the windows of `adaptive_avg_pool2d`.

    >>> jaxconv.adaptive_max_pool1d(jnp.array([[1, 2, 6]]), 2).tolist()
    [[2, 6]]
    """
    return _adaptive_max_pool(
        x,
        rank=1,
        output_size=output_size,
        return_mask=return_mask,
        data_format=data_format,
        lowering=lowering,
    )


@overload
def adaptive_max_pool2d(
    x: Array,
    output_size: OutputSize,
    return_mask: Literal[False] = ...,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def adaptive_max_pool2d(
    x: Array,
    output_size: OutputSize,
    return_mask: Literal[True] = ...,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def adaptive_max_pool2d(
    x: Array,
    output_size: OutputSize,
    return_mask: bool = False,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> Pooled: ...
@public
def adaptive_max_pool2d(
    x: Array,
    output_size: OutputSize,
    return_mask: bool = False,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> Pooled:
    """Max-pool [N, C, H, W] to [N, C, *output_size], over the windows of `adaptive_avg_pool2d`.

    Ties, NaN and `return_mask` are as in `max_pool2d`.

    >>> jaxconv.adaptive_max_pool2d(jnp.ones((2, 3, 8, 8)), (3, None)).shape
    (2, 3, 3, 8)
    """
    return _adaptive_max_pool(
        x,
        rank=2,
        output_size=output_size,
        return_mask=return_mask,
        data_format=data_format,
        lowering=lowering,
    )


@overload
def adaptive_max_pool3d(
    x: Array,
    output_size: OutputSize,
    return_mask: Literal[False] = ...,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def adaptive_max_pool3d(
    x: Array,
    output_size: OutputSize,
    return_mask: Literal[True] = ...,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def adaptive_max_pool3d(
    x: Array,
    output_size: OutputSize,
    return_mask: bool = False,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> Pooled: ...
@public
def adaptive_max_pool3d(
    x: Array,
    output_size: OutputSize,
    return_mask: bool = False,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> Pooled:
    """Max-pool [N, C, D, H, W] to [N, C, *output_size]. See `adaptive_max_pool2d`.

    >>> jaxconv.adaptive_max_pool3d(jnp.ones((2, 3, 4, 8, 8)), 3).shape
    (2, 3, 3, 3, 3)
    """
    return _adaptive_max_pool(
        x,
        rank=3,
        output_size=output_size,
        return_mask=return_mask,
        data_format=data_format,
        lowering=lowering,
    )


@public
def adaptive_avg_pool1d(
    x: Array, output_size: OutputSize, *, data_format: str = "NCL", lowering: str | None = None
) -> jax.Array:
    """Average [N, C, L] to [N, C, output_size]. See `adaptive_avg_pool2d`.

    >>> jaxconv.adaptive_avg_pool1d(jnp.array([[1, 2, 6]]), 2).tolist()
    [[1.5, 4.0]]
    """
    return adaptive_avg_pool(
        x, rank=1, output_size=output_size, data_format=data_format, lowering=lowering
    )


@public
def adaptive_avg_pool2d(
    x: Array, output_size: OutputSize, data_format: str = "NCHW", *, lowering: str | None = None
) -> jax.Array:
    """Average [N, C, H, W] to [N, C, *output_size].

    Window i of o, on an axis of n cells, is [floor(i*n/o), ceil((i+1)*n/o)). The output may be
    larger than the input, and a `None` in `output_size` keeps that axis.

    >>> jaxconv.adaptive_avg_pool2d(jnp.ones((2, 3, 8, 8)), 1).shape
    (2, 3, 1, 1)
    """
    return adaptive_avg_pool(
        x, rank=2, output_size=output_size, data_format=data_format, lowering=lowering
    )


@public
def adaptive_avg_pool3d(
    x: Array, output_size: OutputSize, data_format: str = "NCDHW", *, lowering: str | None = None
) -> jax.Array:
    """Average [N, C, D, H, W] to [N, C, *output_size]. See `adaptive_avg_pool2d`.

    >>> jaxconv.adaptive_avg_pool3d(jnp.ones((2, 3, 4, 8, 8)), (None, 3, 3)).shape
    (2, 3, 4, 3, 3)
    """
    return adaptive_avg_pool(
        x, rank=3, output_size=output_size, data_format=data_format, lowering=lowering
    )


@compiled
def _adaptive_max_pool(
    x: Array,
    *,
    return_mask: bool,
    rank: int,
    output_size: OutputSize,
    data_format: str,
    lowering: str | None,
) -> Pooled:
    pooling = _pooling(Dims.of(x, rank, data_format), output_size, lowering)
    return pooling.maximum(jnp.asarray(x), parse.flag("return_mask", return_mask))


@compiled
def adaptive_avg_pool(
    x: Array, *, rank: int, output_size: OutputSize, data_format: str, lowering: str | None
) -> jax.Array:
    pooling = _pooling(Dims.of(x, rank, data_format), output_size, lowering)
    return pooling.average(jnp.asarray(x), pooling.op.kernel if pooling.op.regular else None)


def _pooling(dims: Dims, output_size: OutputSize, lowering: str | None) -> Pooling:
    outs = parse.output_sizes(output_size, dims.lengths)
    dims.check_result(dims.channels, outs, {"output_size": outs})
    pairs = list(zip(dims.lengths, outs))
    if all(n % out == 0 for n, out in pairs):
        axes = [Axis(n, n // out, stride=1 if out == 1 else n // out) for n, out in pairs]
        return Pooling(dims, axes, lowering)
    check_static(dims)
    bounds = []
    for n, out in pairs:
        scaled = np.arange(out + 1, dtype=np.int64) * n
        bounds.append(np.stack([scaled[:-1] // out, ceil_div(scaled[1:], out)], -1))
    if any(out > 2 * n + SLACK for n, out in pairs):  # Fewer than 2n of the windows differ.
        return Pooling.of_distinct(dims, dims.lengths, bounds, lowering)
    return Pooling(dims, list(map(regions, dims.lengths, bounds)), lowering, bounds)
