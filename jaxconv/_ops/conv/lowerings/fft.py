"""A product of spectra. Its cost does not grow with the kernel, but rounding spreads everywhere."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxconv._ops.conv.op import Conv
from jaxconv._ops.conv.pieces import fitting, in_pieces
from jaxconv._ops.lowering import Lowering, never
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.windows import pad_axes


def _suits(op: Conv, role: str) -> bool:
    return not op.integral and all(axis.stride == axis.dilation == 1 for axis in op.axes)


def _fast_length(least: int) -> int:
    """The next even length with no prime factor above 5."""
    odd = (3**i * 5**j for i in range(4) for j in range(3))
    return min(n << max((math.ceil(least / n) - 1).bit_length(), 1) for n in odd)


def _lengths(op: Conv) -> list[int]:
    """The transforms are circular, so one run of zeros pads both ends of an axis."""
    return [
        _fast_length(max(a.size + max(a.before, a.overhang, 0), a.kernel, a.out)) for a in op.axes
    ]


def _spectrum(op: Conv, x: jax.Array, lead: Sequence[int] = ()) -> jax.Array:
    """Of the last axes, after `lead` zeros."""
    lead = lead or [0] * len(op.axes)
    first = x.ndim - len(op.axes)
    x = pad_axes(
        x,
        first,
        [(low, n - size - low) for low, n, size in zip(lead, _lengths(op), x.shape[first:])],
    )
    return (jnp.fft.fftn if jnp.iscomplexobj(x) else jnp.fft.rfftn)(x, axes=range(first, x.ndim))


def _signal(op: Conv, spectrum: jax.Array, sizes: Sequence[int]) -> jax.Array:
    inverse = jnp.fft.ifftn if jnp.issubdtype(op.dtype, jnp.complexfloating) else jnp.fft.irfftn
    x = inverse(spectrum, _lengths(op), range(-len(sizes), 0))
    return x[..., *map(slice, sizes)]


def _by_group(op: Conv, x: jax.Array) -> jax.Array:
    x = jnp.moveaxis(x, op.channel_axis, 1)
    return split_axis(x, 1, op.groups, x.shape[1] // op.groups)


def _input_spectrum(op: Conv, x: jax.Array) -> jax.Array:
    """[batch, groups, 1, channels, *frequencies]"""
    return _spectrum(op, _by_group(op, x), [axis.before for axis in op.axes])[:, :, None]


def _conv(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    weight = weight.reshape(op.groups, op.group_filters, op.group_channels, *op.kernel)
    weight = _spectrum(op, weight.conj()).conj()
    y = _signal(op, (_input_spectrum(op, x) * weight[None]).sum(3), op.outs)
    return jnp.moveaxis(merge_axes(y, 1), 1, op.channel_axis)


def _conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    y = _spectrum(op, _by_group(op, y.conj())).conj()[:, :, :, None]
    return merge_axes(_signal(op, (_input_spectrum(op, x) * y).sum(0), op.kernel), 0)


def _temporaries(op: Conv) -> int:
    return op.samples * op.filters * (op.group_channels + 2) * math.prod(_lengths(op))


def conv(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    return in_pieces(op, fitting(op, _temporaries), "conv", _conv, x, op.weight_as("FCK", weight))


def conv_transpose(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    return conv(op.flipped(), y, op.flip(weight))


def conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    weight = in_pieces(op, fitting(op, _temporaries), "conv_weight_grad", _conv_weight_grad, x, y)
    return op.weight_from("FCK", weight)


LOWERING = Lowering[Conv](
    name="fft",
    functions=[conv, conv_transpose, conv_weight_grad],
    suits=_suits,
    cost=None,
    local=False,
    partitions=never,
)
