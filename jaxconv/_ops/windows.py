"""Reading windows from arrays, shared by convolutions, unfold and pools."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops import target
from jaxconv._ops.fusion import moved, unfused
from jaxconv._ops.op import merge_axes
from jaxconv._ops.tuning import MASKED_TAPS, UNROLLED_TAPS


def transposed(linear: Callable[[Any], Any], shape: Sequence[int], y: jax.Array) -> jax.Array:
    """Apply to `y` the transpose of a linear function of an array of this shape.

    Not for products of integers, which JAX takes for tangents and turns into booleans.
    """
    like = jax.typeof(y)  # Under shard_map, the array varies over the same mesh axes.
    x = like.update(shape=tuple(shape), sharding=like.sharding.update(spec=jax.P()))
    return jax.linear_transpose(linear, x)(y)[0]


def pad_axes(
    x: jax.Array, first: int, pairs: Sequence[tuple[int, int]], fill: Any = 0
) -> jax.Array:
    """Pad consecutive axes, starting at `first`. Negative amounts crop."""
    config = [(0, 0, 0)] * x.ndim
    config[first : first + len(pairs)] = [(before, after, 0) for before, after in pairs]
    return jax.lax.pad(x, np.asarray(fill, x.dtype), config)


def pairwise(combine: Callable[[Any, Any], Any], terms: Sequence[Any]) -> Any:
    """Reduce in order, as a balanced tree, so that the steps need not wait for each other."""
    half = len(terms) // 2
    return (
        combine(pairwise(combine, terms[:half]), pairwise(combine, terms[half:]))
        if half
        else terms[0]
    )


def ranks(keys: np.ndarray) -> np.ndarray:
    """Each entry's place among those with its key, for sorted keys."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)


def outer_sum(tables: Iterable[np.ndarray]) -> np.ndarray:
    """Every sum of one entry from each table, with the last table's running fastest."""
    first, *rest = tables
    for table in rest:
        first = (first[:, None] + table).reshape(-1, *table.shape[1:])
    return first


def grouped(keys: np.ndarray, entries: np.ndarray, count: int) -> np.ndarray:
    """[key, entry, ...], filled out with -1."""
    order = np.argsort(keys, kind="stable")
    places = ranks(keys[order])
    table = np.full((count, places.max(initial=0) + 1, *entries.shape[1:]), -1)
    table[keys[order], places] = entries[order]
    return table


def piece_starts(count: int, width: int) -> np.ndarray:
    """Of equal pieces that cover so many cells. The last is moved back to end with them."""
    return np.minimum(np.arange(0, count, width), count - width)


def readers(cells: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn a [window, tap] table of cells, or -1, into two of [cell, reader]: windows and taps.

    A cell with fewer readers than others has taps of -1.
    """
    windows, taps = np.nonzero(cells >= 0)
    table = grouped(cells[windows, taps], np.column_stack([windows, taps]), size).astype(np.int32)
    return np.maximum(table[..., 0], 0), table[..., 1]


def taps(
    x: jax.Array, first: int, axes: Sequence[Axis], fill: Any = 0, masked: bool = True
) -> list[jax.Array]:
    """For each tap, in row-major order, what it reads in every window. `axes` start at `first`."""
    kernel = [axis.kernel for axis in axes]
    if not masked or math.prod(kernel) > MASKED_TAPS:
        x = pad_axes(x, first, [(axis.before, max(axis.overhang, 0)) for axis in axes], fill)
        axes = [
            Axis(n, *axis[1:4]).with_windows(axis.out) for n, axis in zip(x.shape[first:], axes)
        ]

    def read(tap: tuple[int, ...]) -> jax.Array:
        index, pads = [slice(None)] * first, []
        for t, axis in zip(tap, axes):
            offset = t * axis.dilation - axis.before
            low = min(max(ceil_div(-offset, axis.stride), 0), axis.out)
            high = max(min(ceil_div(axis.size - offset, axis.stride), axis.out), low)
            start, last = (i * axis.stride + offset for i in (low, high - 1))
            index.append(slice(start, last + 1, axis.stride) if high > low else slice(0))
            pads.append((low, axis.out - high))
        return pad_axes(x[tuple(index)], first, pads, fill)

    return [read(tap) for tap in np.ndindex(*kernel)]


def patches(x: jax.Array, first: int, axes: Sequence[Axis], position: int) -> jax.Array:
    """All taps in one array, along a new axis at `position`, outside the spatial ones."""
    rank, abutting = len(axes), all(axis.abutting for axis in axes)
    few = math.prod(axis.kernel for axis in axes) <= UNROLLED_TAPS
    if few and not abutting and not target.current().cpu:
        return jnp.stack(taps(x, first, axes), position)
    x = pad_axes(x, first, [(axis.before, axis.overhang) for axis in axes])
    if abutting:
        split = [n for axis in axes for n in (axis.out, axis.kernel)]
        x = x.reshape(*x.shape[:first], *split, *x.shape[first + rank :])
        places = range(first + 1, first + 2 * rank, 2), range(position, position + rank)
        return merge_axes(moved(x, *places), position, rank)

    # One gather of whole slabs writes each cell once, where a CPU would copy a stack twice.
    every_tap = np.array(list(np.ndindex(*(axis.kernel for axis in axes))))
    offsets = (every_tap * [axis.dilation for axis in axes]).astype(np.int32)
    slab, strides = list(x.shape), [1] * x.ndim
    for i, axis in enumerate(axes, first):
        slab[i], strides[i] = axis.reach - axis.span + 1, axis.stride
    strides.insert(position, 1)
    kept = tuple(i for i in range(x.ndim + 1) if i != position)
    numbers = jax.lax.GatherDimensionNumbers(kept, (), tuple(range(first, first + rank)))

    def gather(x: jax.Array) -> jax.Array:
        slabs = jax.lax.gather(x, offsets, numbers, tuple(slab), mode="promise_in_bounds")
        return jax.lax.slice(slabs, [0] * slabs.ndim, slabs.shape, strides)

    return unfused(gather, x)
