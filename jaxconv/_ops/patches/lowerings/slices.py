"""Unfold as copies of shifted slabs, and fold as sums of them."""

import jax

from jaxconv._ops import tuning
from jaxconv._ops.lowering import Lowering, always
from jaxconv._ops.op import split_axis
from jaxconv._ops.overlap import can_add_patches, overlap_add_patches
from jaxconv._ops.patches.op import Patches
from jaxconv._ops.windows import patches


def unfold(op: Patches, x: jax.Array) -> jax.Array:
    return patches(x, op.spatial[0], op.axes, op.channel_axis + 1).reshape(op.shape("output"))


def fold(op: Patches, columns: jax.Array) -> jax.Array:
    columns = columns.reshape(op.arrange(op.batch, op.channels * op.taps, op.outs))
    columns = split_axis(columns, op.channel_axis, op.channels, op.taps)
    return overlap_add_patches(columns, op.spatial[0], op.axes, op.channel_axis + 1)


LOWERING = Lowering[Patches](
    name="slices",
    functions=[unfold, fold],
    suits=lambda op, role: can_add_patches(op.axes),
    cost=lambda op, role: op.cells("output") * (tuning.FOLDED if role == "fold" else tuning.COPY),
    preferred=always,  # The base form has an index for each cell.
    fuses=lambda op, role: op.taps == 1,  # It may be no more than a reshape, as in `pad`.
)
