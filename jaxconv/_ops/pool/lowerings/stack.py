"""Long windows that overlap little, an axis at a time: stack each window's taps, then reduce."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._ops import tuning
from jaxconv._ops.fusion import unfused
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.pool.order import EXACT_FLOATS, attains, largest, lowest, out_of_padding


def _growth(op: Pool) -> list[float]:
    """For each pass, the stack's size over the input's."""
    shrinks = [axis.out / axis.size for axis in op.axes]
    return [math.prod(shrinks[: i + 1]) * axis.kernel for i, axis in enumerate(op.axes)]


def _suits(op: Pool, role: str) -> bool:
    return op.taps < EXACT_FLOATS and max(_growth(op)) <= tuning.STACK_GROWTH


def _cost(op: Pool, role: str) -> float:
    return op.cells("input") * (sum(_growth(op)) * (tuning.COPY + tuning.REDUCED) * 2 + tuning.COPY)


def _stacked(op: Pool, i: int, x: jax.Array, fill: Any, bounds: Sequence[jax.Array]) -> jax.Array:
    return unfused(lambda x, *bounds: op.stacked(i, x, fill, bounds), x, *bounds)


def sum_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    for i, dim in enumerate(op.spatial):
        x = _stacked(op, i, x, 0, bounds).sum(dim + 1)
    return x


def max_pool(op: Pool, x: jax.Array, *bounds: jax.Array) -> jax.Array:
    for i, dim in enumerate(op.spatial):
        x = largest(_stacked(op, i, x, lowest(x.dtype), bounds), [dim + 1])
    return x


def max_pool_winner(op: Pool, x: jax.Array, y: jax.Array, *bounds: jax.Array) -> jax.Array:
    def held(i: int, x: jax.Array, best: jax.Array, earlier: Any) -> jax.Array:
        dim = op.spatial[i] + 1
        numbers = jax.lax.broadcasted_iota(np.float32, x.shape, dim) * op.tap_weight(i)
        wins = attains(x, jnp.broadcast_to(jnp.expand_dims(best, dim), x.shape))
        return jnp.where(wins, numbers + earlier, np.inf)

    winner: Any = None
    for i, dim in enumerate(op.spatial):
        values = _stacked(op, i, x, lowest(x.dtype), bounds)
        x = y if dim == op.spatial[-1] else largest(values, [dim + 1])
        earlier = 0 if winner is None else op.stacked(i, winner, 0, bounds)
        winner = unfused(functools.partial(held, i), values, x, earlier).min(dim + 1)
    return out_of_padding(op, winner.astype(op.slot_dtype("winner")))


LOWERING = Lowering[Pool](
    name="stack", functions=[sum_pool, max_pool, max_pool_winner], suits=_suits, cost=_cost
)
