"""Runs a convolution a piece at a time, so that a lowering's temporaries stay small."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.op import accumulator, merge_axes
from jaxconv._ops.staging import excess, materialized, moved
from jaxconv._ops.windows import pad_axes


def fitting(op: Conv, cells: float, most: float = math.inf, row_multiple: int = 1) -> Conv:
    """The largest piece whose share of `cells` temporaries fits the budget, in about `most` pieces.

    The groups are cut first, then the batch, then the rows of the first spatial axis.
    """
    times = min(excess(cells, op.dtype), most)
    if times <= 1:
        return op

    def cut(size: int, multiple: int = 1) -> int:
        nonlocal times
        units = ceil_div(size, multiple)
        least = min(max(math.ceil(times), 1), units)
        # Pieces are equal, so the last overlaps its neighbour. Weigh that waste against more.
        counts = range(least, min(2 * least, units) + 1)
        count = min(counts, key=lambda n: ceil_div(units, n) * n * (1 + 0.1 * n / least))
        part = min(ceil_div(units, count) * multiple, size)
        times *= part / size
        return part

    groups, batch, axis = cut(op.groups), cut(op.batch) if op.divisible else op.batch, op.axes[0]
    if (rows := cut(axis.out, row_multiple)) < axis.out:
        axis = Axis((rows - 1) * axis.stride + axis.span, axis.kernel, axis.stride, axis.dilation)
    channels, filters = groups * op.group_channels, groups * op.group_filters
    return op.replace(
        batch=batch, groups=groups, channels=channels, filters=filters, axes=(axis, *op.axes[1:])
    )


def in_pieces(
    op: Conv, piece: Conv, role: str, run: Callable[..., jax.Array], *operands: jax.Array
) -> jax.Array:
    """Compute `role` by calling `run(piece, *slices of the operands)` in a loop.

    A weight operand may come in any form whose first axis runs through the groups.
    """
    if piece == op:
        return run(op, *operands)
    takes, gives, *_ = op.roles[role]
    axis, time = op.axes[0], op.spatial[0]
    banded = piece.axes[0] != axis
    wholes, parts = ((o.groups, o.samples, o.outs[0]) for o in (op, piece))
    counts = list(map(ceil_div, wholes, parts))
    adds = role == "conv_weight_grad" or (role == "conv_transpose" and banded)
    margins = [(axis.before, axis.overhang)] if banded else []

    def corner(slot: str, group: Any, sample: Any, row: Any) -> list[Any]:
        at = [jnp.zeros_like(row)] * (len(op.axes) + 2)
        if slot == "weight":
            at[0] = group * op.group_filters
        else:
            at[0], at[time] = sample, row * axis.stride if slot == "input" else row
            at[op.channel_axis] = group * (
                op.group_channels if slot == "input" else op.group_filters
            )
        return at

    def cut(slot: str, x: jax.Array, starts: list[Any], overlaps: list[Any]) -> jax.Array:
        if slot == "weight":
            rows = len(x) // op.groups
            return jax.lax.dynamic_slice_in_dim(x, starts[0] * rows, piece.groups * rows)
        x = pad_axes(x, time, margins) if slot == "input" else x  # Fuses into the slice.
        x = _slice(x, corner(slot, *starts), piece.shape(slot))
        if slot == "output" and adds:  # Leave out what the previous piece has added.
            dims, repeated = (op.channel_axis, 0, time), corner(slot, *overlaps)
            for dim in (dim for dim, whole, part in zip(dims, wholes, parts) if whole % part):
                x = jnp.where(jax.lax.broadcasted_iota(int, x.shape, dim) >= repeated[dim], x, 0)
        return x

    def step(index: jax.Array, result: jax.Array) -> jax.Array:
        nominal = [i * part for i, part in zip(jnp.unravel_index(index, counts), parts)]
        starts = [jnp.minimum(at, whole - part) for at, whole, part in zip(nominal, wholes, parts)]
        overlaps = [at - start for at, start in zip(nominal, starts)]
        slices = [cut(slot, x, starts, overlaps) for slot, x in zip(takes, operands)]
        # An update in place runs on one core, so no real work may fuse into it.
        value = flat(materialized(lambda: run(piece, *slices).astype(result.dtype)))
        at = corner(gives, *starts)[: value.ndim]
        value = value + _slice(result, at, value.shape) if adds else value
        return jax.lax.dynamic_update_slice(result, value, at, allow_negative_indices=False)

    def flat(x: jax.Array) -> jax.Array:
        """Loops over a kernel's short axes do not vectorise."""
        return merge_axes(x, 1, x.ndim - 1) if gives == "weight" else x

    zeros = jnp.zeros(op.shape(gives), accumulator(op.dtype) if adds else op.dtype)
    zeros = pad_axes(zeros, time, margins) if gives == "input" else flat(zeros)
    result = jax.lax.fori_loop(0, math.prod(counts), step, zeros)
    if gives == "input":
        return pad_axes(result, time, [(-before, -after) for before, after in margins])
    return result.reshape(op.shape(gives))


def in_blocks(
    op: Conv,
    cells: int,
    function: Callable[[jax.Array], jax.Array],
    x: jax.Array,
    axis: int,
    to: int,
) -> jax.Array:
    """Apply `function` to blocks of the channels on `axis`, and join the results along `to`.

    This shares out `cells` temporaries that grow with the weights, which pieces would not shrink.
    """
    least = math.ceil(excess(cells, op.dtype)) if op.groups == 1 else 1
    blocks = next((n for n in range(least, x.shape[axis]) if x.shape[axis] % n == 0), 1)
    if blocks == 1 or blocks > 4 * least:
        return function(x)
    size = x.shape[axis] // blocks

    def block(i: jax.Array) -> jax.Array:
        part = jax.lax.dynamic_slice_in_dim(x, i * size, size, axis, allow_negative_indices=False)
        return function(part)

    return merge_axes(moved(jax.lax.map(block, jnp.arange(blocks)), 0, to), to)


def _slice(x: jax.Array, corner: list[Any], shape: tuple[int, ...]) -> jax.Array:
    return jax.lax.dynamic_slice(x, corner, shape, allow_negative_indices=False)
