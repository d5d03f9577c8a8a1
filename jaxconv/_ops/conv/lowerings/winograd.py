"""Fewer multiplications for dense kernels: transform tiles, multiply point by point, transform back.

Every step is a gather of whole channel vectors or a matrix product. Strides and dilations live in
the gathers' tables: a stride's phases become more channels, and a dilation interleaves tiles.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis, ceil_div
from jaxconv._ops.conv import pieces, tiles
from jaxconv._ops.conv.guard import guarded
from jaxconv._ops.conv.lowerings import matmul
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.conv.tiles import Tile
from jaxconv._ops.op import merge_axes
from jaxconv._ops.staging import materialized
from jaxconv._ops.windows import pad_axes, transposed

Tiles = tuple[Tile, ...]
_CELLS, _TAPS, _OUTS = range(3)  # Which of a tile's matrices.

import os
UBUDGET = int(os.environ.get("UB", 10)) * 2**20


def suits(op: Conv) -> bool:
    plain = all(1 in (axis.stride, axis.dilation) and axis.stride <= axis.kernel for axis in op.axes)
    return plain and matmul.suits(op) and math.prod(op.sizes) < 2**26


def _table(tile: Tile, axis: Axis, length: int, stride: int = 1, before: int = 0) -> np.ndarray:
    """The cell at each [place in a tile, tile, phase of the stride]."""
    block, rest = np.divmod(np.arange(tiles.count(tile, axis)), axis.dilation)
    steps = (np.arange(length)[:, None] + block * tile.outs) * axis.dilation + rest
    return steps[:, :, None] * stride + np.arange(stride) - before


def _joined(tables: Sequence[np.ndarray], sizes: Sequence[int]) -> np.ndarray:
    """The axes' tables as one, of flat indices. Padding gets the index one past the plane."""
    flat, inside = np.zeros((1, 1, 1), np.int32), np.ones((1, 1, 1), bool)
    for table, size in zip(tables, sizes):
        ones, old = np.ones(table.shape, np.int32), np.ones(flat.shape, np.int32)
        flat = np.kron(flat * size, ones) + np.kron(old, table)
        inside = np.kron(inside, (table >= 0) & (table < size))
    return np.where(inside, flat, math.prod(sizes)).astype(np.int32)


def _transform(op: Conv, plan: Tiles, which: int, x: jax.Array, back: bool = False) -> jax.Array:
    """Take the first axis from a tile's places to its points, or `back` by the transposed map."""
    runs = tiles.joint_axes(plan)
    matrices = [functools.reduce(np.kron, [tiles.matrices(t)[which] for t in run]) for run in runs]
    matrices = [m.T if back else m for m in matrices]
    sizes, rest = [m.shape[1] for m in matrices], x.shape[1:]
    for i in reversed(range(len(runs))) if not back else range(len(runs)):
        x = x.reshape(math.prod(sizes[:i]), sizes[i], math.prod([*sizes[i + 1 :], *rest]))
        matrix = jnp.broadcast_to(matrices[i].astype(op.dtype), (len(x), *matrices[i].shape))
        x, sizes[i] = jnp.matmul(matrix, x, precision=op.precision), len(matrices[i])
    return x.reshape(math.prod(sizes), *rest)


def _encode(op: Conv, plan: Tiles, which: int, x: jax.Array, table: np.ndarray) -> jax.Array:
    """[points, groups, batch * tiles, phases * channels]"""
    rows = pad_axes(merge_axes(jnp.moveaxis(x, op.channel_axis, -1), 1, len(op.axes)), 1, [(0, 1)])
    x = materialized(lambda rows: jnp.take(rows, table, 1, mode="clip").swapaxes(0, 1), rows)
    x = _transform(op, plan, which, x)
    x = jnp.moveaxis(x.reshape(*x.shape[:-1], op.groups, x.shape[-1] // op.groups), -2, 1)
    return merge_axes(merge_axes(x, 4), 2)


def _decode(op: Conv, plan: Tiles, y: jax.Array, table: np.ndarray, sizes: Sequence[int]) -> jax.Array:
    """Undo `_encode`'s arrangement, for a table that holds each cell at most once."""
    _, count, phases = table.shape
    y = y.reshape(*y.shape[:2], op.batch, count, phases, y.shape[-1] // phases)
    y = _transform(op, plan, _OUTS, merge_axes(jnp.moveaxis(y, 1, -2), 4), back=True)
    source = np.full(math.prod(sizes) + 1, -1, np.int32)
    source[table.ravel()] = np.arange(table.size)
    place, rest = np.divmod(source[:-1].clip(0), count * phases)

    def rows(y: jax.Array) -> jax.Array:
        found = y.at[place, :, rest].get(mode="promise_in_bounds").swapaxes(0, 1)
        return found if source[:-1].min() >= 0 else jnp.where(source[:-1, None] >= 0, found, 0)

    y = materialized(rows, merge_axes(y, 2))
    y = y if op.channel_last else materialized(lambda y: y.swapaxes(1, 2), y)
    return y.reshape(op.arrange(op.batch, y.shape[-1 if op.channel_last else 1], sizes))


def _input_table(op: Conv, plan: Tiles) -> np.ndarray:
    return _joined([_table(t, a, t.cells, a.stride, a.before) for t, a in zip(plan, op.axes)], op.sizes)


def _output_table(op: Conv, plan: Tiles) -> np.ndarray:
    return _joined([_table(t, a, t.outs) for t, a in zip(plan, op.axes)], op.outs)


def _by_phase(op: Conv, plan: Tiles, weight: jax.Array) -> jax.Array:
    """[groups, filters, channels, *kernel] to [taps of a phase, groups, phases, channels, filters]."""
    rank = len(op.axes)
    weight = pad_axes(weight, 3, [(0, t.taps * a.stride - a.kernel) for t, a in zip(plan, op.axes)])
    weight = weight.reshape(*weight.shape[:3], *(n for t, a in zip(plan, op.axes) for n in (t.taps, a.stride)))
    weight = weight.transpose(*range(3, 3 + 2 * rank, 2), 0, *range(4, 4 + 2 * rank, 2), 2, 1)
    return merge_axes(merge_axes(weight, 0, rank), 2, rank)


def _blocks(op: Conv, plan: Tiles, channels: int) -> int:
    """Into how many blocks to cut these channels, for the transformed weights to stay small."""
    cells = math.prod(t.points * a.stride for t, a in zip(plan, op.axes)) * op.filters * op.group_channels
    least = math.ceil(cells * op.dtype.itemsize / UBUDGET) if op.groups == 1 and op.divisible else 1
    return next((n for n in range(least, 4 * least) if channels % n == 0), 1)


def _each(function: Callable[[jax.Array], jax.Array], x: jax.Array, axis: int, blocks: int, to: int) -> jax.Array:
    """Apply `function` to blocks of `x` along `axis`, and join the results along `to`."""
    if blocks == 1:
        return function(x)
    size = x.shape[axis] // blocks
    results = jax.lax.map(lambda i: function(jax.lax.dynamic_slice_in_dim(x, i * size, size, axis)), jnp.arange(blocks))
    return merge_axes(jnp.moveaxis(results, 0, to), to)


def _grouped(op: Conv, weight: jax.Array) -> jax.Array:
    return weight.reshape(op.groups, op.group_filters, *weight.shape[1:])


def _forward(plan: Tiles, op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    x = _encode(op, plan, _CELLS, x, _input_table(op, plan))

    def block(weight: jax.Array) -> jax.Array:
        weight = materialized(functools.partial(_by_phase, op, plan), weight)
        y = jnp.matmul(x, merge_axes(_transform(op, plan, _TAPS, weight), 2), precision=op.precision)
        return _decode(op, plan, y, _output_table(op, plan), op.outs)

    return _each(block, _grouped(op, weight), 1, _blocks(op, plan, op.filters), op.channel_axis)


def _backward_axis(tile: Tile, axis: Axis) -> tuple[Axis, int]:
    """The stride-1 correlation from the output to each phase of the input, and its first cell."""
    skipped, before = divmod(axis.before, axis.stride)
    backward = Axis(axis.out, tile.taps, 1, axis.dilation, (tile.taps - 1) * axis.dilation - skipped)
    return backward.with_windows(ceil_div(axis.size + before, axis.stride)), before


def _input_grad(plan: Tiles, op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    backward = list(map(_backward_axis, plan, op.axes))
    reads = [_table(t, b, t.cells, 1, b.before) for t, (b, _) in zip(plan, backward)]
    writes = [_table(t, b, t.outs, a.stride, before) for t, a, (b, before) in zip(plan, op.axes, backward)]
    y = _encode(op, plan, _CELLS, y, _joined(reads, op.outs))

    def block(weight: jax.Array) -> jax.Array:
        weight = materialized(lambda w: jnp.moveaxis(_by_phase(op, plan, w)[::-1], 4, 2), weight)
        x = jnp.matmul(y, merge_axes(_transform(op, plan, _TAPS, weight), 3), precision=op.precision)
        return _decode(op, plan, x, _joined(writes, op.sizes), op.sizes)

    return _each(block, _grouped(op, weight), 2, _blocks(op, plan, op.channels), op.channel_axis)


def _weight_grad(plan: Tiles, op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    x = _encode(op, plan, _CELLS, x, _input_table(op, plan))

    def block(y: jax.Array) -> jax.Array:
        y = _encode(op, plan, _OUTS, y, _output_table(op, plan))
        weight = _transform(op, plan, _TAPS, jnp.matmul(y.mT, x, precision=op.precision), back=True)
        taps, groups, filters, depth = weight.shape
        weight = weight.reshape(taps, groups, filters, depth // op.group_channels, op.group_channels)
        shape = (groups, filters, op.group_channels, *op.kernel)
        return merge_axes(materialized(lambda w: transposed(functools.partial(_by_phase, op, plan), shape, jnp.moveaxis(w, 2, 4)), weight), 0)

    return _each(block, y, op.channel_axis, _blocks(op, plan, op.filters), 0)


def _run(role: str, run: Callable[..., jax.Array], op: Conv, *operands: jax.Array) -> jax.Array:
    plan = tiles.best(op if op.divisible else op.replace(batch=1))
    points = math.prod(t.points * tiles.count(t, a) for t, a in zip(plan, op.axes))
    depth = op.channels * math.prod(axis.stride for axis in op.axes)
    cells = op.batch * points * (depth + op.filters) if op.divisible else 0
    piece = pieces.fitting(op, cells, plan[0].outs * op.axes[0].dilation)
    return pieces.in_pieces(op, piece, role, functools.partial(run, plan), *operands)


@guarded
def forward(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    return _run("forward", _forward, op, x, weight)


@guarded
def input_grad(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    if op.flippable:
        return _run("forward", _forward, op.flipped(), y, op.flip(weight))
    return _run("input_grad", _input_grad, op, y, weight)


@guarded
def weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    return _run("weight_grad", _weight_grad, op, x, y)
