"""Fast algorithms for one tile of a 1-d correlation, and the choice among them.

A tile of `outs` results of `taps` weights is `A.T @ ((G @ weights) * (B @ inputs))`: one product
for each row of the matrices, rather than `outs * taps`.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.tuning import JOINT_POINTS, LEAST_TILES, PASS

_LARGEST_TOOM_COOK = 9
_FOURIER_LENGTHS = (12, 16, 20, 24, 32, 40, 48, 64)
LONGEST = _FOURIER_LENGTHS[-1]


class Tile(NamedTuple):
    outs: int
    taps: int

    @property
    def inputs(self) -> int:
        return self.outs + self.taps - 1

    @property
    def points(self) -> int:
        return len(matrices(self)[0])


@functools.cache
def matrices(tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """B, G and A."""
    n = tile.inputs
    if min(tile) == 1:  # Nothing to save: one product for each result and weight.
        out, tap = np.indices(tile).reshape(2, -1)
        return np.eye(n)[out + tap], np.eye(tile.taps)[tap], np.eye(tile.outs)[out]
    if n <= _LARGEST_TOOM_COOK:
        # Toom-Cook, at points spread evenly round the projective line. They round less than the
        # usual 0, 1, -1, 2, -2.
        angles = np.pi * np.arange(n)[:, None] / n

        def powers(count: int) -> np.ndarray:
            return np.sin(angles) ** np.arange(count) * np.cos(angles) ** np.arange(count)[::-1]

        return np.linalg.inv(powers(n)).T, powers(tile.taps), powers(tile.outs)
    # Longer tiles need roots of unity to stay accurate: a real DFT, with each complex product
    # as three real ones.
    angles = 2 * np.pi / n * np.outer(np.arange(1, n // 2), np.arange(n))
    cos, sin, real = np.cos(angles), np.sin(angles), np.array([[1], [-1]]) ** np.arange(n)
    return (
        np.vstack([real, cos, sin, cos - sin]),
        np.vstack([real, cos, sin, cos + sin])[:, : tile.taps],
        np.vstack([real / 2, cos + sin, cos - sin, -sin])[:, : tile.outs] * 2 / n,
    )


@functools.cache
def _noise(tile: Tile) -> float:
    """The tile's rounding error on random data, relative to a direct sum's."""
    b, g, a = (np.square(matrix).sum(1) for matrix in matrices(tile))
    return math.sqrt((b * g * a).sum() / (tile.outs * tile.taps))


def joint_axes(tiles: tuple[Tile, ...]) -> list[list[Tile]]:
    """Runs of axes that are transformed by one Kronecker product."""
    runs: list[list[Tile]] = [[]]
    for tile in tiles:
        if runs[-1] and math.prod(t.points for t in [*runs[-1], tile]) > JOINT_POINTS:
            runs.append([])
        runs[-1].append(tile)
    return runs


def correlation(op: Conv, role: str) -> Conv:
    """The stride-1 convolution that does a role's work, with a stride's phases as more channels."""
    phases, axes = math.prod(axis.stride for axis in op.axes), []
    for axis in op.axes:
        taps, (skipped, before) = (
            ceil_div(axis.kernel, axis.stride),
            divmod(axis.before, axis.stride),
        )
        if role == "conv_transpose":
            backward = Axis(axis.out, taps, 1, axis.dilation, (taps - 1) * axis.dilation - skipped)
            axes.append(backward.with_windows(ceil_div(axis.size + before, axis.stride)))
        else:
            axes.append(Axis(axis.out, taps, 1, axis.dilation).with_windows(axis.out))
    sides = op.channels * phases, op.filters
    channels, filters = sides[::-1] if role == "conv_transpose" else sides
    return op.replace(batch=op.samples, channels=channels, filters=filters, axes=tuple(axes))


def count(tile: Tile, axis: Axis) -> int:
    """The tiles that cover an axis's outputs. A tile's outputs lie a dilation apart."""
    return ceil_div(ceil_div(axis.out, axis.dilation), tile.outs) * axis.dilation


def _cost(op: Conv, tiles: tuple[Tile, ...]) -> float:
    """An estimate of the time per sample, in multiply-adds."""

    def transform(side: str) -> float:
        size, total = math.prod(getattr(tile, side) for tile in tiles), 0
        for run in joint_axes(tiles):
            before = math.prod(getattr(tile, side) for tile in run)
            size *= math.prod(tile.points for tile in run) / before
            total += size * (before + PASS)
        return total

    depth = op.group_channels
    points, inputs, outs = (
        math.prod(getattr(t, n) for t in tiles) for n in ("points", "inputs", "outs")
    )
    per_tile = (
        points * depth * op.group_filters
        + depth * (inputs * PASS + transform("inputs"))
        + op.group_filters * (outs * PASS + transform("outs"))
    )
    number = math.prod(map(count, tiles, op.axes))
    # Transformed weights are written, packed and read again for every few hundred tiles.
    weights = depth * op.group_filters * (transform("taps") + 2 * points * PASS)
    return op.groups * number * (per_tile + weights / min(number * op.batch, 2 * LEAST_TILES))


@functools.lru_cache(maxsize=1024)
def best(op: Conv) -> tuple[Tile, ...]:
    """The cheapest tiles that keep float32's relative error near 5e-6 or below."""

    def candidates(axis: Axis) -> list[Tile]:
        taps = axis.kernel
        lengths = [*range(2, _LARGEST_TOOM_COOK + 1), *_FOURIER_LENGTHS * (taps > 3)]
        return [Tile(1, taps)] + [Tile(n - taps + 1, taps) for n in lengths if n > taps > 1]

    # The error of the sum over channels grows with the root of their number.
    depth = max(op.group_channels, op.group_filters, 512)
    allowed = 12 * math.sqrt(512 / depth)
    every = itertools.product(*map(candidates, op.axes))
    accurate = (tiles for tiles in every if math.prod(map(_noise, tiles)) <= max(allowed, 1))
    return min(accurate, key=functools.partial(_cost, op))
