"""CPU kernels in Halide, an optional dependency. It is imported when a kernel is first weighed."""

import importlib
import importlib.util
import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import jax
import numpy as np

from jaxconv._halide import tuning
from jaxconv._ops.lowering import Lowering, always
from jaxconv._ops.op import Op, accumulator
from jaxconv._ops.tuning import COPY

INSTALLED = importlib.util.find_spec("halide") is not None
MOST_CELLS = 2**28  # Halide's offsets in bytes are int32.


def _narrow_edges(op: Op) -> bool:
    return math.prod(max(*edge[1:], 1) for edge in op.edges) <= tuning.WRAPPED_CELLS


def lowering(kernels: Sequence[str], roles: Sequence[str]) -> Lowering[Any]:
    """The record for some of this package's folders, whose `plans` have `cost` and `run`."""

    def cheapest(op: Op, role: str) -> tuple[float, ModuleType]:
        modules = [importlib.import_module(f"{__name__}.{name}.plans") for name in kernels]
        cost, module = min(((m.cost(widened(op), role), m) for m in modules), key=lambda x: x[0])
        copies = widened(op) != op and not op.roles[role].sums  # The others would not widen it.
        return cost + copies * (op.cells("input") + op.cells("output")) * COPY, module

    def widened(op: Op) -> Op:
        return op.replace(dtype=accumulator(op.dtype))

    def suits(op: Op, role: str) -> bool:
        takes, gives, *_ = op.roles[role]
        cells = [op.cells(slot) for slot in (*takes, gives)]
        real = accumulator(op.dtype) in (np.float32, np.float64)
        if not (INSTALLED and real and max(cells) < MOST_CELLS and _narrow_edges(op)):
            return False
        return 0 in cells or cheapest(op, role)[0] < math.inf

    def function(role: str) -> Callable[..., jax.Array]:
        def run(op: Op, *operands: jax.Array) -> jax.Array:
            wide = (x.astype(accumulator(x.dtype)) for x in operands)
            return cheapest(op, role)[1].run(widened(op), role, *wide)

        run.__name__ = role
        return run

    return Lowering(
        name="halide",
        functions=list(map(function, roles)),
        suits=suits,
        cost=lambda op, role: cheapest(op, role)[0],
        portable=False,
        finishes=True,
        wraps=True,
        mirrors=True,
        fuses=always,  # A kernel is one step in any case.
    )
