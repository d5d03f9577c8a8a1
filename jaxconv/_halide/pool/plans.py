"""Prices the ways to run a pool's roles, and lists their windows."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Axis, Edge, ceil_div, flat_steps
from jaxconv._halide import machine, tuning, walk
from jaxconv._halide.machine import View
from jaxconv._halide.pool import kernel
from jaxconv._halide.walk import Panel, Sizes
from jaxconv._ops import tuning as xla
from jaxconv._ops.budget import affordable
from jaxconv._ops.op import merge_axes
from jaxconv._ops.patches.op import Patches
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.windows import outer_sum, readers

_PLANE = Panel(1, 1, True, False)  # A channel-first plane, as a sample of one channel.


def _gathers_windows(role: str) -> bool:
    return role.endswith("grad")


def _panel(op: Pool) -> Panel:
    """The channels that go together: equal shares, in whole vectors."""
    if op.channel_last:
        lanes = machine.lanes(op.channels, op.dtype.itemsize)
        shares = ceil_div(op.channels, tuning.POOLED_VECTORS * lanes)
        return Panel(
            min(ceil_div(op.channels, shares * lanes), op.channels // lanes), lanes, True, False
        )
    # Any planes can share a vector, even those of different samples.
    planes, cells = op.batch * op.channels, [math.prod(op.sizes), math.prod(op.outs)]
    lanes = walk.lanes(ceil_div(planes, machine.THREADS), op.dtype.itemsize, *cells)
    vector = max(cells) * lanes * op.dtype.itemsize
    if lanes == 1 or vector > tuning.STAGED_BYTES:
        return _PLANE
    vectors = min(
        planes // (lanes * tuning.TASKS_PER_THREAD * machine.THREADS), tuning.POOLED_BYTES // vector
    )
    return Panel(
        machine.power_of_two(min(max(vectors, 1), tuning.POOLED_STAGED)), lanes, False, True
    )


def _reads(op: Pool) -> int:
    return op.cells("output") * op.taps


def _passes(op: Pool, backwards: bool = False) -> list[Pool]:
    """Regular windows, an axis at a time."""
    passes, idle = [], [Axis(n, 1) for n in op.sizes]
    for i, axis in list(enumerate(op.axes))[:: -1 if backwards else 1]:
        if axis != idle[i]:
            edges = tuple(edge if j == i else Edge() for j, edge in enumerate(op.edges))
            passes.append(op.replace(axes=(*idle[:i], axis, *idle[i + 1 :]), edges=edges))
        idle[i] = Axis(axis.out, 1)
    return passes


def _costs(op: Pool, role: str) -> dict[Callable[..., jax.Array], float]:
    """Of each way that can run the role."""
    found, results, backward = {}, op.cells(op.roles[role].gives), _gathers_windows(role)
    fixed = (op.cells("input") + op.cells("output")) * xla.STREAMED + tuning.CALL
    lengths, taps = (op.sizes, op.overlaps) if backward else (op.outs, op.kernel)
    if backward and op.edges:
        taps = [n + edge.most_reads for n, edge in zip(taps, op.edges)]
    listed = 2 * (math.prod([*lengths[:-1], *taps[:-1]]) + lengths[-1] * taps[-1])
    accurate = "max" in role or math.prod(taps) <= tuning.LONGEST_SUM
    if op.shared and (op.few_overlaps or not backward) and accurate and affordable(op, listed):
        per_tap = tuning.COMPARED if "max" in role else tuning.POOLED
        per_tap += tuning.POOLED_STEP / _panel(op).width
        # Each cell steps through as many taps as the busiest one has.
        reads = max(_reads(op), results * math.prod(taps) // 2 if backward and op.edges else 0)
        staged = (
            _panel(op).staged * (op.cells("input") + op.cells("output")) * tuning.POOLED_STAGING
        )
        # Over a large window, a panel reads a part of each cell, which no prefetcher follows.
        partial = op.channel_last and op.channels > _panel(op).width and not backward
        far = op.cells("input") * tuning.POOLED_FAR * (partial and op.taps > tuning.FOLLOWED_TAPS)
        found[_boxes] = (reads + results) * per_tap + listed * xla.SCALAR + staged + far + fixed
    one_table = op.shared or not op.channel_last  # For all the channels of a plane.
    if role == "max_pool_grad" and one_table and op.taps <= op.extended.cells("input"):
        homes = math.prod(op.extended.sizes) * bool(op.edges)
        if homes <= tuning.PIECE_LISTED:
            scattered = op.cells("output") * tuning.SCATTERED
            found[_scatter] = scattered + results * tuning.POOLED + fixed
    passes = _passes(op, backwards=role == "max_pool_winner") if op.regular else []
    if len(passes) > 1 and all(affordable(op, one.cells("output")) for one in passes):
        if role == "max_pool_winner":
            winners = sum(_costs(one, role).get(_boxes, math.inf) for one in passes)
            found[_winner_by_axis] = winners + sum(cost(one, "max_pool") for one in passes[:-1])
        elif role != "max_pool_grad":
            found[_by_axis] = sum(cost(one, role) for one in passes)
    return found


def cost(op: Pool | Patches, role: str) -> float:
    if isinstance(op, Pool):
        return min(_costs(op, role).values(), default=math.inf)
    if role != "fold" or not op.channel_last:
        return math.inf
    pooled = _costs(Pool(**vars(op)), "sum_pool_grad").get(_boxes, math.inf)
    return pooled + op.cells("output") * tuning.FOLDED


def run(op: Pool | Patches, role: str, *operands: jax.Array) -> jax.Array:
    if isinstance(op, Patches):  # Fold is a sum pool's gradient, with a value for each tap.
        op = Pool(**vars(op))
        return _boxes(op, _variant(op, "sum_pool_grad")._replace(unfolded=True), operands, ())
    costs, count = _costs(op, role), len(operands) - (not op.regular) * len(op.axes)
    way = min(costs, key=costs.__getitem__)
    return way(op, _variant(op, role), operands[:count], operands[count:])


def _variant(op: Pool, role: str) -> kernel.Variant:
    return kernel.Variant(role, 8 * op.dtype.itemsize, op.slot_dtype("winner"), _panel(op))


def _by_axis(op: Pool, variant: kernel.Variant, arrays: Sequence[jax.Array], _: Any) -> jax.Array:
    (x,) = arrays
    for one in _passes(op)[:: -1 if _gathers_windows(variant.role) else 1]:
        x = run(one, variant.role, x)
    return x


def _winner_by_axis(
    op: Pool, variant: kernel.Variant, arrays: Sequence[jax.Array], _: Any
) -> jax.Array:
    """The first winner is the first in the first row that has one, so the last axis goes first."""
    (x, y), passes, carried, taps = arrays, _passes(op, backwards=True), [], 1
    for one in passes:
        largest = y if one is passes[-1] else run(one, "max_pool", x)
        own = variant._replace(panel=_panel(one), carries=bool(carried))
        carried = [_boxes(one, own, [x, largest, *carried], (), taps)]
        x, taps = largest, taps * one.taps
    return carried[0]


def _view(op: Pool, slot: str, array: Any) -> View:
    """As [samples, rows, columns, channels]. Channel-first planes are samples of one channel."""
    samples, channels = (op.batch, op.channels) if op.channel_last else (op.batch * op.channels, 1)
    *outer, columns = op.sizes if slot == "input" else op.outs
    return View(array, (samples, math.prod(outer), columns, channels))


def _taps(op: Pool, role: str, i: int, bounds: Sequence[jax.Array]) -> tuple[jax.Array, jax.Array]:
    """For each result along an axis, and each tap: the cell to read or -1, and its number."""
    if op.edges:
        return _wrapped_taps(op, role, i)
    if _gathers_windows(role):
        places, taps = (jnp.stack(each, -1)[0, 0] for each in zip(*op.covering(i, bounds)))
        inside = taps >= 0
    else:
        starts, stops = jnp.split(op.bounds(i, bounds)[0, 0], 2, -1)
        taps = jnp.arange(op.kernel[i], dtype=jnp.int32)[None]
        places = starts + taps * op.step(i)
        inside = (places >= 0) & (places < jnp.minimum(stops, op.sizes[i]))
    return jnp.where(inside, places, -1), jnp.broadcast_to(taps * op.tap_weight(i), places.shape)


def _wrapped_taps(op: Pool, role: str, i: int) -> tuple[Any, Any]:
    """`_taps` across edges. A cell is also in the windows that hold its copies."""
    axis, edge = op.axes[i], op.edges[i]
    windows, taps = np.indices((axis.out, axis.kernel))
    places = edge.read(axis.place(windows, taps), axis.size)
    if _gathers_windows(role):
        windows, taps = readers(places, axis.size)
        places = np.where(taps >= 0, windows, -1)
    return places, taps * op.tap_weight(i)


def _boxes(
    op: Pool,
    variant: kernel.Variant,
    arrays: Sequence[jax.Array],
    bounds: Sequence[jax.Array],
    carried_taps: int = 1,
) -> jax.Array:
    gives = op.roles[variant.role].gives
    taps = op.taps if variant.unfolded else 1
    *outer, columns = (_taps(op, variant.role, i, bounds) for i in range(len(op.axes)))
    places = numbers = jnp.zeros((1, 1), jnp.int32)
    for size, (own_places, own_numbers) in zip(op.outs if gives == "input" else op.sizes, outer):
        shape = len(places) * len(own_places), -1
        earlier, own = places[:, None, :, None], own_places[:, None]
        places = jnp.where((earlier >= 0) & (own >= 0), earlier * size + own, -1).reshape(shape)
        numbers = (numbers[:, None, :, None] + own_numbers[:, None]).reshape(shape)
    panel, planes = variant.panel, op.batch * op.channels
    channels = op.channels if op.channel_last else planes if panel.staged else 1
    samples = planes // channels
    source, grid = (op.outs, op.sizes) if gives == "input" else (op.sizes, op.outs)
    cell = 1 if panel.staged else channels * taps
    pairs = (columns[0] * cell, columns[1]), (places * source[-1] * cell, numbers)
    tables = [jnp.stack(pair, -1).astype(jnp.int32) for pair in pairs]
    jobs = ceil_div(planes, panel.width) if panel.staged else samples * len(places)
    share = machine.share(jobs, (_reads(op) + op.cells(gives)) / tuning.POOLED_TASK)
    dtype = variant.winners if gives == "winner" else op.dtype
    return machine.call(
        machine.compiled(kernel.boxes, variant),
        View(jax.ShapeDtypeStruct(op.shape(gives), dtype)),
        *map(View, arrays),
        *(View(table, table.shape) for table in tables),
        *Sizes(samples, channels, math.prod(source) * taps, math.prod(grid), share),
        taps * carried_taps,
    )


def _scatter(
    op: Pool, variant: kernel.Variant, arrays: Sequence[jax.Array], bounds: Sequence[jax.Array]
) -> jax.Array:
    tables, offsets = [jnp.zeros((1, 1), jnp.int32)], np.zeros(1, np.int32)
    padded = op.extended
    for i, axis in enumerate(padded.axes):
        starts, step = padded.bounds(i, bounds)[..., 0], math.prod(padded.sizes[i + 1 :])
        if not op.shared:
            starts = jnp.broadcast_to(starts, (op.batch, op.channels, axis.out))
        tables.append(starts.reshape(-1, axis.out) * step)
        offsets = np.add.outer(offsets, np.arange(axis.kernel) * op.step(i) * step).ravel()
    rows = functools.reduce(lambda a, b: merge_axes(a[:, :, None] + b[:, None], 1), tables[:-1])
    views = [_view(op, "output", x) for x in arrays]
    planes, *_, channels = views[0].shape
    cells = math.prod(op.sizes)
    panel = variant.panel if op.channel_last else _PLANE
    return machine.call(
        machine.compiled(kernel.scatter, variant._replace(panel=panel, wraps=bool(op.edges))),
        View(jax.ShapeDtypeStruct(op.shape("input"), op.dtype), (planes, cells, channels)),
        *views,
        *(View(table, table.shape) for table in (tables[-1], rows)),
        offsets.astype(np.int32),
        *([_homes(op)] if op.edges else []),
        cells,
        machine.share(planes, op.cells("input") / tuning.POOLED_TASK),
    )


def _homes(op: Pool) -> np.ndarray:
    """For each cell of a plane with its copies, the one that it is or copies."""
    return outer_sum(
        edge.source(np.arange(-edge.before, size + edge.after), size) * step
        for edge, size, step in zip(op.edges, op.sizes, flat_steps(op.sizes))
    ).astype(np.int32)
