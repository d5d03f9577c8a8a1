"""Moving each block of cells into the channels, and back."""

import dataclasses
from typing import ClassVar

from jaxconv._geometry import Axis
from jaxconv._ops.op import Op, Role


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shuffle(Op):
    roles: ClassVar[dict[str, Role]] = {
        "pixel_unshuffle": Role(("input",), "output", sums=False),
        "pixel_shuffle": Role(("output",), "input", sums=False),
    }

    axes: tuple[Axis, ...]  # Their windows are the blocks, which tile the input.

    def shape(self, slot: str) -> tuple[int, ...]:
        if slot == "output":
            return self.arrange(self.batch, self.channels * self.taps, self.outs)
        return super().shape(slot)
