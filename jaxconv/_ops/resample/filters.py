"""Where interpolation reads along one axis, and with which weights."""

import functools
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import is_static
from jaxconv._ops.windows import readers

RADII = {"linear": 1, "cubic": 2, "lanczos": 3}

# Past this length, float32 cannot tell the middles of neighbouring cells apart.
_SINGLE_LENGTH = 2**22


class Rescaling(NamedTuple):
    size: int
    out: int
    filter: str  # "nearest", or one of `RADII`.
    # Whether position i is the "start" or the "middle" of output i. With "corners" it is the start,
    # and the first and last outputs lie on the first and last cells.
    anchor: str
    step: float | None = None  # The cells from one output to the next, if the sizes do not say.
    antialias: bool = False  # Whether the filter widens with the step.
    # Each is 0 or 1, or symbolic: whether the sizes give the step anyway, and whether it is 0.
    by_sizes: Any = 0
    still: Any = 0

    @property
    def static(self) -> bool:
        return is_static(self.size, self.out, self.by_sizes, self.still)

    @property
    def repeats(self) -> bool:
        """Whether each cell is only copied, equally often, as `repeat` does."""
        times = self.out // self.size
        if self.filter != "nearest" or not is_static(times) or times * self.size != self.out:
            return False
        if not self.static:  # The rounding of another step could move an edge.
            return times.bit_count() == 1 and self.step in (None, 1 / times)
        return np.array_equal(table_of(self, False).cells[:, 0], np.arange(self.out) // times)


class Table(NamedTuple):
    """Two arrays of [result, tap]. A tap of weight zero reads nothing, not even a NaN."""

    cells: Any
    weights: Any


def table_of(axis: Rescaling, double: bool) -> Table:
    """In NumPy, unless a size is symbolic."""
    return _static_table(axis, double) if axis.static else _table(jnp, axis, double)


@functools.lru_cache(maxsize=16)
def _static_table(axis: Rescaling, double: bool) -> Table:
    return _table(np, axis, double or max(axis.size, axis.out) > _SINGLE_LENGTH)


@functools.lru_cache(maxsize=16)
def transposed_table_of(axis: Rescaling, double: bool) -> Table:
    cells, weights = table_of(axis, double)
    outputs, taps = readers(np.where(weights == 0, -1, cells), axis.size)
    return Table(outputs, np.where(taps < 0, 0, weights[outputs, taps]))


def _table(xp: Any, axis: Rescaling, double: bool) -> Table:
    # Positions round as the peers' do, in the input's precision.
    real = functools.partial(xp.asarray, dtype=np.float64 if double else np.float32)
    if axis.anchor == "corners":
        step = real(axis.size - 1) / xp.maximum(real(axis.out - 1), 1) * (real(axis.out) > 1)
    else:
        step = real(axis.size) / real(axis.out)
        step = step if axis.step is None else xp.where(real(axis.by_sizes), step, real(axis.step))
    step = step * (1 - real(axis.still))
    middle = 0.5 * (axis.anchor == "middle" or axis.antialias)
    at = ((real(xp.arange(axis.out)) + middle) * step)[:, None]

    if axis.filter == "nearest":
        cells, weights = at, xp.ones_like(at)
    elif axis.antialias:  # Taps past the ends are left out, and the others scaled up.
        width = max(float(step), 1)
        reach = RADII[axis.filter] * width
        cells = np.maximum(np.floor(at - reach + 0.5), 0)
        cells = cells + np.arange(min(2 * math.ceil(reach) + 1, axis.size))
        weights = _weights(xp, axis, (cells + 0.5 - at) / width) * (cells < axis.size)
        weights /= weights.sum(1, keepdims=True)
    else:  # Taps past the ends read the last cell.
        at, radius = at - middle, RADII[axis.filter]
        at = xp.clip(at, 0, real(axis.size - 1)) if axis.filter == "linear" else at
        cells = xp.floor(at) + xp.arange(1 - radius, radius + 1)[None]
        weights = _weights(xp, axis, cells - at)
    return Table(xp.clip(cells.astype(np.int32), 0, xp.asarray(axis.size - 1, np.int32)), weights)


def _weights(xp: Any, axis: Rescaling, distance: Any) -> Any:
    d = xp.abs(distance)
    if axis.filter == "linear":
        return xp.maximum(1 - d, 0)
    if axis.filter == "lanczos":
        return xp.sinc(d) * xp.sinc(d / 3) * ((d < 3) & ((d % 1 != 0) | (d == 0)))
    a = -0.5 if axis.antialias else -0.75  # Keys's cubic, with Pillow's constant or OpenCV's.
    inner, outer = ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2
    return xp.where(d <= 1, inner, outer * (d < 2))
