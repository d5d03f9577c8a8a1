"""For kernels about as large as the map, whose taps mostly read padding.

Windows that hold the same cells form a block, and a block is one product of those cells with a
matrix of the weights that they meet. No product is spent on padding.
"""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis
from jaxconv._ops import tuning
from jaxconv._ops.budget import affordable
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.windows import transposed


def _blocks(axis: Axis) -> list[tuple[slice, np.ndarray]]:
    """Each block's cells along one axis, and the [cell, window] table of its taps."""

    def held(start: int) -> slice:
        return slice(max(start, 0), max(min(start + axis.kernel, axis.size), 0))

    starts = range(-axis.before, axis.out * axis.stride - axis.before, axis.stride)
    return [
        (cells, np.subtract.outer(np.arange(cells.start, cells.stop), list(members)))
        for cells, members in itertools.groupby(starts, held)
    ]


def _matrix_cells(op: Conv) -> int:
    pairs = math.prod(sum(taps.size for _, taps in _blocks(axis)) for axis in op.axes)
    return pairs * op.group_channels * op.filters


def _suits(op: Conv, role: str) -> bool:
    return (
        not op.integral
        and all(axis.dilation == 1 and axis.out <= tuning.UNROLLED_TAPS for axis in op.axes)
        and math.prod(len(_blocks(axis)) for axis in op.axes) <= tuning.UNROLLED_PRODUCTS
        and affordable(op, 2 * _matrix_cells(op))
    )


def _cost(op: Conv, role: str) -> float:
    if not any(axis.pads for axis in op.axes):
        return math.inf  # It has no products to save.
    per_weight = (
        max(op.batch, tuning.PRODUCT_TILE) * tuning.PRODUCT + tuning.WEIGHT_MOVES * tuning.COPY
    )
    if role == "conv_weight_grad":  # Each axis's gather turns into a scatter.
        per_weight += len(op.axes) * tuning.SCALAR
    blocks = math.prod(len(_blocks(axis)) for axis in op.axes)
    return (
        _matrix_cells(op) * per_weight
        + (blocks * op.cells("input") + op.cells("output")) * tuning.COPY
    )


def conv(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    rank = len(op.axes)
    cells, windows = range(1, 2 * rank + 1, 2), range(2, 2 * rank + 2, 2)

    def blocks(i: int, x: jax.Array, weight: jax.Array) -> jax.Array:
        if i == rank:  # [groups, (cell, window) for each axis, channels, filters]
            summed = [*range(2, rank + 3)], [*cells, 2 * rank + 1]
            weight = weight.transpose(0, *summed[1], *windows, -1)
            numbers = (summed[0], range(1, rank + 2)), ([0], [0])
            return jax.lax.dot_general(x, weight, numbers, op.precision)
        parts = [
            blocks(
                i + 1,
                x[(slice(None),) * (2 + i) + (held,)],
                jnp.take(weight, taps, cells[i], mode="clip"),
            )
            for held, taps in _blocks(op.axes[i])
        ]
        return jnp.concatenate(parts, 2 + i)

    x = split_axis(jnp.moveaxis(x, op.channel_axis, -1), rank + 1, op.groups, op.group_channels)
    weight = op.weight_as("KCF", weight).reshape(*op.kernel, -1, op.groups, op.group_filters)
    y = blocks(0, jnp.moveaxis(x, -2, 0), jnp.moveaxis(weight, -2, 0))
    return jnp.moveaxis(merge_axes(jnp.moveaxis(y, 0, -2), rank + 1), -1, op.channel_axis)


def conv_transpose(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    return transposed(lambda x: conv(op, x, weight), op.shape("input"), y)


def conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    plain = op.replace(weight_order="KCF")
    weight = transposed(lambda weight: conv(plain, x, weight), plain.shape("weight"), y)
    return op.weight_from("KCF", weight)


LOWERING = Lowering[Conv](
    name="toeplitz", functions=[conv, conv_transpose, conv_weight_grad], suits=_suits, cost=_cost
)
