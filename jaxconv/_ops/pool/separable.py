"""Reductions in passes over the axes, for any way of reading taps."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jaxconv._ops.pool.op import Pool
from jaxconv._ops.pool.order import first_attaining, lowest
from jaxconv._ops.staging import materialized
from jaxconv._ops.windows import pairwise

# `read(x, fill)` gives what each tap of some axes reads, with `fill` where it reads no cell. With
# it goes what one of those taps adds to a winner.
Pass = tuple[Callable[[jax.Array, Any], list[jax.Array]], int]


def _reduce(read: Callable[..., Any], combine: Callable[..., Any], fill: Any, x: jax.Array) -> Any:
    return materialized(lambda x: pairwise(combine, read(x, fill)), x)


def sum_pool(passes: Sequence[Pass], x: jax.Array) -> jax.Array:
    for read, _ in passes:
        x = _reduce(read, jax.lax.add, 0, x)
    return x


def max_pool(passes: Sequence[Pass], x: jax.Array) -> jax.Array:
    for read, _ in passes:
        x = _reduce(read, jax.lax.max, lowest(x.dtype), x)
    return x


def max_pool_winner(op: Pool, passes: Sequence[Pass], x: jax.Array, y: jax.Array) -> jax.Array:
    dtype = op.slot_dtype("winner")

    def step(read: Callable[..., Any], weight: int, x: Any, best: Any, tap: Any) -> jax.Array:
        values = read(x, lowest(x.dtype))
        earlier = [0] * len(values) if tap is None else read(tap, 0)
        numbers = [t * weight + rest for t, rest in enumerate(earlier)]
        return first_attaining(values, best, numbers, dtype)

    tap: Any = None
    for i, one in enumerate(passes, 1):
        best = y if i == len(passes) else max_pool([one], x)
        tap, x = materialized(functools.partial(step, *one), x, best, tap), best
    return tap
