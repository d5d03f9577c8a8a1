"""Fractional pools: windows placed at random, for a stride that need not be whole."""

# A mask's second overload has a default only so that the flag may come by position.
# pyright: reportOverlappingOverload=false

from collections.abc import Sequence
from typing import Any, Literal, overload

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

from jaxconv import _arguments as parse
from jaxconv._arguments import Array, OutputSize, Size
from jaxconv._engine.dispatch import compiled, remembered
from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._functional.fractional_windows import (
    known_bounds,
    random_bounds,
    random_regions,
    torch_bounds,
    torch_regions,
    traced_bounds,
    traced_regions,
)
from jaxconv._functional.operands import Dims, array, inexact
from jaxconv._functional.reduce import Pooled, Pooling, check_static, regions
from jaxconv._geometry import Regions
from jaxconv._keywords import public
from jaxconv._ops.op import accumulator


@overload
def fractional_max_pool2d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    return_mask: Literal[False] = ...,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def fractional_max_pool2d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    return_mask: Literal[True] = ...,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def fractional_max_pool2d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    return_mask: bool = False,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> Pooled: ...
@public
def fractional_max_pool2d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    return_mask: bool = False,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> Pooled:
    """Max-pool [N, C, H, W] to [N, C, *output_size], over pseudo-random windows (Graham, 2014).

    >>> x = jnp.arange(9).reshape(1, 1, 9)
    >>> jaxconv.fractional_max_pool2d(x, (1, 4), random_u=0.8).tolist()
    [[[2, 4, 6, 8]]]
    """
    return _fractional_pool(
        x,
        rank=2,
        average=False,
        output_size=output_size,
        kernel_size=kernel_size,
        random_u=random_u,
        return_mask=return_mask,
        key=key,
        pseudo_random=pseudo_random,
        data_format=data_format,
        lowering=lowering,
    )


@overload
def fractional_max_pool3d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    return_mask: Literal[False] = ...,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def fractional_max_pool3d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    return_mask: Literal[True] = ...,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def fractional_max_pool3d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    return_mask: bool = False,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> Pooled: ...
@public
def fractional_max_pool3d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    return_mask: bool = False,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> Pooled:
    """Max-pool [N, C, D, H, W] to [N, C, *output_size]. See `fractional_max_pool2d`.

    >>> jaxconv.fractional_max_pool3d(jnp.ones((2, 3, 7, 7, 7)), 5, key=jax.random.key(0)).shape
    (2, 3, 5, 5, 5)
    """
    return _fractional_pool(
        x,
        rank=3,
        average=False,
        output_size=output_size,
        kernel_size=kernel_size,
        random_u=random_u,
        return_mask=return_mask,
        key=key,
        pseudo_random=pseudo_random,
        data_format=data_format,
        lowering=lowering,
    )


@public
def fractional_avg_pool2d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> jax.Array:
    """Average [N, C, H, W] to [N, C, *output_size], over the windows of `fractional_max_pool2d`.

    >>> x = jnp.arange(9).reshape(1, 1, 9)
    >>> jaxconv.fractional_avg_pool2d(x, (1, 4), random_u=0.8).tolist()
    [[[1.0, 3.5, 5.5, 7.5]]]
    """
    return _fractional_pool(
        x,
        rank=2,
        average=True,
        return_mask=False,
        output_size=output_size,
        kernel_size=kernel_size,
        random_u=random_u,
        key=key,
        pseudo_random=pseudo_random,
        data_format=data_format,
        lowering=lowering,
    )


@public
def fractional_avg_pool3d(
    x: Array,
    output_size: OutputSize,
    kernel_size: Size | None = None,
    random_u: float | Array | None = None,
    *,
    key: Array | None = None,
    pseudo_random: bool = True,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> jax.Array:
    """Average [N, C, D, H, W] to [N, C, *output_size]. See `fractional_avg_pool2d`.

    >>> jaxconv.fractional_avg_pool3d(jnp.ones((2, 3, 7, 7, 7)), 5, random_u=0.5).shape
    (2, 3, 5, 5, 5)
    """
    return _fractional_pool(
        x,
        rank=3,
        average=True,
        return_mask=False,
        output_size=output_size,
        kernel_size=kernel_size,
        random_u=random_u,
        key=key,
        pseudo_random=pseudo_random,
        data_format=data_format,
        lowering=lowering,
    )


def _fractional_pool(
    x: Array,
    *,
    rank: int,
    average: bool,
    output_size: OutputSize,
    kernel_size: Size | None,
    random_u: Any,
    return_mask: bool,
    key: Array | None,
    pseudo_random: bool,
    data_format: str,
    lowering: str | None,
) -> Pooled:
    check_placement(random_u, pseudo_random)
    parse.exactly_one(random_u=random_u, key=key)
    if key is None and not isinstance(random_u, jax.core.Tracer):
        u = parse.random_u(random_u)
        if not isinstance(random_u, jax.Array):
            # The bounds enter as arrays, so that a new float does not mean a new compilation.
            dims = Dims.of(x, rank, data_format)
            axes, bounds = _known_windows(dims, u, output_size=output_size, kernel_size=kernel_size)
            return _pool_known(
                x,
                bounds,
                axes=axes,
                rank=rank,
                data_format=data_format,
                average=average,
                return_mask=return_mask,
                lowering=lowering,
            )
    return _pool_traced(
        x,
        random_u,
        parse.optional_key(key),
        pseudo_random=pseudo_random,
        output_size=output_size,
        kernel_size=kernel_size,
        rank=rank,
        data_format=data_format,
        average=average,
        return_mask=return_mask,
        lowering=lowering,
    )


def check_placement(random_u: Any, pseudo_random: Any) -> None:
    if not parse.flag("pseudo_random", pseudo_random) and random_u is not None:
        expected = "be None with pseudo_random=False, whose windows are drawn from key"
        raise BadValueError("random_u", "a value", expected)


def _geometry(dims: Dims, output_size: Any, kernel_size: Any) -> list[tuple[int, int, Any]]:
    """Each axis's length, output length and kernel."""
    check_static(dims)
    rank, outs = len(dims.lengths), parse.output_sizes(output_size, dims.lengths)
    kernels = (
        [None] * rank if kernel_size is None else parse.sizes("kernel_size", kernel_size, rank)
    )
    limits = tuple(n - (k or 1) + 1 for n, k in zip(dims.lengths, kernels))
    if outs == limits or any(out > limit for out, limit in zip(outs, limits)):
        expected = f"be at most n - kernel_size + 1 = {limits}, and below it on some axis"
        raise BadValueError("output_size", outs, expected)
    return list(zip(dims.lengths, outs, kernels))


@remembered
def _known_windows(
    dims: Dims, u: float, *, output_size: OutputSize, kernel_size: Size | None
) -> tuple[tuple[Regions, ...], np.ndarray]:
    bounds = [known_bounds(*axis, u) for axis in _geometry(dims, output_size, kernel_size)]
    return tuple(map(regions, dims.lengths, bounds)), np.concatenate(bounds)


@compiled
def _pool_known(
    x: Array,
    bounds: Array,
    *,
    axes: Sequence[Sequence[int]],
    rank: int,
    data_format: str,
    average: bool,
    return_mask: bool,
    lowering: str | None,
) -> Pooled:
    windows = [Regions(*axis) for axis in axes]
    tables = jnp.split(bounds, np.cumsum([axis.out for axis in windows[:-1]]))
    pooling = Pooling(Dims.of(x, rank, data_format), windows, lowering, tables)
    return _reduce(pooling, x, average, return_mask)


@compiled
def _pool_traced(
    x: Array,
    random_u: Any,
    key: Any,
    *,
    pseudo_random: bool,
    output_size: OutputSize,
    kernel_size: Size | None,
    rank: int,
    data_format: str,
    average: bool,
    return_mask: bool,
    lowering: str | None,
) -> Pooled:
    dims = Dims.of(x, rank, data_format)
    geometry = _geometry(dims, output_size, kernel_size)
    if not pseudo_random:
        bounds = [random_bounds(*axis, k) for axis, k in zip(geometry, jax.random.split(key, rank))]
        pooling = Pooling(dims, [random_regions(*axis) for axis in geometry], lowering, bounds)
        return _reduce(pooling, x, average, return_mask)
    u = _draw(key, ()) if random_u is None else _checked_samples("random_u", random_u)
    if u.size != 1:
        raise BadValueError("random_u", f"shape {u.shape}", "be one number; use vmap for several")
    bounds = [traced_bounds(*axis, u.reshape(())) for axis in geometry]
    pooling = Pooling(dims, [traced_regions(*axis) for axis in geometry], lowering, bounds)
    return _reduce(pooling, x, average, return_mask)


@compiled
def max_pool_per_plane(
    x: Array,
    _random_samples: Array | None,
    key: Any,
    *,
    rank: int,
    kernel_size: Size,
    output_size: Size | None,
    output_ratio: Any,
    data_format: str,
    return_mask: bool,
    lowering: str | None,
) -> Pooled:
    """PyTorch's fractional max pool, where each sample, channel and axis has its own u."""
    dims = Dims.of(x, rank, data_format)
    check_static(dims)
    parse.exactly_one(_random_samples=_random_samples, key=key)
    parse.exactly_one(output_size=output_size, output_ratio=output_ratio)
    if output_size is None:
        ratios = parse.ratios(output_ratio, rank)
        output_size = [int(n * ratio) for n, ratio in zip(dims.lengths, ratios)]
    outs, kernels = (
        parse.sizes("output_size", output_size, rank),
        parse.sizes("kernel_size", kernel_size, rank),
    )
    # PyTorch's 3-d kernel has the stricter limit.
    limits = tuple(n - k + (rank == 2) for n, k in zip(dims.lengths, kernels))
    if any(out > limit for out, limit in zip(outs, limits)):
        raise BadValueError("output_size", outs, f"be at most {limits}, for kernel {kernels}")

    shape = (dims.batch, dims.channels, rank)
    if _random_samples is None:
        samples = _draw(key, shape)
    else:
        samples = _checked_samples("_random_samples", _random_samples)
    if samples.shape != shape:
        raise BadValueError("_random_samples", f"shape {samples.shape}", f"have shape {shape}")
    samples = samples[..., ::-1] if rank == 2 else samples  # 2-d lists W first.
    geometry = list(zip(dims.lengths, outs, kernels))
    bounds = [torch_bounds(*axis, samples[..., i]) for i, axis in enumerate(geometry)]
    pooling = Pooling(dims, [torch_regions(*axis) for axis in geometry], lowering, bounds)
    return _reduce(pooling, x, False, return_mask)


def _draw(key: Any, shape: tuple[int, ...]) -> jax.Array:
    return jax.random.uniform(key, shape, jnp.float32)


def _checked_samples(name: str, value: Any) -> jax.Array:
    u = jax.lax.stop_gradient(array(name, value))
    if jnp.issubdtype(u.dtype, jnp.complexfloating):
        raise BadTypeError(name, f"dtype {u.dtype}", "be real")
    return u.astype(accumulator(inexact(u.dtype)))


def _reduce(pooling: Pooling, x: Array, average: bool, return_mask: bool) -> Pooled:
    if average:
        return pooling.average(jnp.asarray(x))
    return pooling.maximum(jnp.asarray(x), parse.flag("return_mask", return_mask))
