"""Regular pools and unpools, as `torch.nn.functional` spells them."""

# A mask's second overload has a default only so that the flag may come by position.
# pyright: reportOverlappingOverload=false

from typing import Literal, overload

import jax

from jaxconv._arguments import Array, Padding, PaddingMode, Size, flag
from jaxconv._functional.pool import avg_pool, lp_pool, max_pool
from jaxconv._functional.reduce import Pooled
from jaxconv._keywords import public
from jaxconv.compat._spelling import without_valid
from jaxconv.nn import functional as native


@overload
def max_pool1d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = ...,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def max_pool1d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True] = ...,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def max_pool1d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled: ...
@public
def max_pool1d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled:
    """PyTorch's `max_pool1d`: [N, C, L] to [N, C, L'].

    See `jaxconv.max_pool1d`.

    >>> compat.nn.functional.max_pool1d(jnp.ones((2, 3, 8)), 2).shape
    (2, 3, 4)
    """
    return max_pool(
        input,
        rank=1,
        as_torch=True,
        kernel_size=kernel_size,
        stride=stride,
        padding=without_valid(padding),
        dilation=dilation,
        ceil_mode=ceil_mode,
        return_mask=return_indices,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@overload
def max_pool2d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = ...,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def max_pool2d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True] = ...,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def max_pool2d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled: ...
@public
def max_pool2d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled:
    """PyTorch's `max_pool2d`: [N, C, H, W] to [N, C, H', W'].

    See `jaxconv.max_pool2d`.

    >>> compat.nn.functional.max_pool2d(jnp.ones((2, 3, 8, 8)), 2).shape
    (2, 3, 4, 4)
    """
    return max_pool(
        input,
        rank=2,
        as_torch=True,
        kernel_size=kernel_size,
        stride=stride,
        padding=without_valid(padding),
        dilation=dilation,
        ceil_mode=ceil_mode,
        return_mask=return_indices,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@overload
def max_pool3d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = ...,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array: ...
@overload
def max_pool3d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True] = ...,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> tuple[jax.Array, jax.Array]: ...
@overload
def max_pool3d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled: ...
@public
def max_pool3d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> Pooled:
    """PyTorch's `max_pool3d`: [N, C, D, H, W] to [N, C, D', H', W'].

    See `jaxconv.max_pool3d`.

    >>> compat.nn.functional.max_pool3d(jnp.ones((2, 3, 8, 8, 8)), 2).shape
    (2, 3, 4, 4, 4)
    """
    return max_pool(
        input,
        rank=3,
        as_torch=True,
        kernel_size=kernel_size,
        stride=stride,
        padding=without_valid(padding),
        dilation=dilation,
        ceil_mode=ceil_mode,
        return_mask=return_indices,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def avg_pool1d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    data_format: str = "NCL",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `avg_pool1d`: [N, C, L] to [N, C, L'].

    See `jaxconv.avg_pool1d`. Here padding counts by default.

    >>> compat.nn.functional.avg_pool1d(jnp.ones((2, 3, 8)), 2).shape
    (2, 3, 4)
    """
    return avg_pool(
        input,
        rank=1,
        as_torch=True,
        divisor_override=None,
        kernel_size=kernel_size,
        stride=stride,
        padding=without_valid(padding),
        ceil_mode=ceil_mode,
        exclusive=not flag("count_include_pad", count_include_pad),
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def avg_pool2d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: float | None = None,
    *,
    data_format: str = "NCHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `avg_pool2d`: [N, C, H, W] to [N, C, H', W'].

    See `jaxconv.avg_pool2d`. Here padding counts by default.

    >>> compat.nn.functional.avg_pool2d(jnp.ones((2, 3, 8, 8)), 2).shape
    (2, 3, 4, 4)
    """
    return avg_pool(
        input,
        rank=2,
        as_torch=True,
        kernel_size=kernel_size,
        stride=stride,
        padding=without_valid(padding),
        ceil_mode=ceil_mode,
        exclusive=not flag("count_include_pad", count_include_pad),
        divisor_override=divisor_override,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def avg_pool3d(
    input: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: float | None = None,
    *,
    data_format: str = "NCDHW",
    padding_mode: PaddingMode = "zeros",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `avg_pool3d`: [N, C, D, H, W] to [N, C, D', H', W'].

    See `jaxconv.avg_pool3d`. Here padding counts by default.

    >>> compat.nn.functional.avg_pool3d(jnp.ones((2, 3, 8, 8, 8)), 2).shape
    (2, 3, 4, 4, 4)
    """
    return avg_pool(
        input,
        rank=3,
        as_torch=True,
        kernel_size=kernel_size,
        stride=stride,
        padding=without_valid(padding),
        ceil_mode=ceil_mode,
        exclusive=not flag("count_include_pad", count_include_pad),
        divisor_override=divisor_override,
        data_format=data_format,
        padding_mode=padding_mode,
        lowering=lowering,
    )


@public
def lp_pool1d(
    input: Array,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    ceil_mode: bool = False,
    *,
    data_format: str = "NCL",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `lp_pool1d`: [N, C, L] to [N, C, L'].

    See `jaxconv.lp_pool1d`. Here the sum of a partial window is scaled up to a whole one.

    >>> compat.nn.functional.lp_pool1d(jnp.ones((2, 3, 8)), 2, 2).shape
    (2, 3, 4)
    """
    return lp_pool(
        input,
        rank=1,
        as_torch=True,
        padding=0,
        norm_type=norm_type,
        kernel_size=kernel_size,
        stride=stride,
        ceil_mode=ceil_mode,
        data_format=data_format,
        padding_mode="zeros",
        lowering=lowering,
    )


@public
def lp_pool2d(
    input: Array,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    ceil_mode: bool = False,
    *,
    data_format: str = "NCHW",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `lp_pool2d`: [N, C, H, W] to [N, C, H', W'].

    See `jaxconv.lp_pool2d`. Here the sum of a partial window is scaled up to a whole one.

    >>> compat.nn.functional.lp_pool2d(jnp.ones((2, 3, 8, 8)), 2, 2).shape
    (2, 3, 4, 4)
    """
    return lp_pool(
        input,
        rank=2,
        as_torch=True,
        padding=0,
        norm_type=norm_type,
        kernel_size=kernel_size,
        stride=stride,
        ceil_mode=ceil_mode,
        data_format=data_format,
        padding_mode="zeros",
        lowering=lowering,
    )


@public
def lp_pool3d(
    input: Array,
    norm_type: float,
    kernel_size: Size,
    stride: Size | None = None,
    ceil_mode: bool = False,
    *,
    data_format: str = "NCDHW",
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `lp_pool3d`: [N, C, D, H, W] to [N, C, D', H', W'].

    See `jaxconv.lp_pool3d`. Here the sum of a partial window is scaled up to a whole one.

    >>> compat.nn.functional.lp_pool3d(jnp.ones((2, 3, 8, 8, 8)), 2, 2).shape
    (2, 3, 4, 4, 4)
    """
    return lp_pool(
        input,
        rank=3,
        as_torch=True,
        padding=0,
        norm_type=norm_type,
        kernel_size=kernel_size,
        stride=stride,
        ceil_mode=ceil_mode,
        data_format=data_format,
        padding_mode="zeros",
        lowering=lowering,
    )


@public
def max_unpool1d(
    input: Array,
    indices: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    output_size: Size | None = None,
    *,
    data_format: str = "NCL",
) -> jax.Array:
    """PyTorch's `max_unpool1d`: [N, C, L] to [N, C, L'].

    See `jaxconv.max_unpool1d`.

    >>> x = jnp.ones((2, 3, 8))
    >>> values, indices = compat.nn.functional.max_pool1d(x, 2, return_indices=True)
    >>> compat.nn.functional.max_unpool1d(values, indices, 2).shape
    (2, 3, 8)
    """
    return native.max_unpool1d(
        input,
        indices,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        output_size=output_size,
        data_format=data_format,
    )


@public
def max_unpool2d(
    input: Array,
    indices: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    output_size: Size | None = None,
    *,
    data_format: str = "NCHW",
) -> jax.Array:
    """PyTorch's `max_unpool2d`: [N, C, H, W] to [N, C, H', W'].

    See `jaxconv.max_unpool2d`.

    >>> x = jnp.ones((2, 3, 8, 8))
    >>> values, indices = compat.nn.functional.max_pool2d(x, 2, return_indices=True)
    >>> compat.nn.functional.max_unpool2d(values, indices, 2).shape
    (2, 3, 8, 8)
    """
    return native.max_unpool2d(
        input,
        indices,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        output_size=output_size,
        data_format=data_format,
    )


@public
def max_unpool3d(
    input: Array,
    indices: Array,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Padding = 0,
    output_size: Size | None = None,
    *,
    data_format: str = "NCDHW",
) -> jax.Array:
    """PyTorch's `max_unpool3d`: [N, C, D, H, W] to [N, C, D', H', W'].

    See `jaxconv.max_unpool3d`.

    >>> x = jnp.ones((2, 3, 8, 8, 8))
    >>> values, indices = compat.nn.functional.max_pool3d(x, 2, return_indices=True)
    >>> compat.nn.functional.max_unpool3d(values, indices, 2).shape
    (2, 3, 8, 8, 8)
    """
    return native.max_unpool3d(
        input,
        indices,
        kernel_size=kernel_size,
        stride=stride,
        padding=padding,
        output_size=output_size,
        data_format=data_format,
    )
