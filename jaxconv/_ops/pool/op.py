"""Pooling over regular or irregular windows.

A max pool has one winner per window, the number of the winning tap in row-major order. The mask
and both derivatives follow from it. With irregular windows every role takes, after its operands,
one int32 array per axis of [start, stop) bounds, shaped [batch or 1, channels or 1, windows, 2].
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis, is_static
from jaxconv._ops.op import Op, Role


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pool(Op):
    roles: ClassVar[dict[str, Role]] = {
        "sum_pool": Role(("input",), "output"),
        "sum_pool_grad": Role(("output",), "input"),
        "max_pool": Role(("input",), "output", linear=False, sums=False),
        "max_pool_winner": Role(("input", "output"), "winner", linear=False, sums=False),
        "max_pool_jvp": Role(("input", "winner"), "output", sums=False),
        "max_pool_grad": Role(("output", "winner"), "input"),
    }

    @property
    def regular(self) -> bool:
        return isinstance(self.axes[0], Axis)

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

    def starts(self, i: int, bounds: Sequence[jax.Array]) -> jax.Array:
        """The first cell of each window along axis `i`; negative in the padding."""
        if not self.regular:
            return self.along(i, bounds[i][..., 0])
        axis = self.axes[i]
        starts = jnp.arange(axis.out, dtype=jnp.int32) * axis.stride - axis.before
        return self.along(i, starts[None, None].astype(jnp.int32))

    def step(self, i: int) -> int:
        """The cells between neighbouring taps along axis `i`."""
        return self.axes[i].dilation if self.regular else 1

    def tap_weight(self, i: int) -> int:
        """What one tap along axis `i` adds to a winner."""
        return math.prod(self.kernel[i + 1 :])

    def coordinates(self, winner: jax.Array, bounds: Sequence[jax.Array]) -> list[jax.Array]:
        """The winners' coordinates in the input, one array per axis."""
        cells, rest = [], winner.astype(jnp.int32)
        for i in range(len(self.axes)):
            # Winners are never negative, so the cheaper truncating division serves.
            tap = jax.lax.div(rest, jnp.asarray(self.tap_weight(i), jnp.int32))
            rest -= tap * self.tap_weight(i)
            cells.append((self.starts(i, bounds) + tap * self.step(i)).astype(jnp.int32))
        return cells

    def flat_index(self, cells: Sequence[jax.Array]) -> jax.Array:
        """Coordinates as row-major indices into a plane of the input."""
        index = sum(cell * math.prod(self.sizes[i + 1 :]) for i, cell in enumerate(cells))
        return jnp.asarray(index, jnp.int32)
