"""A call of lax, read as a role of an op, and the geometry that such readings share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis
from jaxconv._ops.op import Op
from jaxconv._ops.windows import pad_axes

FLOATS = (jnp.bfloat16, jnp.float16, jnp.float32, jnp.float64)

# Called as `run(role, *operands)`, it computes a role of the reading's op.
Run = Callable[..., jax.Array]


class Reading(NamedTuple):
    op: Op
    role: str
    compute: Callable[..., jax.Array]  # `compute(run, *operands)` gives the call's result.


class Fit(NamedTuple):
    """Windows with no negative padding, and the cells that this leaves out at each axis's ends."""

    axes: tuple[Axis, ...]
    margins: tuple[tuple[int, int], ...]

    def crop(self, op: Op, x: jax.Array) -> jax.Array:
        return self._pad(op, x, -1)

    def restore(self, op: Op, x: jax.Array) -> jax.Array:
        """The transpose of `crop`."""
        return self._pad(op, x, 1)

    def _pad(self, op: Op, x: jax.Array, sign: int) -> jax.Array:
        pairs = [(sign * start, sign * end) for start, end in self.margins]
        return pad_axes(x, op.spatial[0], pairs) if any(map(any, pairs)) else x


def fit(axes: Sequence[Axis], windows: Sequence[Any]) -> Fit | None:
    """Give each axis this many windows. None if they read no cell of some axis."""
    fitted, margins = [], []
    for axis, count in zip(axes, map(int, windows)):
        axis = Axis(*map(int, axis)).with_windows(count)
        start = max(-axis.before, 0)
        end = -axis.after if -axis.after >= axis.stride else 0  # Fewer cells make no more windows.
        size, before, after = axis.size - start - end, max(axis.before, 0), max(axis.after, 0)
        fitted.append(axis._replace(size=size, before=before, after=after))
        margins.append((start, end))
    return Fit(tuple(fitted), tuple(margins)) if all(axis.size > 0 for axis in fitted) else None
