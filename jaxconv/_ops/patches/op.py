"""Unfold and its transpose, fold."""

import dataclasses
import math
from typing import ClassVar

from jaxconv._geometry import Axis
from jaxconv._ops.op import Op, Role


@dataclasses.dataclass(frozen=True, kw_only=True)
class Patches(Op):
    roles: ClassVar[dict[str, Role]] = {
        "unfold": Role(("input",), "output", sums=False),
        "fold": Role(("output",), "input"),
    }

    axes: tuple[Axis, ...]

    def shape(self, slot: str) -> tuple[int, ...]:
        if slot == "output":
            return self.arrange(self.batch, self.channels * self.taps, [math.prod(self.outs)])
        return super().shape(slot)
