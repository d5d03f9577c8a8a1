"""Windows that do not overlap, without a scatter: each cell asks if it is its window's winner.

That takes winners which lie in their own windows, as a pool's do. Others get the base form.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import ceil_div, flat_steps
from jaxconv._ops import tuning
from jaxconv._ops.budget import affordable
from jaxconv._ops.fusion import unfused
from jaxconv._ops.lowering import Lowering, never
from jaxconv._ops.pool.op import flat_index
from jaxconv._ops.unpool.lowerings import lax
from jaxconv._ops.unpool.op import Unpool
from jaxconv._ops.windows import pad_axes


def _blocks(op: Unpool) -> list[int]:
    """On each axis, how many strides cover the cells, from the start of the first window."""
    return [ceil_div(axis.before + axis.size, axis.stride) for axis in op.axes]


def _covered(op: Unpool) -> tuple[int, ...]:
    lengths = [n * axis.stride for n, axis in zip(_blocks(op), op.axes)]
    return op.arrange(op.batch, op.channels, lengths)


def _in_own_blocks(op: Unpool, winner: jax.Array) -> jax.Array:
    rest, inside = winner.astype(np.uint32), True  # Unsigned, one comparison tests both ends.
    for axis, dim, step in zip(op.axes, op.spatial, map(np.uint32, flat_steps(op.sizes))):
        place, rest = jax.lax.div(rest, step), jax.lax.rem(rest, step)
        window = jax.lax.broadcasted_iota(np.uint32, winner.shape, dim)
        inside &= place + axis.before - window * axis.stride < axis.stride
    return jnp.all(inside)


def _placed(op: Unpool, y: jax.Array, winner: jax.Array) -> jax.Array:
    blocks, first = _blocks(op), op.spatial[0]
    within = [first + 2 * i + 1 for i in range(len(op.axes))]

    def by_block(y: jax.Array, winner: jax.Array) -> jax.Array:
        """Each axis as a pair (block, cell). What the padding's cells match is cropped."""
        pairs = [n for count, axis in zip(blocks, op.axes) for n in (count, axis.stride)]
        iota = functools.partial(jax.lax.broadcasted_iota, np.int32, op.arrange(1, 1, pairs))
        places = [axis.place(iota(dim - 1), iota(dim)) for axis, dim in zip(op.axes, within)]
        ends = [(0, n - out) for n, out in zip(blocks, op.outs)]
        y, winner = (jnp.expand_dims(pad_axes(a, first, ends), within) for a in (y, winner))
        return jnp.where(winner == flat_index(places, op.sizes), y, jnp.zeros_like(y))

    crops = [(-a.before, a.before + a.size - n * a.stride) for a, n in zip(op.axes, blocks)]
    return pad_axes(unfused(by_block, y, winner).reshape(_covered(op)), first, crops)


def _checked(quick: Callable[..., jax.Array], base: Callable[..., jax.Array]) -> Callable:
    @functools.wraps(base)
    def run(op: Unpool, x: jax.Array, winner: jax.Array) -> jax.Array:
        forms = (functools.partial(form, op) for form in (quick, base))
        return jax.lax.cond(_in_own_blocks(op, winner), *forms, x, winner)

    return run


LOWERING = Lowering[Unpool](
    name="reshape",
    functions=[_checked(_placed, lax.max_unpool), _checked(lax.read, lax.max_unpool_grad)],
    suits=lambda op, role: (
        all(axis.kernel <= axis.stride for axis in op.axes)
        and affordable(op, math.prod(_covered(op)))
    ),
    cost=lambda op, role: math.prod(_covered(op)) * tuning.COPY,
    partitions=never,  # The devices would have to agree on the check.
)
