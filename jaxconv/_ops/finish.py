"""A bias and a plain activation, which a kernel can apply while its sums are still in registers.

An op that has a `finish` takes the bias as one more operand, after its role's own.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax


class Finish(NamedTuple):
    """An activation that clips to a range, and has no gradient at its ends."""

    low: float = -math.inf
    high: float = math.inf

    def passes(self, y: jax.Array) -> jax.Array:
        """Where a result has a gradient."""
        return (y > self.low) & (y < self.high) if self.high < math.inf else y > self.low


# By activation. None leaves the bias alone.
FINISHES: dict[Any, Finish] = {None: Finish(), jax.nn.relu: Finish(0), jax.nn.relu6: Finish(0, 6)}


def is_plain(activation: Any) -> bool:
    return any(activation is known for known in FINISHES)


def apart(compute: Callable[..., jax.Array], op: Any, role: str, *operands: jax.Array) -> jax.Array:
    """A finished op as separate steps, the first of which is `compute(op, role, *operands)`."""
    y = compute(op.replace(finish=None), role, *operands[:-1]) + op.per_channel(operands[-1])
    (activation,) = (known for known, finish in FINISHES.items() if finish == op.finish)
    return activation(y) if activation else y
