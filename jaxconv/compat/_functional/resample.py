"""Resizing, pixel shuffles and padding, as `torch.nn.functional` spells them."""

import jax

from jaxconv._arguments import Array, Size
from jaxconv._errors import BadValueError
from jaxconv._functional.interpolate import Scale, resize
from jaxconv._functional.pad import as_fill, padded
from jaxconv._keywords import public
from jaxconv.nn import functional as native


@public
def interpolate(
    input: Array,
    size: Size | None = None,
    scale_factor: Scale | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    data_format: str | None = None,
    lowering: str | None = None,
) -> jax.Array:
    """PyTorch's `interpolate`: resize the spatial axes of [N, C, ...].

    See `jaxconv.interpolate`.

    >>> compat.nn.functional.interpolate(jnp.ones((2, 3, 8, 8)), scale_factor=2).shape
    (2, 3, 16, 16)
    """
    return resize(
        input,
        as_torch=True,
        align_mode=0,
        size=size,
        scale_factor=scale_factor,
        mode=mode,
        align_corners=align_corners,
        recompute_scale_factor=recompute_scale_factor,
        antialias=antialias,
        data_format=data_format,
        lowering=lowering,
    )


@public
def pixel_shuffle(input: Array, upscale_factor: int, *, data_format: str = "NCHW") -> jax.Array:
    """PyTorch's `pixel_shuffle`: [N, C*r*r, H, W] to [N, C, H*r, W*r].

    >>> compat.nn.functional.pixel_shuffle(jnp.ones((2, 12, 8, 8)), 2).shape
    (2, 3, 16, 16)
    """
    return native.pixel_shuffle(input, upscale_factor, data_format)


@public
def pixel_unshuffle(input: Array, downscale_factor: int, *, data_format: str = "NCHW") -> jax.Array:
    """PyTorch's `pixel_unshuffle`: [N, C, H*r, W*r] to [N, C*r*r, H, W].

    >>> compat.nn.functional.pixel_unshuffle(jnp.ones((2, 3, 8, 8)), 2).shape
    (2, 12, 4, 4)
    """
    return native.pixel_unshuffle(input, downscale_factor, data_format)


@public
def pad(
    input: Array,
    pad: Size,
    mode: str = "constant",
    value: float | Array | None = None,
    *,
    data_format: str | None = None,
) -> jax.Array:
    """PyTorch's `pad`: pad or crop the ends of the last axes.

    Args:
        pad: Amounts before and after the last axis, then the one before it, and so on. A negative
            one crops. With a channel-last `data_format` they mean what they would channel-first.

    >>> compat.nn.functional.pad(jnp.ones((2, 3, 8, 8)), (1, 1, 0, 4)).shape
    (2, 3, 12, 10)
    """
    if isinstance(value, int | float) and value and str(mode).lower() != "constant":
        raise BadValueError("value", value, f"be None with mode={mode!r}")
    return padded(
        input,
        as_fill(input, 0 if value is None else value),
        as_torch=True,
        pad_from_left_axis=False,
        pad=pad,
        mode=mode,
        data_format=data_format,
    )
