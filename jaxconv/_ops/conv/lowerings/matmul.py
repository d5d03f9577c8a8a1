"""Unfold, then one matrix product per group. For 1x1 and patchify kernels, unfold reshapes."""

import functools
import math

import jax
import jax.numpy as jnp

from jaxconv._ops import target, tuning
from jaxconv._ops.conv.layouts import in_better_layout
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.conv.pieces import fitting, in_blocks, in_pieces
from jaxconv._ops.fusion import moved, permuted
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import accumulator, merge_axes, split_axis
from jaxconv._ops.overlap import can_add_patches, overlap_add_patches
from jaxconv._ops.windows import patches


def _columns_cost(op: Conv, slowdown: float = 1) -> float:
    """To make one sample's columns and multiply them."""
    short_runs = op.channel_last and op.groups > 1 and op.group_channels <= tuning.PRODUCT_TILE
    copies = tuning.COLUMN_COPIES + short_runs
    products = max(op.group_filters, tuning.PRODUCT_TILE) * tuning.PRODUCT
    return math.prod(op.outs) * op.channels * op.taps * (products + slowdown * copies * tuning.COPY)


def _flips(op: Conv, role: str) -> bool:
    """Whether the columns should be the output's, in a role of the flipped op. That takes stride 1.

    The side with fewer channels has fewer columns, but to unfold is cheaper than to fold.
    """
    if not op.flippable or op.taps == 1:
        return False
    if role == "conv_transpose":
        return _columns_cost(op.flipped()) <= _columns_cost(op, tuning.FOLD_OVER_UNFOLD)
    return _columns_cost(op.flipped(), tuning.FOLD_OVER_UNFOLD) < _columns_cost(op)


def _cost(op: Conv, role: str) -> float:
    halved = 2 if op.dtype == jnp.bfloat16 else 1  # The others widen it first.
    streamed = (op.cells("input") + op.cells("output")) * tuning.COPY / 2
    streamed += op.cells("weight") * tuning.WEIGHT_PACKING
    transposes = op.groups > 1 if op.channel_last else op.samples > 1 and _merges_batch(op)
    if transposes:
        streamed += (op.cells("input") + op.cells("output")) * tuning.MOVED
    if op.pointwise and op.groups == 1:
        return op.products / halved * tuning.PRODUCT + streamed
    columns = op.batch * _columns_cost(op.flipped() if _flips(op, role) else op)
    reordered = op.weight_order != _matrix_order(op, transpose=role != "conv")
    moves = reordered * tuning.WEIGHT_MOVES * op.cells("weight") * tuning.COPY
    return columns / halved + streamed + moves


def _preferred(op: Conv, role: str, where: target.Target) -> bool:
    """cuDNN has no convolution of integers, and is slow at cutting an image into patches."""
    patchify = op.groups == 1 and all(axis.abutting and axis.out > 1 for axis in op.axes)
    large = len(op.axes) == 2 and op.taps >= tuning.GPU_PATCH_TAPS
    alone = where.gpu and not where.partitioned  # Else each sample may get its own weights.
    return op.integral or (alone and op.dtype == jnp.float32 and patchify and large)


def _merges_batch(op: Conv) -> bool:
    """Whether samples share a product, or each has its own, with its own copy of the weights."""
    windows = max(tuning.OWN_PRODUCT_WINDOWS, min(op.group_filters, op.group_channels * op.taps))
    return op.divisible and math.prod(op.outs) < windows


def _depth_order(op: Conv) -> str:
    """The weight's axes, with the depth ordered as in `_columns`."""
    return "FKC" if op.channel_last else "FCK"


def _columns(op: Conv, x: jax.Array) -> jax.Array:
    """[samples * groups, depth, windows], or when channel-last [groups, windows, depth]."""
    windows, depth = math.prod(op.outs), op.group_channels * op.taps
    if op.channel_last:
        x = moved(x.reshape(op.batch * math.prod(op.sizes), op.groups, op.group_channels), 1, 0)
        x = split_axis(x, 1, op.batch, *op.sizes)
        return patches(x, 2, op.axes, x.ndim - 1).reshape(op.groups, op.batch * windows, depth)
    if _merges_batch(op):
        return _columns_of_all_samples(op, x)
    return patches(x, 2, op.axes, 2).reshape(op.batch * op.groups, depth, windows)


def _columns_of_all_samples(op: Conv, x: jax.Array) -> jax.Array:
    """[groups, depth, windows], from either layout, with the channels outside the taps."""
    columns = patches(moved(x, op.channel_axis, 0), 2, op.axes, 1)
    return columns.reshape(op.groups, op.group_channels * op.taps, op.batch * math.prod(op.outs))


def _from_columns(op: Conv, columns: jax.Array) -> jax.Array:
    if op.channel_last:
        columns = columns.reshape(op.groups, op.batch, *op.outs, op.taps, op.group_channels)
        x = overlap_add_patches(columns, 2, op.axes, op.channel_axis + 1)
        return moved(merge_axes(x, 1, op.channel_axis), 0, 1).reshape(op.shape("input"))
    if _merges_batch(op):
        columns = columns.reshape(op.channels, op.taps, op.batch, *op.outs)
        return moved(overlap_add_patches(columns, 2, op.axes, 1), 0, 1)
    columns = columns.reshape(op.batch, op.channels, op.taps, *op.outs)
    return overlap_add_patches(columns, 2, op.axes, 2)


def _matrix_order(op: Conv, transpose: bool) -> str:
    """Channel-last, a product wants the filters last, which Flax's weights have already."""
    filters_last = op.channel_last and not transpose and op.weight_order[0] == "K"
    return "KCF" if filters_last else _depth_order(op)


def _matrices(op: Conv, weight: jax.Array, transpose: bool) -> jax.Array:
    """[groups, rows, columns], as `_multiply` takes them."""
    weight = op.weight_as(order := _matrix_order(op, transpose), weight)
    if order == "KCF":
        return moved(weight.reshape(-1, op.groups, op.group_filters), 1, 0)
    weight = weight.reshape(op.groups, op.group_filters, -1)
    if op.channel_last:
        return weight if transpose else weight.mT
    return moved(weight, 1, 2) if transpose else weight


def _is_deep(op: Conv, rows: int, columns: int) -> bool:
    """Whether a product's right side outgrows the cache.

    On a CPU, XLA's matrix product then slows down, and its 1-d convolution does not.
    """
    plain = target.current().cpu and op.divisible and op.dtype == jnp.float32
    return plain and rows * columns >= tuning.CACHED_MATRIX


def _product(op: Conv, a: jax.Array, b: jax.Array) -> jax.Array:
    if _is_deep(op, b.shape[-2], b.shape[-1]) and a.shape[0] == b.shape[0] == 1:
        layouts = "NWC", "WIO", "NWC"
        return jax.lax.conv_general_dilated(
            a, b, [1], "VALID", dimension_numbers=layouts, precision=op.precision
        )
    # Half-precision operands stay so, for the processor's faster kernels, but sums are float32.
    return jnp.matmul(a, b, precision=op.precision, preferred_element_type=accumulator(op.dtype))


def _multiply(op: Conv, matrices: jax.Array, data: jax.Array) -> jax.Array:
    if op.channel_last:
        return _product(op, data, matrices)
    # Repeating the matrices keeps the samples outermost, so that XLA transposes nothing.
    repeated = jnp.broadcast_to(matrices, (data.shape[0] // op.groups, *matrices.shape))
    return _product(op, merge_axes(repeated, 0), data)


def _conv(op: Conv, x: jax.Array, matrices: jax.Array) -> jax.Array:
    return _from_columns(op.pointwise_output(), _multiply(op, matrices, _columns(op, x)))


def _conv_transpose(op: Conv, y: jax.Array, matrices: jax.Array) -> jax.Array:
    return _from_columns(op, _multiply(op, matrices, _columns(op.pointwise_output(), y)))


def _columns_go_left(op: Conv) -> bool:
    """Whether a channel-last weight gradient should transpose the input before it unfolds it.

    XLA packs a product's right side, and few filters do not repay that for the columns.
    """
    few = tuning.PRODUCT_TILE < op.group_filters <= tuning.PACKING_ROWS
    overlap = any(axis.kernel > axis.stride for axis in op.axes)
    return op.channel_last and few and overlap and op.divisible and target.current().cpu


def _conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    rows = _columns(op.pointwise_output(), y)
    if _columns_go_left(op):
        weight = _product(op, _columns_of_all_samples(op, x), rows)
        return permuted(split_axis(weight, 1, op.group_channels, op.taps), (0, 3, 2, 1))
    columns = _columns(op, x)
    # One side must be transposed, and that should be the smaller.
    swap = op.group_channels * op.taps > op.group_filters
    large, small = (columns, rows) if swap else (rows, columns)
    if op.channel_last:
        weight, swap = _product(op, moved(small, 1, 2), large), not swap
    else:
        small = moved(small, 1, 2) if small.shape[0] == 1 else small.mT  # A batch is only packed.
        weights = _product(op, large, small)
        weight = split_axis(weights, 0, weights.shape[0] // op.groups, op.groups).sum(0)
    return moved(weight, 1, 2) if swap else weight


def _temporaries(op: Conv) -> int:
    """The columns, and a piece's slices of the data."""
    op = op.replace(batch=op.samples)
    padded = op.batch * op.channels * math.prod(axis.reach for axis in op.axes)
    return op.products // op.group_filters + padded + op.cells("output")


def _run(role: str, op: Conv, a: jax.Array, b: jax.Array) -> jax.Array:
    run = {"conv": _conv, "conv_transpose": _conv_transpose}.get(role, _conv_weight_grad)
    b = b if role == "conv_weight_grad" else _matrices(op, b, transpose=role == "conv_transpose")
    # With as many windows as filters, the columns are no larger than the weights.
    least_windows = min(tuning.PIECE_WINDOWS, op.group_filters)
    piece = op if op.pointwise else fitting(op, _temporaries, least_windows)
    return in_pieces(op, piece, role, run, a, b)


def conv(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    if _flips(op, "conv"):
        return _run("conv_transpose", op.flipped(), x, op.flip(weight))
    return _run("conv", op, x, weight)


def conv_transpose(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    if _flips(op, "conv_transpose"):
        return _run("conv", op.flipped(), y, op.flip(weight))
    return _run("conv_transpose", op, y, weight)


def conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    def flipped(x: jax.Array, y: jax.Array) -> jax.Array:
        return op.flipped().flip(_weight_grad_in_blocks(op.flipped(), y, x))

    plain = functools.partial(_weight_grad_in_blocks, op)
    if not _flips(op, "conv_weight_grad"):
        return plain(x, y)
    # Flipped, a tap that never reads a cell multiplies it by zero, and would still take its NaN.
    return jax.lax.cond(jnp.isfinite(x.sum()), flipped, plain, x, y)


def _weight_grad_in_blocks(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    def block(x: jax.Array) -> jax.Array:
        part = op.replace(channels=x.shape[op.channel_axis])
        sizes = {"F": op.filters, "C": part.group_channels, "K": op.taps}
        return _run("conv_weight_grad", part, x, y).reshape([sizes[name] for name in order])

    order, windows, depth = _depth_order(op), op.samples * math.prod(op.outs), op.channels * op.taps
    # Every piece adds up a whole weight. Where that is larger than the output, cut the channels.
    cells = windows * depth if windows <= 2 * depth and not op.pointwise else 0
    return op.weight_from(order, in_blocks(op, cells, block, x, op.channel_axis, order.index("C")))


LOWERING = in_better_layout(
    Lowering[Conv](
        name="matmul",
        functions=[conv, conv_transpose, conv_weight_grad],
        suits=lambda op, role: can_add_patches(op.axes),
        cost=_cost,
        preferred=_preferred,
        sums_half=lambda op, role: op.dtype == jnp.bfloat16 or not target.current().cpu,
    )
)
