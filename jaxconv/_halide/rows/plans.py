"""Prices an op for the kernel that runs along rows, and lists where its taps read."""

import math

import jax
import numpy as np

from jaxconv._geometry import Axis, Edge, ceil_div
from jaxconv._halide import flat_tables, machine, tuning
from jaxconv._halide.machine import View
from jaxconv._halide.rows import kernel
from jaxconv._ops import tuning as xla
from jaxconv._ops.op import Op
from jaxconv._ops.windows import piece_starts


def _phase(axis: Axis) -> int:
    return ceil_div(max(axis.reach, axis.before + axis.size), axis.stride)


def _variant(op: Op, role: str) -> kernel.Variant:
    axis = op.axes[-1]
    lanes = machine.lanes(min(axis.out, axis.size // axis.stride), op.dtype.itemsize)
    # The last piece of a row repeats some windows, and each piece has a cost of its own.
    counts = [n for n in tuning.ROW_VECTORS if n * lanes <= axis.out]
    vectors = min(counts, key=lambda n: ceil_div(axis.out, n * lanes) * (n + 1))
    return kernel.Variant(role, 8 * op.dtype.itemsize, lanes, vectors, axis.stride)


def _buffer(op: Op) -> int:
    return (math.prod(op.sizes[:-1]) + 1) * op.axes[-1].stride * _phase(op.axes[-1])


def _cycles(op: Op, role: str) -> float:
    variant, axis, planes = _variant(op, role), op.axes[-1], op.batch * op.channels
    pieces = math.prod(op.outs[:-1]) * ceil_div(axis.out, variant.width) * op.taps
    padding = math.prod(op.sizes[:-1]) * (axis.stride * _phase(axis) - axis.size)
    staging = _buffer(op) / variant.lanes * tuning.ROW_STAGED + padding * tuning.ROW_PADDED
    return planes * (pieces * (variant.vectors * tuning.ROW_TAP[role] + 2) + staging + tuning.TILE)


def _share(op: Op, role: str) -> int:
    return machine.share(op.batch * op.channels, _cycles(op, role) / tuning.TASK)


def _adds_wide_padding(op: Op, role: str) -> bool:
    """For a `pad`: whether XLA would scatter much of it. It does all else faster."""
    copies = [sum(edge[1:]) for edge in op.edges]
    scattered = role == "fold" and max(copies, default=0) > xla.MASKED_COPIES
    return scattered and any(n * tuning.WIDE_PADDING > size for n, size in zip(copies, op.sizes))


def cost(op: Op, role: str) -> float:
    axis = op.axes[-1]
    if op.channel_last or role not in tuning.ROW_TAP or not isinstance(axis, Axis):
        return math.inf
    listed = math.prod(op.outs[:-1]) * math.prod(op.kernel[:-1]) + axis.reach - axis.size
    fits = _buffer(op) * op.dtype.itemsize <= tuning.STAGED_BYTES and listed <= tuning.PIECE_LISTED
    useful = (op.taps > 1 or _adds_wide_padding(op, role)) and op.taps <= tuning.LONGEST_SUM
    if not (fits and useful) or axis.stride > min(tuning.ROW_STRIDE, axis.size):
        return math.inf
    cycles = _cycles(op, role)
    cycles *= machine.imbalance(op.batch * op.channels, _share(op, role), cycles)
    streamed = (op.cells("input") + op.cells("output")) * xla.STREAMED
    return cycles * tuning.CYCLE + streamed + tuning.CALL


def _tables(op: Op, lanes: int) -> kernel.Tables:
    *outer, (axis, edge) = zip(op.axes, op.edges or [Edge()] * len(op.axes))
    rows, phase = np.zeros((1, 1), int), _phase(axis)
    for other, other_edge in outer:
        taps, windows = np.indices((other.kernel, other.out))
        own = other_edge.read(other.place(windows, taps), other.size)[:, None]
        earlier = rows[:, None, :, None]
        rows = np.where((earlier >= 0) & (own >= 0), earlier * other.size + own, -1)
        rows = rows.reshape(rows.shape[0] * other.kernel, -1)
    rows = np.where(rows < 0, math.prod(op.sizes[:-1]), rows) * axis.stride * phase

    def place(columns: np.ndarray) -> np.ndarray:
        padded = columns + axis.before
        return padded % axis.stride * phase + padded // axis.stride

    firsts = piece_starts(axis.size, lanes * axis.stride)
    ghosts = np.r_[-axis.before : 0, axis.size : axis.size + axis.overhang]
    originals = edge.read(ghosts, axis.size)
    return kernel.Tables(
        rows=rows,
        shifts=place(axis.place(0, np.arange(axis.kernel))),
        pieces=place(firsts[:, None] + np.arange(axis.stride)),
        padding=np.column_stack([place(ghosts), np.where(originals < 0, -1, place(originals))]),
    )


def run(op: Op, role: str, operand: jax.Array) -> jax.Array:
    variant, axis = _variant(op, role), op.axes[-1]
    tables = _tables(op, variant.lanes)
    counts = op.batch * op.channels, math.prod(op.sizes[:-1]), axis.size, axis.out
    sizes = kernel.Sizes(*counts, axis.stride * _phase(axis), len(tables.padding), _share(op, role))
    return machine.call(
        machine.compiled(kernel.pipeline, variant),
        View(jax.ShapeDtypeStruct(op.shape(op.roles[role].gives), op.dtype)),
        View(operand),
        *flat_tables.arguments(tables),
        *sizes,
    )
