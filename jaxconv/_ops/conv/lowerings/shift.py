"""A sum of shifted slices times weights, in one fused loop: for groups of one channel or a few."""

import jax
import jax.numpy as jnp

from jaxconv._ops.conv.op import Conv
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.staging import materialized
from jaxconv._ops.windows import overlap_add, pairwise, taps

# Each term costs about 3 ms of compilation.
_MOST_TERMS = 128


def suits(op: Conv) -> bool:
    terms = op.taps * max(op.group_channels, op.group_filters)
    return terms <= _MOST_TERMS and all(axis.stride <= 16 for axis in op.axes)


def _first(op: Conv) -> int:
    """Where the spatial axes start once the channels are split by group."""
    return 1 if op.channel_last else 3


def _members(op: Conv, x: jax.Array) -> list[jax.Array]:
    """The first channel of every group, the second, and so on, with the group axis split off."""
    x = split_axis(x, op.channel_axis, op.groups, x.shape[op.channel_axis] // op.groups)
    within = op.channel_axis + 1
    return [jax.lax.index_in_dim(x, i, within) for i in range(x.shape[within])]


def _factor(op: Conv, weights: jax.Array) -> jax.Array:
    """[groups, members] weights, to broadcast against a channel from `_members`."""
    return weights if op.channel_last else weights.reshape(*weights.shape, *[1] * len(op.axes))


def _split_weight(op: Conv, weight: jax.Array) -> jax.Array:
    """[taps, groups, filters, channels]"""
    return jnp.moveaxis(weight.reshape(op.groups, op.group_filters, op.group_channels, op.taps), 3, 0)


def forward(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    def total(x: jax.Array, weight: jax.Array) -> jax.Array:
        terms = [
            tap * _factor(op, weight[t, :, :, c])
            for c, channel in enumerate(_members(op, x))
            for t, tap in enumerate(taps(channel, _first(op), op.axes, masked=op.group_channels == 1))
        ]
        return pairwise(jax.lax.add, terms)

    return merge_axes(materialized(total, x, _split_weight(op, weight)), op.channel_axis)


def input_grad(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    if op.flippable:
        return forward(op.flipped(), y, op.flip(weight))
    weight = _split_weight(op, weight)

    def term(t: int, *filters: jax.Array) -> jax.Array:
        return pairwise(jax.lax.add, [y * _factor(op, weight[t, :, f]) for f, y in enumerate(filters)])

    return merge_axes(overlap_add(term, _members(op, y), _first(op), op.axes), op.channel_axis)


def weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    def sums(x: jax.Array, y: jax.Array) -> list[jax.Array]:
        y = split_axis(y, op.channel_axis, op.groups, op.group_filters)
        terms = [tap * y for c in _members(op, x) for tap in taps(c, _first(op), op.axes)]
        over = (0, *range(_first(op), _first(op) + len(op.axes)))
        # One reduction with many results reads the arrays once and stores no product.
        zeros = [jnp.zeros((), y.dtype)] * len(terms)
        return jax.lax.reduce(terms, zeros, lambda a, b: list(map(jax.lax.add, a, b)), over)

    return jnp.stack(materialized(sums, x, y), -1).reshape(op.shape("weight"))
