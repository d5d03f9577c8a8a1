"""Runs the `boxes` kernel from one table for each axis. Pools and interpolation share it."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._geometry import ceil_div
from jaxconv._halide import machine, reduction, tuning
from jaxconv._halide.machine import View
from jaxconv._ops.op import Op, merge_axes


def width(op: Op) -> int:
    """The channels that go together: equal shares, in whole vectors."""
    channels = max(op.channels, 1) if op.channel_last else 1
    lanes = machine.lanes(channels, op.dtype.itemsize)
    shares = ceil_div(channels, tuning.POOLED_VECTORS * lanes)
    return min(ceil_div(channels, shares * lanes), channels // lanes) * lanes


def view(op: Op, slot: str, array: Any) -> View:
    """As [samples, rows, columns, channels]. Channel-first planes are samples of one channel."""
    samples, channels = (op.batch, op.channels) if op.channel_last else (op.batch * op.channels, 1)
    *outer, columns = op.sizes if slot == "input" else op.outs
    return View(array, (samples, math.prod(outer), columns, channels))


def share(count: int, cells: int) -> int:
    """How many of `count` things go to one task, when all of them read so many cells."""
    tasks = min(cells // tuning.POOLED_TASK + 1, tuning.TASKS_PER_THREAD * machine.THREADS)
    return ceil_div(count, tasks)


def _rows(combine: Callable[..., Any], neutral: Any, tables: Sequence[Any]) -> jax.Array:
    """Merge the [result, tap] tables of all axes but the last."""

    def merge(a: Any, b: Any) -> jax.Array:
        return merge_axes(merge_axes(combine(a[:, None, :, None], b[None, :, None]), 2), 0)

    return functools.reduce(merge, tables[:-1], jnp.full((1, 1), neutral))


def run(
    op: Op,
    role: str,
    variant: reduction.Variant,
    arrays: Sequence[jax.Array],
    places: Sequence[Any],
    numbers: Sequence[Any],
    weights: Sequence[Any] = (),
) -> jax.Array:
    takes, gives, *_ = op.roles[role]
    sizes = op.outs if gives == "input" else op.sizes
    offsets = [table * math.prod(sizes[i + 1 : -1]) for i, table in enumerate(places)]
    rows = _rows(lambda a, b: jnp.where((a >= 0) & (b >= 0), a + b, -1), 0, offsets)
    pairs = (places[-1], numbers[-1]), (rows, _rows(jnp.add, 0, numbers))
    tables = [jnp.stack(pair, -1).astype(jnp.int32) for pair in pairs]
    if weights:
        tables += [jnp.asarray(w, op.dtype) for w in (weights[-1], _rows(jnp.multiply, 1, weights))]
    result = view(op, gives, jax.ShapeDtypeStruct(op.shape(gives), op.slot_dtype(gives)))
    reads = op.cells(gives) * (1 + math.prod(table.shape[1] for table in places))
    return machine.call(
        machine.compiled(reduction.boxes, variant),
        result,
        *(view(op, slot, x) for slot, x in zip(takes, arrays)),
        *(View(table, table.shape) for table in tables),
        share(math.prod(result.shape[:2]), reads),
    )
