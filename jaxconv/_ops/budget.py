"""How much a lowering may store."""

import numpy as np

from jaxconv._ops import target, tuning


def excess(cells: float, dtype: np.dtype) -> float:
    """How many times temporaries of this many cells exceed the budget."""
    budget = tuning.CPU_BUDGET if target.current().cpu else tuning.ACCELERATOR_BUDGET
    return cells * dtype.itemsize / budget
