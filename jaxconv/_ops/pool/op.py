"""Pooling over regular or irregular windows.

A max pool has one winner per window, the number of the winning tap in row-major order. The mask
and both derivatives follow from it. The derivatives also take the "primal", the input that won, for
a form that would rather find the winners again.

With irregular windows every role takes, after its operands, one int32 array per axis of
[start, stop) bounds, shaped [batch or 1, channels or 1, windows, 2].
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis, Edge, ceil_div, is_static
from jaxconv._ops import tuning
from jaxconv._ops.op import Op, Role, merge_axes, split_axis


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pool(Op):
    roles: ClassVar[dict[str, Role]] = {
        "sum_pool": Role(("input",), "output"),
        "sum_pool_grad": Role(("output",), "input"),
        "max_pool": Role(("input",), "output", linear=False, sums=False),
        "max_pool_winner": Role(("input", "output"), "winner", linear=False, sums=False),
        "max_pool_jvp": Role(("input", "winner", "primal"), "output", sums=False),
        "max_pool_grad": Role(("output", "winner", "primal"), "input"),
    }

    shared: bool = True  # Whether all samples and channels have the same windows.

    @property
    def regular(self) -> bool:
        return isinstance(self.axes[0], Axis)

    @property
    def pads(self) -> bool:
        """Whether regular windows reach past the input."""
        return self.regular and any(axis.pads for axis in self.axes)

    @property
    def few_overlaps(self) -> bool:
        """Whether `covering` applies to every axis, and gives a short list."""
        return self.undilated and max(self.overlaps) <= tuning.UNROLLED_TAPS

    @property
    def undilated(self) -> bool:
        return all(self.step(i) == 1 for i in range(len(self.axes)))

    def given(self, operands: Sequence[Any]) -> "Pool":
        bounds = operands[-len(self.axes) :] if not self.regular else ()
        return self.replace(shared=all(table.shape[:2] == (1, 1) for table in bounds))

    def derivative(self, role: str) -> str:
        return "max_pool_jvp" if role == "max_pool" else role

    def shape(self, slot: str) -> tuple[int, ...]:
        return super().shape("input" if slot == "primal" else slot)

    def slot_dtype(self, slot: str) -> np.dtype:
        if slot != "winner":
            return self.dtype
        return np.dtype(np.uint8 if is_static(self.taps) and self.taps < 256 else np.int32)

    def along(self, i: int, table: jax.Array) -> jax.Array:
        """Shape a [batch or 1, channels or 1, n] table to broadcast along spatial axis `i`."""
        batch, channels, n = table.shape
        table = table.swapaxes(1, 2) if self.channel_last else table
        extents = [n if j == i else 1 for j in range(len(self.axes))]
        return table.reshape(self.arrange(batch, channels, extents))

    def bounds(self, i: int, bounds: Sequence[jax.Array]) -> jax.Array:
        """The [start, stop) table of axis `i`, for regular windows too. Padding is before 0."""
        if not self.regular:
            return bounds[i]
        axis = self.axes[i]
        starts = jnp.arange(axis.out, dtype=jnp.int32) * axis.stride - axis.before
        stops = jnp.minimum(starts + axis.span, axis.size)
        return jnp.stack([starts, stops], -1)[None, None].astype(jnp.int32)

    def starts(self, i: int, bounds: Sequence[jax.Array]) -> jax.Array:
        """The first cell of each window along axis `i`, shaped to broadcast."""
        return self.along(i, self.bounds(i, bounds)[..., 0])

    @property
    def overlaps(self) -> list[int]:
        """For each axis, the most windows that reach over one cell."""
        if self.regular:
            return [min(ceil_div(axis.span, axis.stride), axis.out) for axis in self.axes]
        return [axis.overlap for axis in self.axes]

    def covering(self, i: int, bounds: Sequence[jax.Array]) -> list[tuple[jax.Array, jax.Array]]:
        """For an undilated axis's cells: each window that may hold them, and their tap or -1."""
        axis, table = self.axes[i], self.bounds(i, bounds)
        indices = jnp.arange(axis.size, dtype=jnp.int32)
        if self.regular:
            first = jnp.maximum((indices + axis.before - axis.kernel) // axis.stride + 1, 0)[
                None, None
            ]
        else:
            method = "compare_all" if axis.out <= tuning.COMPARED_WINDOWS else "scan"
            search = functools.partial(jnp.searchsorted, v=indices, side="right", method=method)
            first = jax.vmap(jax.vmap(search))(table[..., 1])
        found = []
        for later in range(self.overlaps[i]):
            window = jnp.minimum(first + later, axis.out - 1)
            tap = indices - jnp.take_along_axis(table[..., 0], window, -1, mode="clip")
            found.append((window, jnp.where(first + later < axis.out, jnp.maximum(tap, -1), -1)))
        return found

    def stacked(self, i: int, x: jax.Array, fill: Any, bounds: Sequence[jax.Array]) -> jax.Array:
        """Replace spatial axis `i` by [windows, taps], with `fill` where a tap reads no cell."""
        axis, dim = self.axes[i], self.spatial[i]
        starts, stops = jnp.split(self.bounds(i, bounds), 2, -1)
        indices = starts + jnp.arange(axis.kernel, dtype=jnp.int32) * self.step(i)
        inside = self.along(i, merge_axes((indices >= 0) & (indices < stops), 2))
        values = jnp.where(inside, self.take(i, x, merge_axes(indices, 2)), fill)
        return split_axis(values, dim, axis.out, axis.kernel)

    def take(self, i: int, x: jax.Array, indices: jax.Array) -> jax.Array:
        """Gather along spatial axis `i`, by a [batch or 1, channels or 1, n] table."""
        if indices.shape[:2] == (1, 1):
            return jnp.take(x, indices[0, 0], self.spatial[i], mode="clip")
        return jnp.take_along_axis(x, self.along(i, indices), self.spatial[i], mode="clip")

    def step(self, i: int) -> int:
        """The cells between neighbouring taps along axis `i`."""
        return self.axes[i].dilation if self.regular else 1

    def tap_weight(self, i: int) -> int:
        """What one tap along axis `i` adds to a winner."""
        return math.prod(self.kernel[i + 1 :])

    def coordinates(self, winner: jax.Array, bounds: Sequence[jax.Array]) -> list[jax.Array]:
        """The winners' coordinates in the input, one array per axis."""
        found, rest = [], winner.astype(jnp.int32)
        for i in range(len(self.axes)):
            # Winners are never negative, so the cheaper truncating division serves.
            tap = jax.lax.div(rest, jnp.asarray(self.tap_weight(i), jnp.int32))
            rest -= tap * self.tap_weight(i)
            found.append((self.starts(i, bounds) + tap * self.step(i)).astype(jnp.int32))
        return list(map(Edge.source, self.edges, found, self.sizes)) if self.edges else found


def flat_index(coordinates: Sequence[jax.Array], sizes: Sequence[int]) -> jax.Array:
    """Coordinates as row-major indices into a plane."""
    index = sum(at * math.prod(sizes[i + 1 :]) for i, at in enumerate(coordinates))
    return jnp.asarray(index, jnp.int32)
