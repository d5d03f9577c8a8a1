"""The base form: one transpose. Fused with its reshapes, it would be up to 17 times slower."""

import jax

from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.overlap import overlap_add_patches
from jaxconv._ops.shuffle.op import Shuffle
from jaxconv._ops.windows import patches


def pixel_unshuffle(op: Shuffle, x: jax.Array) -> jax.Array:
    return merge_axes(patches(x, op.spatial[0], op.axes, op.channel_axis + 1), op.channel_axis)


def pixel_shuffle(op: Shuffle, y: jax.Array) -> jax.Array:
    blocks = split_axis(y, op.channel_axis, op.channels, op.taps)
    return overlap_add_patches(blocks, op.spatial[0], op.axes, op.channel_axis + 1)


LOWERING = Lowering[Shuffle](
    name="lax", functions=[pixel_unshuffle, pixel_shuffle], cost=lambda op, role: 0, base=True
)
