"""Passes all of a kernel's tables as one array.

Halide checks each axis of each array, and those checks would take most of the time to compile.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import halide as hl
import numpy as np

from jaxconv._halide import machine


class Table(NamedTuple):
    """To a kernel, whose first axis is NumPy's last."""

    array: hl.ImageParam
    start: hl.Param
    extents: list[Any]

    def __call__(self, *indices: Any) -> Any:
        place = 0
        for index, extent in zip(reversed(indices), reversed(self.extents), strict=True):
            place = place * extent + index
        return self.array[self.start + place]


def declare(known: Sequence[Sequence[int | None]]) -> tuple[list[Any], list[Any]]:
    """Tables with these extents, where they are constant, and the kernel's arguments for them."""
    array, tables, numbers = machine.dense(hl.Int(32), [None], "tables"), [], []
    for extents in known:
        start, *given = own = [hl.Param(hl.Int(32)) for _ in range(1 + len(extents))]
        tables.append(Table(array, start, [n or param for n, param in zip(extents, given)]))
        numbers += own
    return tables, [array, *numbers]


def arguments(tables: Sequence[np.ndarray]) -> list[Any]:
    """The values for the arguments of `declare`."""
    starts = np.cumsum([0, *(table.size for table in tables)]).tolist()
    numbers = [n for start, table in zip(starts, tables) for n in (start, *table.shape[::-1])]
    return [
        np.concatenate([table.ravel() for table in tables], dtype=np.int32, casting="unsafe"),
        *numbers,
    ]
