"""A contraction as loops over flat arrays, before it is cut into tiles."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Loop(NamedTuple):
    """A plain loop, and the step that it takes through each array."""

    count: int
    a: int = 0
    b: int = 0
    out: int = 0
    bias: int = 0

    def around(self, count: int) -> "Loop":
        """The outer loop that carries on where this one ends."""
        return Loop(count, *(self.count * step for step in self[1:]))


class Kind(NamedTuple):
    """Results along one axis that have the same terms, and where the first of each lies."""

    results: int
    terms: int
    a: int = 0
    out: int = 0
    term: int = 0


class Sweep(NamedTuple):
    """One axis of results and their terms. Near its ends, results are of kinds with fewer terms."""

    kinds: list[Kind]
    result: Loop  # The steps from one result of a kind to the next.
    a_term: int  # The step from one term to the next.
    b: np.ndarray  # Where each term lies.

    @classmethod
    def of_results(cls, loop: Loop) -> "Sweep":
        return cls([Kind(loop.count, 1)], loop, 0, np.zeros(1, int))

    @classmethod
    def of_terms(cls, loop: Loop) -> "Sweep":
        return cls([Kind(1, loop.count)], Loop(1), loop.a, np.arange(loop.count) * loop.b)


class Nest(NamedTuple):
    """Every loop of a contraction. The sweeps give a tile's rows, and the terms, last fastest."""

    sweeps: list[Sweep]
    panels: list[Loop]  # Loops over results that differ in `b`.
    lane: Loop | None  # What vectors run along: one more of those, or else the last sweep.
    cells: int  # Of the result.
    itemsize: int
    divisible: bool = False  # Whether the terms may be shared out, to be added up afterwards.

    @property
    def vectorised(self) -> Loop:
        last = self.sweeps[-1]
        return self.lane or last.result._replace(count=min(kind.results for kind in last.kinds))


def outer_sum(tables: Iterable[np.ndarray]) -> np.ndarray:
    """Every sum of one entry from each table, with the last table's running fastest."""
    first, *rest = tables
    for table in rest:
        first = (first[:, None] + table).reshape(-1, *table.shape[1:])
    return first
