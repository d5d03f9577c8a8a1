"""The base form: a gather, and its transpose.

`lax.conv_general_dilated_patches` multiplies by ones and zeros, so it turns inf into NaN and rounds
on accelerators.
"""

import jax
import jax.numpy as jnp

from jaxconv._ops import tuning
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import merge_axes
from jaxconv._ops.patches.op import Patches
from jaxconv._ops.windows import pad_axes, transposed


def unfold(op: Patches, x: jax.Array) -> jax.Array:
    x = jnp.moveaxis(x, op.channel_axis, 1)
    x = pad_axes(x, 2, [(axis.before, axis.after) for axis in op.axes])
    rank, indices = len(op.axes), []
    for i, axis in enumerate(op.axes):
        table = (
            jnp.arange(axis.kernel)[:, None] * axis.dilation + jnp.arange(axis.out) * axis.stride
        )
        indices.append(jnp.expand_dims(table, [j for j in range(2 * rank) if j % rank != i]))
    columns = x.at[:, :, *indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
    columns = merge_axes(merge_axes(columns, 1, rank + 1), 2, rank)
    return columns.swapaxes(1, 2) if op.channel_last else columns


def fold(op: Patches, columns: jax.Array) -> jax.Array:
    return transposed(lambda x: unfold(op, x), op.shape("input"), columns)


def _cost(op: Patches, role: str) -> float:
    if role == "fold":
        return op.cells("output") * tuning.SCATTERED
    # With one channel, its loop reads runs of taps, unless padding masks them. With a few, it
    # gathers, which is fast only on some processors.
    narrow = op.channel_last and op.channels == 1 and op.taps > tuning.MASKED_TAPS
    unmasked = narrow and not any(axis.pads for axis in op.axes)
    return op.cells("output") * (tuning.FOLDED if unmasked else tuning.SCALAR)


LOWERING = Lowering[Patches](
    name="lax",
    functions=[unfold, fold],
    cost=_cost,
    base=True,
    fuses=lambda op, role: role == "fold",  # In the open, XLA may gather transposed and then copy.
)
