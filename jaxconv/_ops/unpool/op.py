"""Unpooling: each window's value goes to the cell that its winner names, among zeros.

A winner is a flat index into its plane, which may name any cell, or the plane's size for none. Of
several values for one cell, the last stays.
"""

import dataclasses
from typing import ClassVar

import numpy as np

from jaxconv._geometry import Axis
from jaxconv._ops.op import Op, Role


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unpool(Op):
    roles: ClassVar[dict[str, Role]] = {
        "max_unpool": Role(("output", "winner"), "input", sums=False),
        "max_unpool_grad": Role(("input", "winner"), "output", sums=False),
    }

    axes: tuple[Axis, ...]  # Of the pool that is undone, whose slots these are.

    def slot_dtype(self, slot: str) -> np.dtype:
        return np.dtype(np.int32) if slot == "winner" else self.dtype
