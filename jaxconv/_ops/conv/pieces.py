"""Runs a convolution a piece at a time, so that a lowering's temporaries stay small."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.core
import jax.numpy as jnp

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops import tuning
from jaxconv._ops.budget import excess
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.fusion import moved, unfused
from jaxconv._ops.op import accumulator, merge_axes


def _extents(op: Conv) -> list[int]:
    """What can be cut, in the order of cutting: groups, samples, and each axis's windows."""
    return [op.groups, op.samples, *op.outs]


def _piece(op: Conv, extents: Sequence[int]) -> Conv:
    groups, batch, *outs = extents
    axes = tuple(
        a if out == a.out else Axis((out - 1) * a.stride + a.span, a.kernel, a.stride, a.dilation)
        for a, out in zip(op.axes, outs)
    )
    return op.replace(
        groups=groups,
        channels=groups * op.group_channels,
        filters=groups * op.group_filters,
        batch=batch if op.divisible else op.batch,
        axes=axes,
    )


def piece_counts(op: Conv, piece: Conv) -> list[int]:
    return list(map(ceil_div, _extents(op), _extents(piece)))


def fitting(
    op: Conv, temporaries: Callable[[Conv], float], least_windows: int = 1, row_multiple: int = 1
) -> Conv:
    """The largest piece whose `temporaries`, in cells, fit the budget.

    It keeps about `least_windows` windows, and a multiple of `row_multiple` along the first axis.
    """
    extents = _extents(op)
    for i, size in enumerate(_extents(op)):
        times = excess(temporaries(_piece(op, extents)), op.dtype)
        if i > 0:
            times = min(times, math.prod(extents[1:]) / least_windows)
        if times <= 1 or (i == 1 and not op.divisible):
            continue
        multiple = row_multiple if i == 2 else 1
        units = ceil_div(size, multiple)
        least = min(math.ceil(times), units)
        # Pieces are equal, so the last overlaps its neighbour. Weigh that waste against more.
        _, count = min(
            (ceil_div(units, n) * n * (1 + tuning.PIECE_OVERHEAD * n / least), n)
            for n in range(least, min(2 * least, units) + 1)
        )
        extents[i] = min(ceil_div(units, count) * multiple, size)
    return _piece(op, extents)


def in_pieces(
    op: Conv, piece: Conv, role: str, run: Callable[..., jax.Array], *operands: jax.Array
) -> jax.Array:
    """Compute `role` by calling `run(piece, *slices of the operands)` in a loop.

    A weight may have any form whose first axis runs through the groups. As a result, it may come
    back with its other axes merged.
    """
    if piece == op:
        return run(op, *operands)
    takes, gives, *_ = op.roles[role]
    wholes, parts, counts = _extents(op), _extents(piece), piece_counts(op, piece)
    positions = [op.channel_axis, 0, *op.spatial]
    padded = [  # The axes on which a piece can reach into the padding.
        dim
        for dim, axis, part in zip(op.spatial, op.axes, piece.axes)
        if axis != part and max(axis.before, axis.overhang) > 0
    ]
    adds = gives == "weight" or (gives == "input" and piece.axes != op.axes)

    def corner(slot: str, starts: Sequence[Any]) -> list[Any]:
        """Where a piece starts in an array, which may be in the input's padding."""
        group, sample, *windows = starts
        if slot == "output":
            return [*op.arrange(sample, group * op.group_filters, windows)]
        cells = [
            at * axis.stride - (0 if axis == part else axis.before)
            for at, axis, part in zip(windows, op.axes, piece.axes)
        ]
        return [*op.arrange(sample, group * op.group_channels, cells)]

    def cut(slot: str, x: jax.Array, starts: Sequence[Any], overlaps: Sequence[Any]) -> jax.Array:
        if slot == "weight":
            rows = len(x) // op.groups
            return jax.lax.dynamic_slice_in_dim(x, starts[0] * rows, piece.groups * rows)
        at = corner(slot, starts)
        if slot == "input":
            return _padded_slice(x, padded, at, piece.shape(slot))
        x = _slice(x, at, piece.shape(slot))
        for dim, whole, part, repeated in zip(positions, wholes, parts, overlaps):
            if adds and whole % part:  # Leave out what the previous piece has added.
                first = repeated * (op.group_filters if dim == op.channel_axis else 1)
                x = jnp.where(jax.lax.broadcasted_iota(int, x.shape, dim) >= first, x, 0)
        return x

    def inside(value: jax.Array, corner: Sequence[Any]) -> tuple[jax.Array, list[Any]]:
        """An input's piece and its corner, shifted out of the padding."""
        at, shape = _within(op.shape("input"), corner, value.shape)
        return _padded_slice(value, padded, [a - b for a, b in zip(at, corner)], shape), at

    def step(index: jax.Array, result: jax.Array) -> jax.Array:
        nominal = [i * part for i, part in zip(jnp.unravel_index(index, counts), parts)]
        starts = [jnp.minimum(at, whole - part) for at, whole, part in zip(nominal, wholes, parts)]
        overlaps = [at - start for at, start in zip(nominal, starts)]
        slices = [cut(slot, x, starts, overlaps) for slot, x in zip(takes, operands)]
        # An update in place runs on one core, so no real work may fuse into it.
        value = unfused(lambda: run(piece, *slices).astype(result.dtype))
        if gives == "weight":  # Loops over a kernel's short axes do not vectorise.
            value = value.reshape(piece.groups, -1)
            at = [starts[0], jnp.zeros_like(starts[0])]
        else:
            at = corner(gives, starts)
            value, at = inside(value, at) if gives == "input" else (value, at)
        value = value + _slice(result, at, value.shape) if adds else value
        return jax.lax.dynamic_update_slice(result, value, at, allow_negative_indices=False)

    dtype = accumulator(op.dtype) if adds else op.dtype
    shape = (op.groups, op.cells(gives) // op.groups) if gives == "weight" else op.shape(gives)
    return jax.lax.fori_loop(0, math.prod(counts), step, jnp.zeros(shape, dtype))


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
    least = max(math.ceil(excess(cells, op.dtype)), 1) if op.groups == 1 else 1
    counts = range(least, min(4 * least + 1, x.shape[axis]))
    blocks = next((n for n in counts if x.shape[axis] % n == 0), 1)
    if blocks == 1:
        return function(x)
    size = x.shape[axis] // blocks

    def block(i: jax.Array) -> jax.Array:
        part = jax.lax.dynamic_slice_in_dim(x, i * size, size, axis, allow_negative_indices=False)
        return function(part)

    return merge_axes(moved(jax.lax.map(block, jnp.arange(blocks)), 0, to), to)


def _slice(x: jax.Array, corner: Sequence[Any], shape: Sequence[int]) -> jax.Array:
    return jax.lax.dynamic_slice(x, corner, shape, allow_negative_indices=False)


def _within(
    whole: Sequence[int], corner: Sequence[Any], shape: Sequence[int]
) -> tuple[list[Any], list[int]]:
    """The nearest corner and shape that lie in an array, and hold all of it that the given do."""
    shape = list(map(jax.core.min_dim, shape, whole))
    return [jnp.clip(at, 0, n - part) for at, n, part in zip(corner, whole, shape)], shape


def _padded_slice(
    x: jax.Array, padded: Sequence[int], corner: Sequence[Any], shape: Sequence[int]
) -> jax.Array:
    """A slice that may pass the ends of the `padded` axes, where it holds zeros.

    Only the slice is padded. XLA would lift a padded copy of the whole out of the loop.
    """
    at, inner = _within(x.shape, corner, shape)
    margins = [n if dim in padded else 0 for dim, n in enumerate(shape)]
    x = jax.lax.pad(_slice(x, at, inner), jnp.zeros((), x.dtype), [(n, n, 0) for n in margins])
    return _slice(x, [n + a - b for n, a, b in zip(margins, corner, at)], shape)
