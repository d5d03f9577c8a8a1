"""Interpolation: along each axis, an output is a weighted sum of a few neighbouring cells."""

import dataclasses
from typing import ClassVar

import numpy as np

from jaxconv._ops.op import Op, Role
from jaxconv._ops.resample.filters import Rescaling, Table, table_of, transposed_table_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class Resample(Op):
    roles: ClassVar[dict[str, Role]] = {
        "resample": Role(("input",), "output"),
        "resample_grad": Role(("output",), "input"),
    }

    axes: tuple[Rescaling, ...]

    def table(self, role: str, i: int) -> Table:
        """What each of a role's results reads along axis `i`."""
        double = self.dtype in (np.float64, np.complex128)
        return (table_of if role == "resample" else transposed_table_of)(self.axes[i], double)
