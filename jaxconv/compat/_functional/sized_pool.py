"""Adaptive and fractional pools, as `torch.nn.functional` spells them."""

# A mask's second overload has a default only so that the flag may come by position.
# pyright: reportOverlappingOverload=false

from collections.abc import Sequence
from typing import Literal, overload

import jax

from jaxconv._arguments import Array, OutputSize, Size, optional_key
from jaxconv._functional.fractional import max_pool_per_plane
from jaxconv._functional.reduce import Pooled
from jaxconv._keywords import public
from jaxconv.nn import functional as native


@overload
def adaptive_max_pool1d(
    input: Array,
    output_size: OutputSize,
    return_indices: Literal[False] = ...,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def adaptive_max_pool1d(
    input: Array,
    output_size: OutputSize,
    return_indices: Literal[True] = ...,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def adaptive_max_pool1d(
    input: Array,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> Pooled: ...
@public
def adaptive_max_pool1d(
    input: Array,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> Pooled:
    """PyTorch's `adaptive_max_pool1d`: [N, C, L] to [N, C, *output_size].

    See `jaxconv.adaptive_max_pool1d`.

    >>> compat.nn.functional.adaptive_max_pool1d(jnp.ones((2, 3, 8)), 3).shape
    (2, 3, 3)
    """
    return native.adaptive_max_pool1d(
        input,
        output_size=output_size,
        return_mask=return_indices,
        data_format=data_format,
        lowering=lowering,
    )


@overload
def adaptive_max_pool2d(
    input: Array,
    output_size: OutputSize,
    return_indices: Literal[False] = ...,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def adaptive_max_pool2d(
    input: Array,
    output_size: OutputSize,
    return_indices: Literal[True] = ...,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def adaptive_max_pool2d(
    input: Array,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> Pooled: ...
@public
def adaptive_max_pool2d(
    input: Array,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> Pooled:
    """PyTorch's `adaptive_max_pool2d`: [N, C, H, W] to [N, C, *output_size].

    See `jaxconv.adaptive_max_pool2d`.

    >>> compat.nn.functional.adaptive_max_pool2d(jnp.ones((2, 3, 8, 8)), 3).shape
    (2, 3, 3, 3)
    """
    return native.adaptive_max_pool2d(
        input,
        output_size=output_size,
        return_mask=return_indices,
        data_format=data_format,
        lowering=lowering,
    )


@overload
def adaptive_max_pool3d(
    input: Array,
    output_size: OutputSize,
    return_indices: Literal[False] = ...,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def adaptive_max_pool3d(
    input: Array,
    output_size: OutputSize,
    return_indices: Literal[True] = ...,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def adaptive_max_pool3d(
    input: Array,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> Pooled: ...
@public
def adaptive_max_pool3d(
    input: Array,
    output_size: OutputSize,
    return_indices: bool = False,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> Pooled:
    """PyTorch's `adaptive_max_pool3d`: [N, C, D, H, W] to [N, C, *output_size].

    See `jaxconv.adaptive_max_pool3d`.

    >>> compat.nn.functional.adaptive_max_pool3d(jnp.ones((2, 3, 8, 8, 8)), 3).shape
    (2, 3, 3, 3, 3)
    """
    return native.adaptive_max_pool3d(
        input,
        output_size=output_size,
        return_mask=return_indices,
        data_format=data_format,
        lowering=lowering,
    )


@public
def adaptive_avg_pool1d(
    input: Array, output_size: OutputSize, *, data_format: str = "NCL", lowering: str | None = None
) -> jax.Array:
    """PyTorch's `adaptive_avg_pool1d`: [N, C, L] to [N, C, *output_size].

    See `jaxconv.adaptive_avg_pool1d`.

    >>> compat.nn.functional.adaptive_avg_pool1d(jnp.ones((2, 3, 8)), 3).shape
    (2, 3, 3)
    """
    return native.adaptive_avg_pool1d(
        input, output_size=output_size, data_format=data_format, lowering=lowering
    )


@public
def adaptive_avg_pool2d(
    input: Array, output_size: OutputSize, *, data_format: str = "NCHW", lowering: str | None = None
) -> jax.Array:
    """PyTorch's `adaptive_avg_pool2d`: [N, C, H, W] to [N, C, *output_size].

    See `jaxconv.adaptive_avg_pool2d`.

    >>> compat.nn.functional.adaptive_avg_pool2d(jnp.ones((2, 3, 8, 8)), 3).shape
    (2, 3, 3, 3)
    """
    return native.adaptive_avg_pool2d(
        input, output_size=output_size, data_format=data_format, lowering=lowering
    )


@public
def adaptive_avg_pool3d(
    input: Array,
    output_size: OutputSize,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `adaptive_avg_pool3d`: [N, C, D, H, W] to [N, C, *output_size].

    See `jaxconv.adaptive_avg_pool3d`.

    >>> compat.nn.functional.adaptive_avg_pool3d(jnp.ones((2, 3, 8, 8, 8)), 3).shape
    (2, 3, 3, 3, 3)
    """
    return native.adaptive_avg_pool3d(
        input, output_size=output_size, data_format=data_format, lowering=lowering
    )


@overload
def fractional_max_pool2d(
    input: Array,
    kernel_size: Size,
    output_size: Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: Literal[False] = ...,
    _random_samples: Array | None = None,
    *,
    key: Array | None = None,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def fractional_max_pool2d(
    input: Array,
    kernel_size: Size,
    output_size: Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: Literal[True] = ...,
    _random_samples: Array | None = None,
    *,
    key: Array | None = None,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def fractional_max_pool2d(
    input: Array,
    kernel_size: Size,
    output_size: Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Array | None = None,
    *,
    key: Array | None = None,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> Pooled: ...
@public
def fractional_max_pool2d(
    input: Array,
    kernel_size: Size,
    output_size: Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Array | None = None,
    *,
    key: Array | None = None,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> Pooled:
    """PyTorch's `fractional_max_pool2d`: [N, C, H, W] to [N, C, *output_size].

    Give one of `output_size` and `output_ratio`. Each sample, channel and axis has its own windows,
    from `key` or from `_random_samples` in [0, 1), shaped [N, C, 2] and ordered (W, H).

    >>> x, key = jnp.ones((2, 3, 8, 8)), jax.random.key(0)
    >>> compat.nn.functional.fractional_max_pool2d(x, 2, output_ratio=0.7, key=key).shape
    (2, 3, 5, 5)
    """
    return max_pool_per_plane(
        input,
        _random_samples,
        optional_key(key),
        rank=2,
        kernel_size=kernel_size,
        output_size=output_size,
        output_ratio=output_ratio,
        return_mask=return_indices,
        data_format=data_format,
        lowering=lowering,
    )


@overload
def fractional_max_pool3d(
    input: Array,
    kernel_size: Size,
    output_size: Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: Literal[False] = ...,
    _random_samples: Array | None = None,
    *,
    key: Array | None = None,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def fractional_max_pool3d(
    input: Array,
    kernel_size: Size,
    output_size: Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: Literal[True] = ...,
    _random_samples: Array | None = None,
    *,
    key: Array | None = None,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def fractional_max_pool3d(
    input: Array,
    kernel_size: Size,
    output_size: Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Array | None = None,
    *,
    key: Array | None = None,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> Pooled: ...
@public
def fractional_max_pool3d(
    input: Array,
    kernel_size: Size,
    output_size: Size | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Array | None = None,
    *,
    key: Array | None = None,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> Pooled:
    """PyTorch's `fractional_max_pool3d`: [N, C, D, H, W] to [N, C, *output_size].

    Give one of `output_size` and `output_ratio`. Each sample, channel and axis has its own windows,
    from `key` or from `_random_samples` in [0, 1), shaped [N, C, 3] and ordered (D, H, W).

    >>> x, key = jnp.ones((2, 3, 8, 8, 8)), jax.random.key(0)
    >>> compat.nn.functional.fractional_max_pool3d(x, 2, output_ratio=0.7, key=key).shape
    (2, 3, 5, 5, 5)
    """
    return max_pool_per_plane(
        input,
        _random_samples,
        optional_key(key),
        rank=3,
        kernel_size=kernel_size,
        output_size=output_size,
        output_ratio=output_ratio,
        return_mask=return_indices,
        data_format=data_format,
        lowering=lowering,
    )
