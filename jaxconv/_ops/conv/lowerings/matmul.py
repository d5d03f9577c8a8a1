"""Unfold, then one matrix product per group. For 1x1 and patchify kernels, unfold reshapes."""

import math

import jax
import jax.numpy as jnp

from jaxconv._ops.conv.op import Conv
from jaxconv._ops.conv.pieces import fitting, in_blocks, in_pieces
from jaxconv._ops.op import accumulator, merge_axes, split_axis
from jaxconv._ops.overlap import can_add_patches, overlap_add_patches
from jaxconv._ops.staging import moved
from jaxconv._ops.windows import patches


def suits(op: Conv) -> bool:
    return can_add_patches(op.axes)


def _merges_batch(op: Conv) -> bool:
    """Whether samples share a product, as small maps must to fill the kernel's tiles."""
    return op.divisible and math.prod(op.outs) < 512


def _columns(op: Conv, x: jax.Array) -> jax.Array:
    """[samples * groups, depth, cells], or when channel-last [groups, cells, depth]."""
    cells, depth = math.prod(op.outs), op.group_channels * op.taps
    if op.channel_last:
        columns = patches(x, 1, op.axes, op.channel_axis)
        columns = columns.reshape(op.batch * cells * op.taps, op.groups, op.group_channels)
        return moved(columns, 1, 0).reshape(op.groups, op.batch * cells, depth)
    if _merges_batch(op):
        return patches(moved(x, 0, 1), 2, op.axes, 1).reshape(op.groups, depth, op.batch * cells)
    return patches(x, 2, op.axes, 2).reshape(op.batch * op.groups, depth, cells)


def _from_columns(op: Conv, columns: jax.Array) -> jax.Array:
    if op.channel_last:
        columns = columns.reshape(
            op.groups, op.batch * math.prod(op.outs) * op.taps, op.group_channels
        )
        columns = moved(columns, 0, 1).reshape(op.batch, *op.outs, op.taps, op.channels)
        return overlap_add_patches(columns, 1, op.axes, op.channel_axis)
    if _merges_batch(op):
        columns = columns.reshape(op.channels, op.taps, op.batch, *op.outs)
        return moved(overlap_add_patches(columns, 2, op.axes, 1), 0, 1)
    columns = columns.reshape(op.batch, op.channels, op.taps, *op.outs)
    return overlap_add_patches(columns, 2, op.axes, 2)


def _matrices(op: Conv, weight: jax.Array, transpose: bool) -> jax.Array:
    """[groups, filters, depth] with the depth ordered as in `_columns`, or their transposes."""
    weight = moved(weight, 1, -1) if op.channel_last else weight
    weight = weight.reshape(op.groups, op.group_filters, -1)
    return moved(weight, 1, 2) if transpose and not op.channel_last else weight


def _product(op: Conv, a: jax.Array, b: jax.Array) -> jax.Array:
    """Half-precision operands stay so, for the processor's faster kernels, but sums are float32."""
    return jnp.matmul(a, b, precision=op.precision, preferred_element_type=accumulator(op.dtype))


def _multiply(op: Conv, matrices: jax.Array, data: jax.Array, transpose: bool) -> jax.Array:
    if op.channel_last:
        return _product(op, data, matrices if transpose else matrices.mT)
    # Repeating the matrices keeps the samples outermost, so that XLA transposes nothing.
    repeated = jnp.broadcast_to(matrices, (data.shape[0] // op.groups, *matrices.shape))
    return _product(op, merge_axes(repeated, 0), data)


def _conv(op: Conv, x: jax.Array, matrices: jax.Array) -> jax.Array:
    return _from_columns(op.pointwise_output(), _multiply(op, matrices, _columns(op, x), False))


def _conv_transpose(op: Conv, y: jax.Array, matrices: jax.Array) -> jax.Array:
    return _from_columns(op, _multiply(op, matrices, _columns(op.pointwise_output(), y), True))


def _conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    columns, rows = _columns(op, x), _columns(op.pointwise_output(), y)
    # One side must be transposed, and that should be the smaller.
    swap = op.group_channels * op.taps > op.group_filters
    large, small = (columns, rows) if swap else (rows, columns)
    if op.channel_last:
        weight, swap = _product(op, moved(small, 1, 2), large), not swap
    else:
        small = moved(small, 1, 2) if small.shape[0] == 1 else small.mT  # A batch is only packed.
        weights = _product(op, large, small)
        weight = split_axis(weights, 0, weights.shape[0] // op.groups, op.groups).sum(0)
    weight = moved(weight, 1, 2) if swap else weight
    if op.channel_last:
        return moved(weight.reshape(op.filters, *op.kernel, op.group_channels), -1, 1)
    return weight.reshape(op.shape("weight"))


def _run(role: str, op: Conv, a: jax.Array, b: jax.Array) -> jax.Array:
    run = {"conv": _conv, "conv_transpose": _conv_transpose, "conv_weight_grad": _conv_weight_grad}[
        role
    ]
    b = b if role == "conv_weight_grad" else _matrices(op, b, transpose=role == "conv_transpose")
    if op.pointwise:
        return run(op, a, b)
    cells = op.samples * math.prod(op.outs)
    columns = cells * op.channels * op.taps
    if fitting(op, columns) == op:
        return run(op, a, b)
    # A piece also holds its slices of the data, and packs the weights again, which it must repay.
    slices = op.samples * op.channels * math.prod(op.sizes) + cells * op.filters
    piece = fitting(op, columns + slices, most=max(cells // 256, 1) * op.groups)
    return in_pieces(op, piece, role, run, a, b)


def _may_flip(op: Conv) -> bool:
    """At stride 1 either role is the other's flip, which costs as much if the sizes are close.

    The side with fewer channels should be the unfolded one, though unfolding is about twice as
    cheap as folding.
    """
    return op.flippable and op.taps > 1 and math.prod(op.sizes) <= 1.3 * math.prod(op.outs)


def conv(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    if _may_flip(op) and 2 * op.filters < op.channels:
        return _run("conv_transpose", op.flipped(), x, op.flip(weight))
    return _run("conv", op, x, weight)


def conv_transpose(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    if _may_flip(op) and op.filters <= 2 * op.channels:
        return _run("conv", op.flipped(), y, op.flip(weight))
    return _run("conv_transpose", op, y, weight)


def conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    cells = op.samples * math.prod(op.outs)
    if op.pointwise or cells > 2 * op.channels * op.taps:
        return _run("conv_weight_grad", op, x, y)

    # Every piece would add up a whole weight, which here is larger than the output.
    def block(x: jax.Array) -> jax.Array:
        return _run("conv_weight_grad", op.replace(channels=x.shape[op.channel_axis]), x, y)

    return in_blocks(op, cells * op.channels * op.taps, block, x, op.channel_axis, 1)
