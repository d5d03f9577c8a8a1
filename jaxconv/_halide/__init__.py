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

INSTALLED = importlib.util.find_spec("halide") is not None
MOST_CELLS = 2**28  # Halide's offsets in bytes are int32.


def _narrow_edges(op: Op) -> bool:
    return math.prod(max(*edge[1:], 1) for edge in op.edges) <= tuning.WRAPPED_CELLS


def lowering(family: str, roles: Sequence[str]) -> Lowering[Any]:
    """The record for one of this package's modules that has `suits`, `cost` and `run`."""

    def module() -> ModuleType:
        return importlib.import_module(f"{__name__}.{family}")

    def widened(op: Op) -> Op:
        return op.replace(dtype=accumulator(op.dtype))

    def suits(op: Op, role: str) -> bool:
        op, (takes, gives, *_) = widened(op), op.roles[role]
        cells = [op.cells(slot) for slot in (*takes, gives)]
        real = op.dtype in (np.float32, np.float64)
        if not (INSTALLED and real and max(cells) < MOST_CELLS and _narrow_edges(op)):
            return False
        return 0 in cells or module().suits(op, role)

    def function(role: str) -> Callable[..., jax.Array]:
        def run(op: Op, *operands: jax.Array) -> jax.Array:
            return module().run(
                widened(op), role, *(x.astype(accumulator(x.dtype)) for x in operands)
            )

        run.__name__ = role
        return run

    return Lowering(
        name="halide",
        functions=list(map(function, roles)),
        suits=suits,
        cost=lambda op, role: module().cost(widened(op), role),
        portable=False,
        finishes=True,
        wraps=True,
        fuses=always,  # A kernel is one step in any case.
    )
