"""Regular pools as elementwise code on shifted slices, which XLA fuses and vectorises.

A long window is built up from runs of taps, each pass's `POOLED_RUN` times as long as the last's.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis
from jaxconv._ops import target, tuning
from jaxconv._ops.budget import affordable, padded_cells
from jaxconv._ops.fusion import unfused
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.overlap import crops, few_phases, overlap_add
from jaxconv._ops.pool import separable
from jaxconv._ops.pool.lowerings.lax import selects
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.pool.order import out_of_padding
from jaxconv._ops.pool.separable import Pass
from jaxconv._ops.windows import pad_axes, pairwise, taps


def _suits(op: Pool, role: str) -> bool:
    if op.regular and role == "max_pool_grad":
        return op.taps <= tuning.SHIFTED_TERMS and few_phases(op.axes)
    return op.regular


def _cost(op: Pool, role: str) -> float:
    if not affordable(op, padded_cells(op)):
        return math.inf
    if role == "max_pool_grad":  # A compare, a select and an add for each tap.
        reads = op.cells("output") * op.taps * _strided(op)
        return reads * 3 * tuning.FUSED + op.cells("input") * (0.5 + crops(op.axes)) * tuning.COPY
    cells, total = op.cells("input"), 0
    per_tap = tuning.FUSED * tuning.TAP_SHARES[role]
    for _, axes in _groups(op):
        if _long(axes[0]):
            passes = math.log(axes[0].kernel, tuning.POOLED_RUN)
            total += cells * passes * (tuning.POOLED_RUN * tuning.FUSED + tuning.COPY)
        elif op.pads and op.taps > tuning.MASKED_TAPS:
            total += cells * (1 + (axes[0].before + axes[0].after) / axes[0].size) * tuning.COPY
        cells *= math.prod(axis.out / axis.size for axis in axes)
        count = min(math.prod(axis.kernel for axis in axes), tuning.UNROLLED_TAPS)
        total += cells * (count * per_tap + tuning.COPY)
    total -= op.cells("output") * tuning.COPY / 2  # The last pass's result is not read again.
    both_ends = all(axis.before and axis.overhang > 0 for axis in op.axes)
    masked = both_ends and len(op.axes) > 1 and op.taps <= tuning.MASKED_TAPS
    if masked and op.channel_last and role in ("sum_pool", "max_pool"):
        total *= tuning.MASKED_CORNERS
    if role == "max_pool_winner" and op.pads:
        return total * _strided(op) + op.cells("input") * tuning.COPY
    return total + op.cells("input") * tuning.FUSED


def _strided(op: Pool) -> float:
    """The slowdown of a loop over winners whose vectors would run along overlapping strides."""
    last = op.axes[-1]
    return tuning.STRIDED_WINNERS if not op.channel_last and 1 < last.stride < last.span else 1


def _preferred(op: Pool, role: str, where: target.Target) -> bool:
    """The base form finds winners through arrays of indices, and scatters one cell at a time."""
    if role == "max_pool_grad":
        return not selects(op, where)
    return role == "max_pool_winner"


def _long(axis: Axis) -> bool:
    return axis.kernel > min(tuning.UNROLLED_TAPS, 3 * tuning.POOLED_RUN * axis.stride)


def _groups(op: Pool, apart: bool = False) -> list[tuple[int, tuple[Axis, ...]]]:
    """The axes to reduce together, after the number of the first. Large windows go one by one."""
    if op.taps <= tuning.MASKED_TAPS and not apart:
        return [(0, op.axes)]
    return [(i, (axis,)) for i, axis in enumerate(op.axes)]


def _shifted(x: jax.Array, dim: int, axis: Axis, starts: Sequence[int], last: bool) -> list[Any]:
    """Runs that start these many taps on: in each window if `last`, and otherwise at each cell."""
    stride = axis.stride if last else 1
    reach = (axis.out - 1) * stride + 1 if last else x.shape[dim] - starts[-1] * axis.dilation
    offsets = [start * axis.dilation for start in starts]
    return [jax.lax.slice_in_dim(x, at, at + reach, stride, dim) for at in offsets]


def _long_sum(x: jax.Array, dim: int, axis: Axis) -> jax.Array:
    """Each of the kernel's digits, in base `POOLED_RUN`, counts the runs of its place's length."""
    base, terms, run = tuning.POOLED_RUN, [], 1
    x = pad_axes(x, dim, [(axis.before, axis.overhang)])
    while run <= axis.kernel:
        starts = range(axis.kernel % run, axis.kernel % (base * run), run)
        terms += _shifted(x, dim, axis, starts, last=True)
        if base * run <= axis.kernel:
            x = unfused(functools.partial(_sum_of_runs, dim, axis, range(0, base * run, run)), x)
        run *= base
    return pairwise(jax.lax.add, terms)


def _sum_of_runs(dim: int, axis: Axis, starts: Sequence[int], x: jax.Array) -> jax.Array:
    return pairwise(jax.lax.add, _shifted(x, dim, axis, starts, last=False))


def _long_passes(op: Pool, i: int) -> list[Pass]:
    """For a maximum, whose runs may overlap."""
    axis, dim, passes, run = op.axes[i], op.spatial[i], [], 1

    def read(starts: Sequence[int], first: bool, last: bool, x: jax.Array, fill: Any) -> list[Any]:
        x = pad_axes(x, dim, [(axis.before, axis.overhang)], fill) if first else x
        return _shifted(x, dim, axis, starts, last)

    while run < axis.kernel:
        longer = min(run * tuning.POOLED_RUN, axis.kernel)
        starts = [*range(0, longer - run, run), longer - run]
        reader = functools.partial(read, starts, run == 1, longer == axis.kernel)
        passes.append(Pass(reader, [start * op.tap_weight(i) for start in starts]))
        run = longer
    return passes


def _short_pass(op: Pool, i: int, axes: tuple[Axis, ...], masked: bool = True) -> Pass:
    def read(x: jax.Array, fill: Any) -> list[jax.Array]:
        return taps(x, op.spatial[i], axes, fill, masked and op.taps <= tuning.MASKED_TAPS)

    weight = op.tap_weight(i + len(axes) - 1)
    return Pass(read, [t * weight for t in range(math.prod(axis.kernel for axis in axes))])


def _passes(op: Pool, masked: bool = True, apart: bool = False) -> list[Pass]:
    return [
        one
        for i, axes in _groups(op, apart)
        for one in (_long_passes(op, i) if _long(axes[0]) else [_short_pass(op, i, axes, masked)])
    ]


def sum_pool(op: Pool, x: jax.Array) -> jax.Array:
    for i, axes in _groups(op):
        if _long(axes[0]):
            x = unfused(functools.partial(_long_sum, dim=op.spatial[i], axis=axes[0]), x)
        else:
            x = separable.sum_pool([_short_pass(op, i, axes)], x)
    return x


def sum_pool_grad(op: Pool, y: jax.Array) -> jax.Array:
    groups = _groups(op) if few_phases(op.axes) else [(i, (a,)) for i, a in enumerate(op.axes)]
    for i, axes in reversed(groups):
        dim, axis = op.spatial[i], axes[0]
        if few_phases(axes) and not _long(axis):
            y = overlap_add(lambda _, y: y, [y], dim, axes)
            continue
        # With the stride's holes put back, this is a pool at stride 1.
        holes = [(0, 0, (axis.stride - 1) * (d == dim)) for d in range(y.ndim)]
        y = jax.lax.pad(y, jnp.zeros((), y.dtype), holes)
        back = Axis(y.shape[dim], axis.kernel, 1, axis.dilation, axis.span - 1 - axis.before)
        y = unfused(functools.partial(_long_sum, dim=dim, axis=back.with_windows(axis.size)), y)
    return y


def max_pool(op: Pool, x: jax.Array) -> jax.Array:
    # Where every cell starts a window, a CPU gains more from fewer maxima than a pass costs.
    apart = target.current().cpu and all(axis.stride == 1 < axis.kernel for axis in op.axes)
    return separable.max_pool(_passes(op, apart=apart), x)


def max_pool_winner(op: Pool, x: jax.Array, y: jax.Array) -> jax.Array:
    return out_of_padding(op, separable.max_pool_winner(op, _passes(op, masked=False), x, y))


def max_pool_grad(op: Pool, y: jax.Array, winner: jax.Array) -> jax.Array:
    def term(number: int, y: jax.Array, winner: jax.Array) -> jax.Array:
        return jnp.where(winner == number, y, 0)

    return overlap_add(term, [y, winner], op.spatial[0], op.axes)


LOWERING = Lowering[Pool](
    name="slices",
    functions=[sum_pool, sum_pool_grad, max_pool, max_pool_winner, max_pool_grad],
    suits=_suits,
    cost=_cost,
    preferred=_preferred,
    drops_padding=True,
)
