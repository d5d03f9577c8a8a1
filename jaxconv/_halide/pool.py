"""Runs a pool's roles on the kernels of `reduction`."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import ceil_div
from jaxconv._halide import machine, reduction, tuning
from jaxconv._halide.machine import View
from jaxconv._ops import tuning as xla
from jaxconv._ops.pool.op import Pool


def _scatters(op: Pool, role: str) -> bool:
    return role == "max_pool_grad" and not op.channel_last


def _gathers_windows(role: str) -> bool:
    return role.endswith("grad")


def suits(op: Pool, role: str) -> bool:
    if len(op.axes) > reduction.RANK:
        return False
    if _scatters(op, role):
        return op.taps <= op.cells("input")  # It tabulates the taps.
    undilated = all(op.step(i) == 1 for i in range(len(op.axes)))
    few = undilated and max(op.overlaps) <= xla.UNROLLED_TAPS
    return op.shared and (few or not _gathers_windows(role))


def cost(op: Pool, role: str) -> float:
    if _scatters(op, role):
        return (
            op.cells("output") * tuning.SCATTERED + op.cells("input") * xla.COPY / 2 + tuning.CALL
        )
    channels = op.channels if op.channel_last else 1
    filled = min(channels / (tuning.POOLED_VECTORS * _lanes(op)), 1)
    return _reads(op, role) * tuning.POOLED / filled + tuning.CALL


def _lanes(op: Pool) -> int:
    return machine.VECTOR_BYTES // op.dtype.itemsize


def _reads(op: Pool, role: str) -> int:
    if _gathers_windows(role):
        return op.cells("input") * math.prod(op.overlaps)
    return op.cells("output") * op.taps


def _lifted(values: Sequence[Any], filler: Any) -> list[Any]:
    """One for each of a kernel's spatial axes. Threads share out the first two."""
    return [values[0], *[filler] * (reduction.RANK - len(values)), *values[1:]]


def _share(count: int, cells: int) -> int:
    """How many of `count` things go to one task, when all of them read so many cells."""
    tasks = min(cells // tuning.POOLED_TASK + 1, tuning.TASKS_PER_THREAD * machine.THREADS)
    return ceil_div(count, tasks)


def _table(op: Pool, role: str, i: int, bounds: Sequence[jax.Array]) -> jax.Array:
    """[result, (first cell, cells, taps...)] of one axis."""
    if _gathers_windows(role):
        windows, taps = zip(*op.covering(i, bounds))
        return jnp.stack([windows[0], sum(tap >= 0 for tap in taps), *taps], -1)[0, 0]
    (starts, stops), step = op.bounds(i, bounds)[0, 0].T, op.step(i)
    skipped = ceil_div(jnp.maximum(-starts, 0), step)
    first = starts + skipped * step
    return jnp.stack([first, ceil_div(stops - first, step), skipped], -1)


def run(op: Pool, role: str, *operands: jax.Array) -> jax.Array:
    takes, gives, *_ = op.roles[role]
    arrays, bounds, rank = operands[: len(takes)], operands[len(takes) :], len(op.axes)
    samples, channels = (op.batch, op.channels) if op.channel_last else (op.batch * op.channels, 1)
    lanes = min(_lanes(op), 2 ** int(math.log2(channels)))
    vectors = tuning.POOLED_VECTORS if channels >= tuning.POOLED_VECTORS * lanes else 1
    variant = reduction.Variant(
        role, 8 * op.dtype.itemsize, lanes, vectors, op.slot_dtype("winner").itemsize
    )
    if _scatters(op, role):
        return _scatter(op, variant, arrays, bounds)

    def shape(slot: str) -> tuple[int, ...]:
        return samples, *_lifted(op.sizes if slot == "input" else op.outs, 1), channels

    tables = [_table(op, role, i, bounds).astype(jnp.int32) for i in range(rank)]
    most = op.overlaps if _gathers_windows(role) else op.kernel
    integers = [(most[i], op.step(i), op.tap_weight(i)) for i in range(rank)]
    return machine.call(
        machine.compiled(reduction.boxes, variant),
        View(jax.ShapeDtypeStruct(op.shape(gives), op.slot_dtype(gives)), shape(gives)),
        *(View(x, shape(slot)) for slot, x in zip(takes, arrays)),
        *_lifted([View(t, t.shape) for t in tables], np.array([[0, 1, 0]], np.int32))[::-1],
        *(n for axis in _lifted(integers, (1, 1, 0))[::-1] for n in axis),
        _share(math.prod(shape(gives)[:3]), _reads(op, role)),
    )


def _scatter(
    op: Pool, variant: reduction.Variant, arrays: Sequence[jax.Array], bounds: Sequence[jax.Array]
) -> jax.Array:
    planes, cells = op.batch * op.channels, math.prod(op.sizes)
    tables, offsets = [], np.zeros(1, np.int32)
    for i, axis in enumerate(op.axes):
        starts, step = op.bounds(i, bounds)[..., 0], math.prod(op.sizes[i + 1 :])
        starts = (
            starts if op.shared else jnp.broadcast_to(starts, (op.batch, op.channels, axis.out))
        )
        tables.append(starts.reshape(-1, axis.out) * step)
        offsets = np.add.outer(offsets, np.arange(axis.kernel) * op.step(i) * step).ravel()
    # The innermost loop should be long, so here the added axes come first.
    added = reduction.RANK - len(op.axes)
    return machine.call(
        machine.compiled(reduction.scatter, variant),
        View(jax.ShapeDtypeStruct(op.shape("input"), op.dtype), (planes, cells)),
        *(View(x, (planes, *[1] * added, *op.outs)) for x in arrays),
        *(View(t, t.shape) for t in tables[::-1]),
        *[np.zeros((1, 1), np.int32)] * added,
        offsets.astype(np.int32),
        cells,
        _share(planes, op.cells("input")),
    )
