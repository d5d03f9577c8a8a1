"""The base form: an axis at a time, one gather for each tap. The gradient gathers too.

`jax.image.resize` multiplies by a matrix, which spreads one NaN over the whole plane.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._ops import target, tuning
from jaxconv._ops.fusion import unfused
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import merge_axes, split_axis
from jaxconv._ops.resample.filters import Table
from jaxconv._ops.resample.op import Resample
from jaxconv._ops.windows import pairwise, transposed


def _order(op: Resample, role: str) -> list[int]:
    """The innermost axis gathers single cells, so it goes while the array is smallest."""
    if not op.static:
        return list(range(len(op.axes)))
    growing = [(axis.out > axis.size) == (role == "resample") for axis in op.axes]
    return sorted(range(len(op.axes)), key=lambda i: (growing[i], -i if growing[i] else i))


def _spacing(cells: np.ndarray) -> int:
    """The step between a tap's cells if they are a slice, which vectorises on any axis; else 0."""
    steps = np.unique(np.diff(cells)) if isinstance(cells, np.ndarray) and cells.ndim == 1 else ()
    return max(int(steps[0]), 0) if len(steps) == 1 else 0


def _weighed(x: jax.Array, dim: int, cells: np.ndarray, weights: np.ndarray) -> jax.Array:
    """Replace axis `dim` by those of the tables."""
    if step := _spacing(cells):
        values = jax.lax.slice_in_dim(x, int(cells[0]), int(cells[-1]) + 1, step, dim)
    else:
        values = jnp.take(x, cells, dim, mode="clip")
    weights = weights.reshape(*weights.shape, *[1] * (x.ndim - dim - 1))
    known = isinstance(weights, np.ndarray)
    if not (known and np.isin(weights, (0, 1)).all()):
        values *= weights.astype(jnp.finfo(x.dtype).dtype)
    return values if known and weights.all() else jnp.where(weights != 0, values, 0)


def _along(dim: int, table: Table, x: jax.Array) -> jax.Array:
    if table.cells.shape[1] > tuning.UNROLLED_TAPS:
        return _weighed(x, dim, *table).sum(dim + 1)
    return pairwise(jax.lax.add, [_weighed(x, dim, *tap) for tap in zip(*(t.T for t in table))])


def _in_one_loop(op: Resample, role: str) -> bool:
    """Whether a CPU does better to repeat the earlier axes' sums than to store them."""
    if role == "resample" and all(axis.repeats for axis in op.axes):
        return True
    if not op.static:
        return False
    taps = [op.table(role, i).cells.T for i in range(len(op.axes))]
    wide = op.channel_last and op.channels >= tuning.GATHERED_CHANNELS
    few = math.prod(map(len, taps)) <= tuning.GATHERED_RUN
    return few and (wide or all(_spacing(tap) for axis in taps for tap in axis))


def _run(op: Resample, role: str, x: jax.Array) -> jax.Array:
    together = _in_one_loop(op, role)
    for i in _order(op, role):
        axis, dim = op.axes[i], op.spatial[i]
        times, cpu = axis.out // axis.size, target.current().cpu
        if axis.repeats and role == "resample" and (together or times == 1 or not cpu):
            shape = *x.shape[: dim + 1], times, *x.shape[dim + 1 :]
            x = merge_axes(jnp.broadcast_to(jnp.expand_dims(x, dim + 1), shape), dim)
        elif axis.repeats and role != "resample" and (times == 1 or not cpu):
            x = split_axis(x, dim, axis.size, times).sum(dim + 1)  # A CPU would not vectorise it.
        else:
            step = functools.partial(_along, dim, op.table(role, i))
            x = step(x) if together else unfused(step, x)
    return x


def resample(op: Resample, x: jax.Array) -> jax.Array:
    return _run(op, "resample", x)


def resample_grad(op: Resample, y: jax.Array) -> jax.Array:
    if op.static:
        return _run(op, "resample_grad", y)
    with target.targeting(target.Target("any")):  # `unfused` has no transpose.
        return transposed(lambda x: resample(op, x), op.shape("input"), y)


LOWERING = Lowering[Resample](
    name="lax", functions=[resample, resample_grad], cost=lambda op, role: 0, base=True
)
