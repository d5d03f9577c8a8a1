"""Shifted slices for kernels of any length: a loop over blocks of taps, each one fused sum.

The weight's gradient is such a sum too, with a run of the output's gradient for its kernel. Unlike
a reduction, that vectorises.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops import tuning
from jaxconv._ops.budget import affordable, padded_cells
from jaxconv._ops.conv.layouts import in_better_layout
from jaxconv._ops.conv.lowerings import shift
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.fusion import unfused
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.windows import pad_axes

type Runs = tuple[int, range]  # Their length, and their starts.


def _runs(count: int, most: int) -> list[Runs]:
    """Equal runs that cover `count`, and a shorter last one if no length divides it.

    Filling that out with zeros would turn an infinity into NaN.
    """
    even = [n for n in range(ceil_div(most, 2), most + 1) if count % n == 0]
    run = even[-1] if even else ceil_div(count, ceil_div(count, most))
    run = most if count > tuning.LANES * most else run  # Then the last run hardly matters.
    end = count - count % run
    return [(run, range(0, end, run)), (count - end, range(end, end + 1))][: 1 + (end < count)]


def _blocks(op: Conv, most: Sequence[int]) -> Iterator[tuple[Conv, jax.Array]]:
    """Unpadded ops with at most so many taps on each axis, each with a grid of its first taps."""
    cuts = list(map(_runs, op.kernel, most))
    for index in np.ndindex(*map(len, cuts)):
        kernel, starts = zip(*(cut[i] for cut, i in zip(cuts, index)))
        axes = tuple(
            Axis(a.reach - (a.kernel - k) * a.dilation, k, a.stride, a.dilation)
            for a, k in zip(op.axes, kernel)
        )
        taps = np.stack(np.meshgrid(*starts, indexing="ij"), -1)
        yield op.replace(axes=axes), jnp.asarray(taps, np.int32)


def _padded(op: Conv, x: jax.Array, extra: Sequence[int]) -> jax.Array:
    pairs = [(axis.before, max(axis.overhang + n, 0)) for axis, n in zip(op.axes, extra)]
    return unfused(lambda x: pad_axes(x, op.spatial[0], pairs), x) if np.any(pairs) else x


def _offsets(op: Conv, tap: jax.Array) -> jax.Array:
    return tap * np.int32([axis.dilation for axis in op.axes])


def _slice(x: jax.Array, first: int, corner: Any, sizes: Sequence[int]) -> jax.Array:
    at, shape = [np.int32(0)] * x.ndim, list(x.shape)
    at[first : first + len(sizes)], shape[first : first + len(sizes)] = corner, sizes
    return jax.lax.dynamic_slice(x, at, shape, allow_negative_indices=False)


def _most_taps(op: Conv) -> list[int]:
    """A block takes whole axes, from the last one on, while its terms stay few."""
    room, most = tuning.UNROLLED_TAPS // op.group_channels, []
    for size in reversed(op.kernel):
        most.insert(0, min(size, room))
        room = max(room // size, 1)
    return most


def conv(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    rank = len(op.axes)
    x, weight = _padded(op, x, [0] * rank), split_axis(shift.by_tap(op, weight), 0, *op.kernel)

    def add(block: Conv, y: jax.Array, tap: jax.Array) -> tuple[jax.Array, None]:
        cells = _slice(x, op.spatial[0], _offsets(op, tap), block.sizes)
        weights = merge_axes(_slice(weight, 0, tap, block.kernel), 0, rank)
        return y + shift.total(block, cells, weights), None

    def total() -> jax.Array:
        y = jnp.zeros(op.shape("output"), op.dtype)
        y = split_axis(y, op.channel_axis, op.groups, op.group_filters)
        for block, taps in _blocks(op, _most_taps(op)):
            y, _ = jax.lax.scan(functools.partial(add, block), y, taps.reshape(-1, rank))
        return y

    return merge_axes(unfused(total), op.channel_axis)


def conv_transpose(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    return conv(op.flipped(), y, op.flip(weight))


def _summed_axis(op: Conv) -> int:
    """The innermost spatial axis that leaves the vectors to another, if there is one."""
    return max(len(op.axes) - (1 if op.channel_last else 2), 0)


def _run_sums(block: Conv, runs: Runs, x: jax.Array, y: jax.Array, corner: jax.Array) -> jax.Array:
    """Like y, but with two axes for the summed one: its runs of windows, and the block's taps."""
    i, first = _summed_axis(block), 1 if block.channel_last else 4
    (run, starts), axis, sizes = runs, block.axes[i], list(block.sizes)
    # Each run gets a row, of which its taps are a slice. XLA would store a gather of them.
    sizes[i] = axis.span if len(starts) == 1 else len(starts) * run * axis.stride
    index = [slice(None, None, axis.stride) for axis in block.axes]
    index[i : i + 1] = slice(None), slice(0, axis.span, axis.dilation)

    def term(window: int) -> jax.Array:
        step = np.int32([window * axis.stride * (j == i) for j in range(len(sizes))])
        rows = split_axis(_slice(x, first, corner + step, sizes), first + i, len(starts), -1)
        factors = jax.lax.slice_in_dim(
            y, window, window + starts[-1] - starts[0] + 1, run, first + i
        )
        return rows[*[slice(None)] * first, *index] * jnp.expand_dims(factors, first + i + 1)

    return functools.reduce(jax.lax.add, map(term, range(starts[0], starts[0] + run)))


def _most_gradient_taps(op: Conv) -> list[int]:
    """Along the summed axis, as many as lie within a run. On the others, one."""
    i, most = _summed_axis(op), [1] * len(op.axes)
    (run, starts), axis = _window_runs(op)[0], op.axes[i]
    within = (
        ceil_div(run * axis.stride, axis.dilation) if len(starts) > 1 else tuning.LOOPED_WINDOWS
    )
    most[i] = min(axis.kernel, within)
    return most


def _window_runs(op: Conv) -> list[Runs]:
    windows = op.outs[_summed_axis(op)]
    return _runs(windows, min(windows, tuning.LOOPED_WINDOWS))


def conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    rank, i, runs = len(op.axes), _summed_axis(op), _window_runs(op)
    run, starts = runs[0]
    x = _padded(
        op, x, [run * a.stride * (j == i and len(starts) > 1) for j, a in enumerate(op.axes)]
    )
    x = split_axis(x, op.channel_axis, op.groups, 1, op.group_channels)
    y = split_axis(y, op.channel_axis, op.groups, op.group_filters, 1)
    kept = [i + 2, *range(rank + 2, rank + 5)] if op.channel_last else [1, 2, 3, i + 5]

    def gradient(block: Conv, tap: jax.Array) -> jax.Array:
        """[taps, groups, filters, channels]"""
        sums = [
            unfused(functools.partial(_run_sums, block, each), x, y, _offsets(op, tap))
            for each in runs
        ]
        summed = [axis for axis in range(x.ndim + 1) if axis not in kept]
        found = functools.reduce(jax.lax.add, [each.sum(summed, op.dtype) for each in sums])
        return found if op.channel_last else jnp.moveaxis(found, -1, 0)

    parts = []
    for block, taps in _blocks(op, _most_gradient_taps(op)):
        part = jax.lax.map(functools.partial(gradient, block), taps.reshape(-1, rank))
        part = part.reshape(*taps.shape[:-1], block.taps, -1)
        parts.append(merge_axes(jnp.moveaxis(part, rank, i + 1), i))
    return op.weight_from("KFC", jnp.concatenate(parts, i))


def _suits(op: Conv, role: str) -> bool:
    narrow = max(op.group_channels, op.group_filters) <= tuning.UNROLLED_TAPS
    return narrow and (op.flippable or role != "conv_transpose")


def _gradient_slowdown(op: Conv) -> float:
    if op.channel_last:
        return (1 + tuning.LANES / op.groups) * min(op.group_channels * op.group_filters, 2)
    lanes = op.outs[-1]
    if len(op.axes) == 1:  # The vectors run along a block's few taps, and must be full.
        taps = _runs(op.taps, _most_gradient_taps(op)[0])[0][0]
        lanes = taps / 4 if taps % tuning.LANES else taps
    return 1.5 * (1 + tuning.LANES / lanes) * min(op.axes[-1].stride, 2)


def _cost(op: Conv, role: str) -> float:
    if role == "conv_transpose":
        return _cost(op.flipped(), "conv")
    if role == "conv":
        most, sums = _most_taps(op), 0
        slow = shift.slowdown(op, math.prod(most))
    elif op.taps == 1:  # No partial sum would share its loads with another.
        return math.inf
    else:
        most, slow = _most_gradient_taps(op), _gradient_slowdown(op)
        sums = op.cells("output") * op.group_channels * math.prod(most) / _window_runs(op)[0][0]
    if not affordable(op, max(padded_cells(op), sums)):
        return math.inf
    each_pass = (op.cells("input") + op.cells("output")) * tuning.FOLDED + sums * tuning.COPY
    padding = padded_cells(op) * any(axis.pads for axis in op.axes) * tuning.COPY / 2
    passes = math.prod(map(ceil_div, op.kernel, most))
    return op.products * tuning.FUSED * slow + passes * (each_pass + tuning.LOOP_STEP) + padding


LOWERING = in_better_layout(
    Lowering[Conv](
        name="loop", functions=[conv, conv_transpose, conv_weight_grad], suits=_suits, cost=_cost
    )
)
