"""Each op as someone would write it with lax, with gradients from JAX's autodiff."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxconv._functional.fractional_windows import known_bounds


def function(case):
    families = {"transpose": _conv_transpose, "conv": _conv, "unfold": _unfold, "fold": _fold}
    families |= {"adaptive": _adaptive, "fractional": _fractional_max, "pool": _pool}
    families |= {"interpolate": _resize, "shuffle": _shuffle, "pad": _pad}
    op = next(op for name, op in families.items() if name in case.op)
    return functools.partial(op, case, **case.args)


def _numbers(case):
    spatial = "DHW"[-case.rank :]
    data = f"N{spatial}C" if case.channel_last else f"NC{spatial}"
    return data, f"OI{spatial}", data


def _spatial_axes(case):
    return range(1, case.rank + 1) if case.channel_last else range(2, case.rank + 2)


def _conv(case, x, w, stride=1, padding=0, dilation=1, groups=1):
    r = case.rank
    pads = [(padding, padding)] * r
    return lax.conv_general_dilated(
        x, w, [stride] * r, pads, None, [dilation] * r, _numbers(case), groups
    )


def _conv_transpose(case, x, w, stride=1, padding=0, output_padding=0, groups=1):
    r, kernel = case.rank, w.shape[2:]
    w = w.reshape(groups, -1, *w.shape[1:]).swapaxes(1, 2)
    w = jnp.flip(w.reshape(-1, *w.shape[2:]), range(2, r + 2))
    pads = [(k - 1 - padding, k - 1 - padding + output_padding) for k in kernel]
    return lax.conv_general_dilated(x, w, [1] * r, pads, [stride] * r, None, _numbers(case), groups)


def _unfold(case, x, kernel_sizes, strides, paddings=0, dilations=1):
    r = case.rank
    window = [kernel_sizes] * r, [strides] * r, [(paddings, paddings)] * r, None, [dilations] * r
    first = _spatial_axes(case)[0]
    return lax.collapse(
        lax.conv_general_dilated_patches(x, *window, _numbers(case)), first, first + r
    )


def _fold(case, x, output_sizes, **window):
    channels = case.input[1] // window["kernel_sizes"] ** 2
    shape = (*output_sizes, channels) if case.channel_last else (channels, *output_sizes)
    image = jax.ShapeDtypeStruct((len(x), *shape), x.dtype)
    return jax.linear_transpose(lambda image: _unfold(case, image, **window), image)(x)[0]


def _pool(case, x, kernel_size, stride, padding=0):
    def each(value, neutral):
        values = dict(zip(_spatial_axes(case), value if isinstance(value, list) else [value] * 3))
        return [values.get(axis, neutral) for axis in range(x.ndim)]

    window = each(kernel_size, 1), each(stride, 1), each((padding, padding), (0, 0))
    if "max" in case.op:
        return lax.reduce_window(x, -math.inf, lax.max, *window)
    ones = jnp.ones([n if keep else 1 for n, keep in zip(x.shape, each(True, False))], x.dtype)
    return lax.reduce_window(x, 0.0, lax.add, *window) / lax.reduce_window(
        ones, 0.0, lax.add, *window
    )


def _adaptive(case, x, output_size):
    reduce = jnp.max if "max" in case.op else jnp.mean
    for axis in _spatial_axes(case):
        n = x.shape[axis]
        ends = [
            (i * n // output_size, math.ceil((i + 1) * n / output_size)) for i in range(output_size)
        ]
        x = jnp.stack([reduce(lax.slice_in_dim(x, *pair, axis=axis), axis) for pair in ends], axis)
    return x


def _resize(case, x, mode, size=None, scale_factor=None, antialias=False, align_corners=False):
    outs = size or [n * scale_factor for n in case.input[2:]]
    shape = dict(enumerate(x.shape)) | dict(zip(_spatial_axes(case), outs))
    return jax.image.resize(x, list(shape.values()), mode, antialias)


def _shuffle(case, x, upscale_factor=None, downscale_factor=None):
    x = jnp.moveaxis(x, -1, 1) if case.channel_last else x
    n, c, h, w = x.shape
    if r := upscale_factor:
        x = x.reshape(n, -1, r, r, h, w).transpose(0, 1, 4, 2, 5, 3).reshape(n, -1, h * r, w * r)
    else:
        r, h, w = downscale_factor, h // downscale_factor, w // downscale_factor
        x = x.reshape(n, c, h, r, w, r).transpose(0, 1, 3, 5, 2, 4).reshape(n, -1, h, w)
    return jnp.moveaxis(x, 1, -1) if case.channel_last else x


def _pad(case, x, pad, mode):
    pairs = dict(zip(reversed(_spatial_axes(case)), zip(pad[::2], pad[1::2])))
    return jnp.pad(x, [pairs.get(axis, (0, 0)) for axis in range(x.ndim)], mode)


def _fractional_max(case, x, output_size, kernel_size, random_u):
    for axis, out in zip(_spatial_axes(case), np.broadcast_to(output_size, case.rank)):
        starts, stops = known_bounds(x.shape[axis], out, kernel_size, random_u).T
        cells = np.minimum(starts[:, None] + np.arange((stops - starts).max()), stops[:, None] - 1)
        x = jnp.take(x, cells, axis).max(axis + 1)
    return x
