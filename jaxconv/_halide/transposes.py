"""Transposes a block in registers, by interleaving its halves again and again.

Each round is one shuffle for each vector. Left to find them itself, LLVM takes twice as many.
"""

from collections.abc import Callable, Sequence
from typing import Any

import halide as hl


class Transposed:
    """Loads `cell(row, column)` along its rows, to be stored along its columns.

    Both counts are powers of two, and `outer` are the other variables that a cell depends on.
    """

    def __init__(
        self, cell: Callable[[Any, Any], Any], rows: int, columns: int, outer: Sequence[hl.Var]
    ) -> None:
        self._rows, self._columns, self._place = rows, columns, hl.Var("place")
        place, self._rounds = self._place, [hl.Func("loaded")]
        self._rounds[0][place, *outer] = cell(place // columns, place % columns)
        for _ in range(rows.bit_length() - 1):
            halves = [self._rounds[-1][place // 2 + n, *outer] for n in (0, rows * columns // 2)]
            self._rounds.append(interleaved := hl.Func("interleaved"))
            interleaved[place, *outer] = hl.select(place % 2 == 0, *halves)

    def __call__(self, row: Any, column: Any, *outer: Any) -> Any:
        return self._rounds[-1][column * self._rows + row, *outer]

    def compute_at(self, consumer: hl.Func, loop: Any) -> None:
        place, half, cells = self._place, hl.Var("half"), self._rows * self._columns
        for i, stage in enumerate(self._rounds):
            stage.compute_at(consumer, loop).bound(place, 0, cells)
            if i:
                stage.split(place, place, half, 2).unroll(half)
            lanes = min(max(self._rows, self._columns), cells // 2) if i else self._columns
            stage.vectorize(place, lanes).unroll(place)
