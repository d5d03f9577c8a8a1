"""Unfold, then one matrix product per group. For 1x1 and patchify kernels the unfold is a reshape."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxconv._ops.conv.op import Conv
from jaxconv._ops.conv.pieces import fitting, in_pieces
from jaxconv._ops.windows import UNROLLED_TAPS, overlap_add_patches, patches

import os
LEAST = int(os.environ.get("LEAST", 512))


def suits(op: Conv) -> bool:
    return True


def _merges_batch(op: Conv) -> bool:
    """Whether samples share a product, as small maps must to fill the kernel's tiles."""
    return not op.channel_last and op.divisible and math.prod(op.outs) < LEAST


def _columns(op: Conv, x: jax.Array) -> jax.Array:
    """[samples, groups, channels * taps, cells], or [samples, groups, cells, taps * channels]."""
    cells, depth = math.prod(op.outs), op.group_channels * op.taps
    if op.channel_last:
        columns = patches(x, 1, op.axes, op.channel_axis).reshape(op.batch, cells, op.taps, op.groups, op.group_channels)
        return jnp.moveaxis(columns, 3, 1).reshape(op.batch, op.groups, cells, depth)
    if _merges_batch(op):
        return patches(x.swapaxes(0, 1), 2, op.axes, 1).reshape(1, op.groups, depth, op.batch * cells)
    return patches(x, 2, op.axes, 2).reshape(op.batch, op.groups, depth, cells)


def _from_columns(op: Conv, columns: jax.Array) -> jax.Array:
    if op.channel_last:
        columns = columns.reshape(op.batch, op.groups, *op.outs, op.taps, op.group_channels)
        columns = jnp.moveaxis(columns, 1, -2).reshape(op.batch, *op.outs, op.taps, op.channels)
        return overlap_add_patches(columns, 1, op.axes, op.channel_axis)
    if _merges_batch(op):
        columns = columns.reshape(op.channels, op.taps, op.batch, *op.outs)
        return overlap_add_patches(columns, 2, op.axes, 1).swapaxes(0, 1)
    return overlap_add_patches(columns.reshape(op.batch, op.channels, op.taps, *op.outs), 2, op.axes, 2)


def _matrices(op: Conv, weight: jax.Array) -> jax.Array:
    """[groups, filters, depth], with the depth ordered as in `_columns`."""
    weight = jnp.moveaxis(weight, 1, -1) if op.channel_last else weight
    return weight.reshape(op.groups, op.group_filters, -1)


def _product(op: Conv, subscripts: str, a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.einsum(subscripts, a, b, precision=op.precision)


def _apply(op: Conv, matrices: jax.Array, data: jax.Array) -> jax.Array:
    """Multiply the data's channel dimension by [groups, out, in] matrices."""
    if op.channel_last:
        return _product(op, "ngli,goi->nglo", data, matrices)
    # Repeating the matrices keeps the samples outermost, so that XLA transposes nothing.
    return _product(op, "ngoi,ngil->ngol", jnp.broadcast_to(matrices, (data.shape[0], *matrices.shape)), data)


def _forward(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    return _from_columns(op.pointwise_output(), _apply(op, _matrices(op, weight), _columns(op, x)))


def _input_grad(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    return _from_columns(op, _apply(op, _matrices(op, weight).mT, _columns(op.pointwise_output(), y)))


def _weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    columns, rows = _columns(op, x), _columns(op.pointwise_output(), y)
    if op.channel_last:
        weight = _product(op, "nglo,ngli->goi", rows, columns)
        return jnp.moveaxis(weight.reshape(op.filters, *op.kernel, op.group_channels), -1, 1)
    return _product(op, "ngol,ngil->ngoi", rows, columns).sum(0).reshape(op.shape("weight"))


def _run(role: str, run: Callable[..., jax.Array], op: Conv, *operands: jax.Array) -> jax.Array:
    copies = 0 if op.pointwise else op.channels * op.taps + op.filters
    return in_pieces(op, fitting(op, op.divisible and op.batch * math.prod(op.outs) * copies), role, run, *operands)


def forward(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    if op.flippable and 2 * op.filters < op.channels and not op.pointwise and op.taps <= UNROLLED_TAPS:
        return _run("input_grad", _input_grad, op.flipped(), x, op.flip(weight))
    return _run("forward", _forward, op, x, weight)


def input_grad(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    if op.flippable and not op.pointwise and (op.filters <= 2 * op.channels or op.taps > UNROLLED_TAPS):
        return _run("forward", _forward, op.flipped(), y, op.flip(weight))
    return _run("input_grad", _input_grad, op, y, weight)


def weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    return _run("weight_grad", _weight_grad, op, x, y)
