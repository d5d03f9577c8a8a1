"""The reductions that regular, adaptive and fractional pools share. Only their windows differ."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._engine.primitive import apply
from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._functional.compact import take
from jaxconv._functional.operands import Dims, inexact
from jaxconv._geometry import Axis, Edge, Regions, is_static
from jaxconv._limits import check_indexable
from jaxconv._ops.op import accumulator
from jaxconv._ops.pool.op import Pool, flat_index

# The values, or (values, mask). `Any` spares callers from narrowing a union at every call.
Pooled = jax.Array | Any


def check_static(dims: Dims) -> None:
    if not is_static(*dims.lengths):
        expected = "have static spatial sizes, since the windows are irregular"
        raise BadValueError("x", f"spatial size {dims.lengths}", expected)


def check_real(x: Any) -> None:
    if jnp.issubdtype(x.dtype, jnp.complexfloating):
        raise BadTypeError("x", f"dtype {x.dtype}", "be real, since complex values have no order")


def regions(size: int, edges: np.ndarray) -> Regions:
    """The geometry of known [start, stop) bounds."""
    starts, stops = edges.T
    covering = np.searchsorted(starts, starts, "right") - np.searchsorted(stops, starts, "right")
    return Regions(size, int((stops - starts).max()), len(edges), int(covering.max()))


class Pooling:
    """An input's windows: regular ones, or irregular ones with their bounds.

    An axis in `orders` is read in that order of its cells, which is what its bounds refer to. For
    an axis in `repeats`, that table names the window which gives each output.
    """

    def __init__(
        self,
        dims: Dims,
        axes: Sequence[Axis] | Sequence[Regions],
        lowering: str | None,
        bounds: Sequence[Any] = (),
        orders: dict[int, np.ndarray] | None = None,
        repeats: dict[int, np.ndarray] | None = None,
        edges: tuple[Edge, ...] = (),
    ) -> None:
        self.dims, self.orders, self.repeats = dims, orders or {}, repeats or {}
        self.bounds = [jnp.array(b, jnp.int32, ndmin=4) for b in bounds]
        self.op = Pool(
            **dims.fields,
            axes=tuple(axes),
            edges=edges,
            dtype=np.dtype(np.float32),
            lowering=lowering,
        )

    @classmethod
    def of_distinct(
        cls,
        dims: Dims,
        sizes: Sequence[int],
        bounds: Sequence[np.ndarray],
        lowering: str | None,
        orders: dict[int, np.ndarray] | None = None,
    ) -> "Pooling":
        """Reduce each window once, from known bounds that may repeat and come in any order."""
        distinct, repeats = [], {}
        for i, (n, edges) in enumerate(zip(sizes, bounds)):
            numbers, which = np.unique(edges[:, 0] * (n + 1) + edges[:, 1], return_inverse=True)
            distinct.append(np.stack(np.divmod(numbers, n + 1), -1))
            if not np.array_equal(distinct[-1], edges):
                repeats[i] = which.astype(np.int32)
        axes = list(map(regions, sizes, distinct))
        return cls(dims, axes, lowering, distinct, orders, repeats)

    def _apply(self, role: str, x: jax.Array, *others: jax.Array) -> jax.Array:
        return apply(self.op.replace(dtype=x.dtype), role, x, *others, *self.bounds)

    def _through(self, tables: dict[int, np.ndarray], x: jax.Array) -> jax.Array:
        for i, table in tables.items():
            x = take(x, self.dims.first + i, table)
        return x

    def maximum(self, x: jax.Array, return_mask: bool = False) -> Pooled:
        check_real(x)
        x = self._through(self.orders, self.dims.enter(x))
        values = self._apply("max_pool", x)
        if not return_mask:
            return self.dims.leave(self._through(self.repeats, values))
        check_indexable(self.dims.lengths, {"x": self.dims.lengths})
        winner = self._apply("max_pool_winner", *jax.lax.stop_gradient((x, values)))
        coordinates = self.op.coordinates(winner, self.bounds)
        for i, order in self.orders.items():
            coordinates[i] = jnp.asarray(order)[coordinates[i]]
        mask = flat_index(coordinates, self.dims.lengths)
        return tuple(self.dims.leave(self._through(self.repeats, y)) for y in (values, mask))

    def average(self, x: jax.Array, counts: Sequence[Any] | None = None) -> jax.Array:
        """Divide the sums by the product of `counts`, by default the irregular windows' widths."""
        if counts is None:
            widths = [b[..., 1] - b[..., 0] for b in self.bounds]
            for i, table in self.repeats.items():
                widths[i] = take(widths[i], 2, table)
            counts = [self.op.along(i, width) for i, width in enumerate(widths)]
        dtype = inexact(x.dtype)
        wide = accumulator(dtype)
        factors = [jnp.asarray(n).astype(wide) for n in counts]
        sums = self._apply("sum_pool", self._through(self.orders, self.dims.enter(x).astype(wide)))
        means = self._through(self.repeats, sums) / functools.reduce(jnp.multiply, factors)
        return self.dims.leave(means.astype(dtype))
