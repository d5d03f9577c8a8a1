"""The reductions that regular, adaptive and fractional pools share. Only their windows differ."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._engine.primitive import apply
from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._functional.operands import Layout, inexact
from jaxconv._geometry import Axis, Regions, is_static
from jaxconv._ops.op import accumulator
from jaxconv._ops.pool.op import Pool

# The values, or (values, mask). `Any` spares callers from narrowing a union at every call.
Pooled = jax.Array | Any


def check_indexable(name: str, lengths: Sequence[int]) -> None:
    cells = math.prod(lengths)
    if is_static(cells) and cells > np.iinfo(np.int32).max:
        expected = "span fewer than 2**31 cells per channel, for int32 indices"
        raise BadValueError(name, f"spatial size {tuple(lengths)}", expected)


def check_static(layout: Layout) -> None:
    if not is_static(*layout.lengths):
        expected = "have static spatial sizes, since the windows are irregular"
        raise BadValueError("x", f"spatial size {layout.lengths}", expected)


def check_real(x: Any) -> None:
    if jnp.issubdtype(x.dtype, jnp.complexfloating):
        raise BadTypeError("x", f"dtype {x.dtype}", "be real, since complex values have no order")


def regions(size: int, edges: np.ndarray) -> Regions:
    """The geometry of known [start, stop) bounds."""
    starts, stops = edges.T
    covering = np.searchsorted(starts, starts, "right") - np.searchsorted(stops, starts, "right")
    return Regions(size, int((stops - starts).max()), len(edges), int(covering.max()))


class Pooling:
    """An input's windows: regular ones, or irregular ones with their bounds."""

    def __init__(
        self,
        layout: Layout,
        axes: Sequence[Axis] | Sequence[Regions],
        lowering: str | None,
        bounds: Sequence[Any] = (),
    ) -> None:
        self.layout = layout
        self.bounds = [jnp.array(b, jnp.int32, ndmin=4) for b in bounds]
        self.op = Pool(
            **layout.fields, axes=tuple(axes), dtype=np.dtype(np.float32), lowering=lowering
        )

    def _apply(self, role: str, x: jax.Array, *others: jax.Array) -> jax.Array:
        op = self.op.replace(dtype=x.dtype)
        return apply(op, role, self.layout.enter(x), *others, *self.bounds)

    def maximum(self, x: jax.Array, return_mask: bool = False) -> Pooled:
        check_real(x)
        values = self._apply("max_pool", x)
        if not return_mask:
            return self.layout.leave(values)
        check_indexable("x", self.op.sizes)
        winner = self._apply("max_pool_winner", *jax.lax.stop_gradient((x, values)))
        mask = self.op.flat_index(self.op.coordinates(winner, self.bounds))
        return self.layout.leave(values), self.layout.leave(mask)

    def total(self, x: jax.Array) -> jax.Array:
        return self.layout.leave(self._apply("sum_pool", x))

    def average(self, x: jax.Array, counts: Sequence[Any] | None = None) -> jax.Array:
        """Divide the sums by the product of `counts`, by default the irregular windows' widths."""
        if counts is None:
            counts = [self.op.along(i, b[..., 1] - b[..., 0]) for i, b in enumerate(self.bounds)]
        dtype = inexact(x.dtype)
        wide = accumulator(dtype)
        divisor = functools.reduce(jnp.multiply, [jnp.asarray(n).astype(wide) for n in counts])
        return self.layout.leave((self._apply("sum_pool", x.astype(wide)) / divisor).astype(dtype))
