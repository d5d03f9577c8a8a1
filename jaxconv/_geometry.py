"""Where windows lie along one axis: frozen, hashable numbers, shared by every op.

Under `jax.export` a size, and whatever follows from it, may be a symbolic dimension.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.core
import numpy as np


def is_static(*sizes: Any) -> bool:
    """Whether all are plain ints. Symbolic sizes raise on `<` and are silently unequal on `==`."""
    return all(isinstance(size, int) for size in sizes)


def ceil_div(a: Any, b: int) -> Any:
    return (a + b - 1) // b


def flat_steps(shape: Sequence[int], cell: int = 1) -> list[int]:
    """Along each axis of a row-major array whose cells are this long."""
    return [math.prod(shape[i + 1 :]) * cell for i in range(len(shape))]


class Axis(NamedTuple):
    """Regular windows. Tap `t` of window `i` reads cell `i*stride + t*dilation - before`."""

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0  # Negative where a transposed convolution adds cells that no window reaches.

    @property
    def span(self) -> int:
        """The cells from a window's first tap to its last."""
        return self.dilation * (self.kernel - 1) + 1

    @property
    def out(self) -> int:
        """The number of windows."""
        return (self.padded - self.span) // self.stride + 1

    @property
    def reach(self) -> int:
        """The cells, padding included, from the first window's start to the last one's end."""
        return self.reach_of(self.out)

    @property
    def overhang(self) -> int:
        """How far the last window passes the input; negative where it leaves cells unread."""
        return self.reach - self.before - self.size

    @property
    def pads(self) -> bool:
        """Whether windows reach past the input."""
        return bool(self.before or self.overhang > 0)

    @property
    def abutting(self) -> bool:
        """Whether the windows lie side by side, with no overlap and no gap."""
        return self.span == self.kernel and (self.stride == self.kernel or self.out == 1)

    @property
    def padded(self) -> int:
        """The length with the padding."""
        return self.before + self.size + self.after

    def place(self, window: Any, tap: Any) -> Any:
        """Where a tap reads. The input starts at 0."""
        return window * self.stride + tap * self.dilation - self.before

    def reach_of(self, windows: int) -> int:
        """The `reach` of any number of windows."""
        return (windows - 1) * self.stride + self.span

    def with_windows(self, out: int) -> "Axis":
        """The same axis, padded or cropped at its end to hold exactly `out` windows."""
        return self._replace(after=self.reach_of(out) - self.before - self.size)


class Edge(NamedTuple):
    """The part of an axis's padding that copies cells of the input."""

    mode: str = "zeros"
    before: int = 0
    after: int = 0

    @classmethod
    def of(cls, mode: str, axis: Axis, after: Any = None) -> "Edge":
        """All the padding that windows read, or at most `after` cells of it at the end."""
        if mode == "zeros":
            return cls()
        read = jax.core.max_dim(axis.overhang, 0)
        return cls(mode, axis.before, read if after is None else jax.core.min_dim(read, after))

    @property
    def copies(self) -> bool:
        return self[1:] != (0, 0)

    @property
    def most_reads(self) -> int:
        """About the most windows that read one cell through its copies."""
        width = max(self[1:])
        return width * (width + 1) // 2 if self.mode == "replicate" else width

    def extend(self, axis: Axis) -> Axis:
        """The same windows, once the copies are part of the input."""
        size, before = self.before + axis.size + self.after, axis.before - self.before
        return axis._replace(size=size, before=before, after=axis.after - self.after)

    def read(self, places: np.ndarray, size: int) -> np.ndarray:
        """The cell at each of these places, or that it copies; -1 where there is none."""
        inside = (places >= -self.before) & (places < size + self.after)
        return np.where(inside, self.source(places, size), -1)

    def source(self, cells: Any, size: Any) -> Any:
        """The cell that each of an array of them copies. The input starts at 0."""
        if self.mode == "circular":
            return cells % size
        if self.mode in ("zeros", "replicate"):
            return cells.clip(0, size - 1)
        # Fold about the middle of a period, in steps that cannot overflow.
        half = size if self.mode == "symmetric" else jax.core.max_dim(size - 1, 1)
        turned, rest = cells // half % 2, cells % half
        return ((1 - turned) * rest + turned * (size - 1 - rest)).clip(0, size - 1)


class Regions(NamedTuple):
    """Irregular windows, in ascending order. Their bounds travel as arrays, and may be traced."""

    size: int
    kernel: int  # No window is wider.
    out: int
    overlap: int  # No cell lies in more windows.
