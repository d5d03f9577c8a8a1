"""Fewer products for dense kernels: transform tiles, multiply point by point, transform back.

Rounding spreads across a tile, so results are not local. Every step is a gather of whole channel
vectors or a matrix product. Strides and dilations live in the gathers' tables: a stride's phases
become more channels, and a dilation interleaves tiles.
"""

import functools
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis
from jaxconv._ops import tuning
from jaxconv._ops.conv import pieces
from jaxconv._ops.conv import winograd_tiles as tiles
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.conv.winograd_tiles import Tile
from jaxconv._ops.fusion import moved, unfused
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.windows import pad_axes, transposed

Tiles = tuple[Tile, ...]
_INPUTS, _TAPS, _OUTS = range(3)  # Which of a tile's matrices.


def _suits(op: Conv, role: str) -> bool:
    def fits(axis: Axis) -> bool:
        phased = axis.dilation == 1 or axis.stride == 1
        return phased and axis.stride <= axis.kernel < axis.stride * tiles.LONGEST

    small = math.prod(op.sizes) < 2**26  # Its tables are int32.
    return small and not op.integral and all(map(fits, op.axes))


def _table(tile: Tile, axis: Axis, length: int, stride: int = 1, before: int = 0) -> np.ndarray:
    """The cell at each [place in a tile, tile, phase of the stride]."""
    block, rest = np.divmod(np.arange(tiles.count(tile, axis)), axis.dilation)
    steps = (np.arange(length)[:, None] + block * tile.outs) * axis.dilation + rest
    return steps[:, :, None] * stride + np.arange(stride) - before


def _joined(tables: Sequence[np.ndarray], sizes: Sequence[int]) -> np.ndarray:
    """The axes' tables as one, of flat indices. Padding is -1."""
    flat, inside = np.zeros((1, 1, 1), np.int32), np.ones((1, 1, 1), bool)
    for table, size in zip(tables, sizes):
        ones, old = np.ones(table.shape, np.int32), np.ones(flat.shape, np.int32)
        flat = np.kron(flat * size, ones) + np.kron(old, table)
        inside = np.kron(inside, (table >= 0) & (table < size))
    return np.where(inside, flat, -1).astype(np.int32)


def _input_table(op: Conv, plan: Tiles) -> np.ndarray:
    return _joined(
        [_table(t, a, t.inputs, a.stride, a.before) for t, a in zip(plan, op.axes)], op.sizes
    )


def _output_table(op: Conv, plan: Tiles) -> np.ndarray:
    return _joined([_table(t, a, t.outs) for t, a in zip(plan, op.axes)], op.outs)


def _backward_tables(op: Conv, plan: Tiles) -> tuple[np.ndarray, np.ndarray]:
    reads, writes = [], []
    for tile, axis, backward in zip(plan, op.axes, tiles.correlation(op, "conv_transpose").axes):
        reads.append(_table(tile, backward, tile.inputs, 1, backward.before))
        writes.append(_table(tile, backward, tile.outs, axis.stride, axis.before % axis.stride))
    return _joined(reads, op.outs), _joined(writes, op.sizes)


def _matrix(op: Conv, plan: Sequence[Tile], which: int) -> np.ndarray:
    return functools.reduce(np.kron, [tiles.matrices(tile)[which] for tile in plan]).astype(
        op.dtype
    )


def _transform(op: Conv, plan: Tiles, which: int, x: jax.Array, back: bool = False) -> jax.Array:
    """Take the first axis from a tile's places to its points, or `back` by the transposed map."""
    matrices = [_matrix(op, run, which) for run in tiles.joint_axes(plan)]
    matrices = [matrix.T if back else matrix for matrix in matrices]
    sizes, rest = [matrix.shape[1] for matrix in matrices], x.shape[1:]
    for i, matrix in enumerate(matrices):
        x = x.reshape(math.prod(sizes[:i]), sizes[i], math.prod([*sizes[i + 1 :], *rest]))
        x = jnp.matmul(jnp.broadcast_to(matrix, (len(x), *matrix.shape)), x, precision=op.precision)
        sizes[i] = len(matrix)
    return x.reshape(math.prod(sizes), *rest)


def _encode(op: Conv, plan: Tiles, which: int, x: jax.Array, table: np.ndarray) -> jax.Array:
    """[points * groups, batch * tiles, phases * channels]"""
    rows = merge_axes(x, op.spatial[0], len(op.axes))

    def gather(rows: jax.Array) -> jax.Array:
        found = jnp.take(rows, table, 1, mode="clip")
        return jnp.where(table[..., None] >= 0, found, 0).swapaxes(0, 1)

    x = _transform(op, plan, which, unfused(gather, rows if op.channel_last else moved(rows, 1, 2)))
    x = moved(split_axis(x, 4, op.groups, x.shape[4] // op.groups), 4, 1)
    return merge_axes(merge_axes(merge_axes(x, 4), 2), 0)


def _decode(
    op: Conv, plan: Tiles, y: jax.Array, table: np.ndarray, sizes: Sequence[int]
) -> jax.Array:
    """Undo `_encode`'s arrangement, for a table that holds each cell at most once."""
    _, count, phases = table.shape
    y = y.reshape(len(y) // op.groups, op.groups, op.batch, count * phases, y.shape[-1] // phases)
    y = _transform(op, plan, _OUTS, merge_axes(moved(y, 1, 3), 3), back=True)
    source = np.full(math.prod(sizes) + 1, -1, np.int32)
    source[table.ravel()] = np.arange(table.size)  # Padding lands in the spare last entry.
    source = source[:-1]

    def gather(y: jax.Array) -> jax.Array:
        place, rest = np.divmod(source.clip(0), count * phases)
        found = y.at[place, :, rest].get(mode="promise_in_bounds").swapaxes(0, 1)
        return found if source.min() >= 0 else jnp.where(source[:, None] >= 0, found, 0)

    rows = unfused(gather, y)
    return split_axis(rows if op.channel_last else moved(rows, 2, 1), op.spatial[0], *sizes)


def _by_phase(op: Conv, plan: Tiles, weight: jax.Array) -> jax.Array:
    """[filters, phases, channels, taps of a phase]"""
    rank = len(op.axes)
    weight = pad_axes(weight, 2, [(0, t.taps * a.stride - a.kernel) for t, a in zip(plan, op.axes)])
    pairs = [n for tile, axis in zip(plan, op.axes) for n in (tile.taps, axis.stride)]
    weight = weight.reshape(*weight.shape[:2], *pairs)
    weight = weight.transpose(0, *range(3, 2 + 2 * rank, 2), 1, *range(2, 2 + 2 * rank, 2))
    return merge_axes(merge_axes(weight, 1, rank), 3, rank)


def _encode_weight(op: Conv, plan: Tiles, weight: jax.Array, flip: bool) -> jax.Array:
    """[points * groups, filters, phases * channels]"""
    matrix, weight = _matrix(op, plan, _TAPS), _by_phase(op, plan, weight)
    weight = jnp.einsum(
        "pt,frct->pfrc", matrix[:, ::-1] if flip else matrix, weight, precision=op.precision
    )
    return weight.reshape(len(matrix) * op.groups, weight.shape[1] // op.groups, -1)


def _decode_weight(op: Conv, plan: Tiles, weight: jax.Array) -> jax.Array:
    matrix, filters = _matrix(op, plan, _TAPS), op.groups * weight.shape[1]
    weight = jnp.matmul(matrix.T, weight.reshape(len(matrix), -1), precision=op.precision)
    weight = moved(weight, 0, 1).reshape(filters, -1, op.group_channels, len(weight))
    shape = (filters, op.group_channels, *op.kernel)
    return transposed(functools.partial(_by_phase, op, plan), shape, weight)


def _transformed_weights(op: Conv, plan: Tiles) -> int:
    points = math.prod(tile.points * axis.stride for tile, axis in zip(plan, op.axes))
    return points * op.filters * op.group_channels


def _conv(plan: Tiles, op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    x = _encode(op, plan, _INPUTS, x, _input_table(op, plan))

    def block(weight: jax.Array) -> jax.Array:
        y = jnp.einsum(
            "ptc,pfc->ptf", x, _encode_weight(op, plan, weight, False), precision=op.precision
        )
        return _decode(op, plan, y, _output_table(op, plan), op.outs)

    return pieces.in_blocks(op, _transformed_weights(op, plan), block, weight, 0, op.channel_axis)


def _conv_transpose(plan: Tiles, op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    reads, writes = _backward_tables(op, plan)
    y = _encode(op, plan, _INPUTS, y, reads)

    def block(weight: jax.Array) -> jax.Array:
        x = jnp.matmul(y, _encode_weight(op, plan, weight, True), precision=op.precision)
        return _decode(op, plan, x, writes, op.sizes)

    return pieces.in_blocks(op, _transformed_weights(op, plan), block, weight, 1, op.channel_axis)


def _conv_weight_grad(plan: Tiles, op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    x = _encode(op, plan, _INPUTS, x, _input_table(op, plan))

    def block(y: jax.Array) -> jax.Array:
        y = moved(_encode(op, plan, _OUTS, y, _output_table(op, plan)), 1, 2)
        return _decode_weight(op, plan, jnp.matmul(y, x, precision=op.precision))

    return pieces.in_blocks(op, _transformed_weights(op, plan), block, y, op.channel_axis, 0)


def _run(role: str, run: Callable[..., jax.Array], op: Conv, *operands: jax.Array) -> jax.Array:
    plan = tiles.best(tiles.correlation(op, role))

    def temporaries(piece: Conv) -> int:
        dense = tiles.correlation(piece, role)
        count = dense.batch * math.prod(map(tiles.count, plan, dense.axes))
        return count * math.prod(tile.points for tile in plan) * (dense.channels + dense.filters)

    # Each piece transforms the weights again, which its tiles must repay.
    least = tuning.LEAST_TILES * math.prod(tile.outs for tile in plan)
    piece = pieces.fitting(op, temporaries, least, plan[0].outs * op.axes[0].dilation)
    return pieces.in_pieces(op, piece, role, functools.partial(run, plan), *operands)


def _filters_first(op: Conv, weight: jax.Array) -> jax.Array:
    return op.weight_as("FCK", weight).reshape(op.filters, op.group_channels, *op.kernel)


def conv(op: Conv, x: jax.Array, weight: jax.Array) -> jax.Array:
    return _run("conv", _conv, op, x, _filters_first(op, weight))


def conv_transpose(op: Conv, y: jax.Array, weight: jax.Array) -> jax.Array:
    return _run("conv_transpose", _conv_transpose, op, y, _filters_first(op, weight))


def conv_weight_grad(op: Conv, x: jax.Array, y: jax.Array) -> jax.Array:
    return op.weight_from("FCK", _run("conv_weight_grad", _conv_weight_grad, op, x, y))


LOWERING = Lowering[Conv](
    name="winograd",
    functions=[conv, conv_transpose, conv_weight_grad],
    suits=_suits,
    cost=None,
    local=False,
)
