"""Runs a convolution a piece at a time, so that a lowering's temporaries stay small.

Fresh pages cost 0.25 ms per MB, ten times a pass over memory that is in cache, and malloc returns
every block of more than 32 MB to the system.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.staging import materialized
from jaxconv._ops.windows import pad_axes

import os
BUDGET = int(os.environ.get("BUDGET", 12)) * 2**20
UNROLL = int(os.environ.get("UNROLL", 1))


def fitting(op: Conv, cells: float, row_multiple: int = 1, split_groups: bool = True) -> Conv:
    """The largest piece whose share of `cells` temporaries fits the budget.

    The batch is cut first, then the groups, then the rows of the first spatial axis.
    """
    excess = cells * op.dtype.itemsize / BUDGET if op.divisible else 0

    def cut(size: int, multiple: int = 1) -> int:
        nonlocal excess
        units = ceil_div(size, multiple)
        least = min(max(math.ceil(excess), 1), units)
        # Pieces are equal, so the last overlaps its neighbour; take a count that wastes little.
        count = min(range(least, min(2 * least, units) + 1), key=lambda n: ceil_div(units, n) * n * (1 + 0.1 * n / least))
        part = min(ceil_div(units, count) * multiple, size)
        excess *= part / size
        return part

    if excess <= 1:
        return op
    batch, groups = cut(op.batch), cut(op.groups) if split_groups else op.groups
    axis = op.axes[0]
    rows = cut(axis.out, row_multiple)
    if rows < axis.out:
        axis = Axis((rows - 1) * axis.stride + axis.span, axis.kernel, axis.stride, axis.dilation)
    channels, filters = groups * op.group_channels, groups * op.group_filters
    return op.replace(batch=batch, groups=groups, channels=channels, filters=filters, axes=(axis, *op.axes[1:]))


def in_pieces(op: Conv, piece: Conv, role: str, run: Callable[..., jax.Array], *operands: jax.Array) -> jax.Array:
    """Compute `role` by `run(piece, *slices)`. Weights may be in any form if groups are not cut."""
    if piece == op:
        return run(op, *operands)
    takes, gives, *_ = op.roles[role]
    axis, time = op.axes[0], op.spatial[0]
    banded = piece.axes[0] != axis
    wholes, parts = ((o.groups, o.batch, o.outs[0]) for o in (op, piece))
    counts = list(map(ceil_div, wholes, parts))
    adds = role == "weight_grad" or (role == "input_grad" and banded)
    margins = [(axis.before, axis.overhang)] if banded else []
    arrays = {s: pad_axes(x, time, margins) if s == "input" else x for s, x in zip(takes, operands)}

    def corner(slot: str, ndim: int, group: Any, sample: Any, row: Any) -> list[Any]:
        at = [jnp.zeros_like(row)] * ndim
        if slot == "weight":
            at[0] = group * op.group_filters
        else:
            at[0], at[time] = sample, row * axis.stride if slot == "input" else row
            at[op.channel_axis] = group * (op.group_channels if slot == "input" else op.group_filters)
        return at

    def compute(index: jax.Array) -> tuple[jax.Array, list[Any]]:
        nominal = [i * part for i, part in zip(jnp.unravel_index(index, counts), parts)]
        starts = [jnp.minimum(at, whole - part) for at, whole, part in zip(nominal, wholes, parts)]
        slices = {
            slot: x if slot == "weight" and counts[0] == 1 else jax.lax.dynamic_slice(x, corner(slot, x.ndim, *starts), piece.shape(slot), allow_negative_indices=False)
            for slot, x in arrays.items()
        }
        if adds:  # Leave out what the previous piece has added.
            y = slices["output"]
            for dim, scale, at, start, whole, part in zip((op.channel_axis, 0, time), (op.group_filters, 1, 1), nominal, starts, wholes, parts):
                if whole % part:
                    y = jnp.where(jax.lax.broadcasted_iota(at.dtype, y.shape, dim) >= (at - start) * scale, y, 0)
            slices["output"] = y
        return run(piece, *slices.values()), starts

    def step(index: jax.Array, result: jax.Array) -> jax.Array:
        value, starts = materialized(compute, index)
        at = corner(gives, value.ndim, *starts)
        if adds:
            value += jax.lax.dynamic_slice(result, at, value.shape, allow_negative_indices=False)
        return jax.lax.dynamic_update_slice(result, value, at, allow_negative_indices=False)

    shape = list(op.shape(gives))
    if gives == "weight" and counts[0] == 1:
        shape = jax.eval_shape(compute, jnp.int32(0))[0].shape
    if gives == "input" and banded:
        shape[time] = axis.reach
    result = jax.lax.fori_loop(0, math.prod(counts), step, jnp.zeros(shape, op.dtype), unroll=UNROLL)
    return pad_axes(result, time, [(-a, -b) for a, b in margins]) if gives == "input" else result
