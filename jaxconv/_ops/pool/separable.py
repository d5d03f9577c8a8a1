"""Reductions in passes over the axes, for any way of reading taps."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxconv._ops import target
from jaxconv._ops.fusion import unfused
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.pool.order import first_attaining, first_largest, lowest
from jaxconv._ops.windows import pairwise


class Pass(NamedTuple):
    # `read(x, fill)` gives what each tap reads, with `fill` where it reads no cell.
    read: Callable[[jax.Array, Any], list[jax.Array]]
    numbers: Sequence[int]  # What each tap adds to a winner.

    def reduce(self, combine: Callable[..., Any], fill: Any, x: jax.Array) -> jax.Array:
        return unfused(lambda x: pairwise(combine, self.read(x, fill)), x)


def sum_pool(passes: Sequence[Pass], x: jax.Array) -> jax.Array:
    for one in passes:
        x = one.reduce(jax.lax.add, 0, x)
    return x


def max_pool(passes: Sequence[Pass], x: jax.Array) -> jax.Array:
    for one in passes:
        x = one.reduce(jax.lax.max, lowest(x.dtype), x)
    return x


def max_pool_winner(op: Pool, passes: Sequence[Pass], x: jax.Array, y: jax.Array) -> jax.Array:
    def entries(one: Pass, x: Any, winner: Any) -> tuple[list[jax.Array], list[Any]]:
        earlier = [0] * len(one.numbers) if winner is None else one.read(winner, 0)
        return one.read(x, lowest(x.dtype)), [n + rest for n, rest in zip(one.numbers, earlier)]

    def step(one: Pass, x: Any, best: Any, winner: Any) -> jax.Array:
        values, numbers = entries(one, x, winner)
        return first_attaining(values, best, numbers, dtype)

    dtype = op.slot_dtype("winner")
    winner: Any = None
    for i, one in enumerate(passes, 1):
        if target.current().cpu:
            best = y if i == len(passes) else max_pool([one], x)
            winner, x = unfused(functools.partial(step, one), x, best, winner), best
        else:
            pairs = [(v, jnp.full(v.shape, n, dtype)) for v, n in zip(*entries(one, x, winner))]
            x, winner = pairwise(first_largest, pairs)
    return winner
