"""How much a lowering may store."""

import math

import numpy as np

from jaxconv._ops import target, tuning
from jaxconv._ops.op import Op


def excess(cells: float, dtype: np.dtype) -> float:
    """How many times temporaries of this many cells exceed the budget."""
    budget = tuning.CPU_BUDGET if target.current().cpu else tuning.ACCELERATOR_BUDGET
    return cells * dtype.itemsize / budget


def affordable(op: Op, cells: float) -> bool:
    """Whether temporaries of this many cells are modest beside the op's own arrays."""
    own = op.cells("input") + op.cells("output")
    return (cells - tuning.TEMPORARY_GROWTH * own) * op.dtype.itemsize <= tuning.CPU_BUDGET


def padded_cells(op: Op) -> int:
    """The cells of the input, with all the padding that its windows reach."""
    return op.batch * op.channels * math.prod(max(axis.size, axis.reach) for axis in op.axes)
