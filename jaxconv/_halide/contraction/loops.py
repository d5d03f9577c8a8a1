"""A contraction as loops over flat arrays, before it is cut into tiles."""

from typing import NamedTuple

import numpy as np

from jaxconv._geometry import ceil_div
from jaxconv._halide import tuning


class Loop(NamedTuple):
    """A plain loop, and the step that it takes through each array."""

    size: int
    a: int = 0
    b: int = 0
    out: int = 0
    bias: int = 0

    def around(self, count: int) -> "Loop":
        """The outer loop that carries on where this one ends."""
        return Loop(count, *(self.size * step for step in self[1:]))


class Kind(NamedTuple):
    """Results along one axis that have the same terms, and where the first of each lies."""

    results: int
    terms: int
    a: int = 0
    out: int = 0
    term: int = 0
    slides: bool = False  # Whether its tiles are of neighbouring results.
    # Further runs of terms, through copies in the padding: (a from the kind's own, term, terms).
    wrapped: tuple[tuple[int, int, int], ...] = ()


class Sweep(NamedTuple):
    """One axis of results and their terms. Near its ends, results are of kinds with fewer terms."""

    kinds: list[Kind]
    result: Loop  # The steps from one result of a kind to the next.
    a_term: int  # The step from one term to the next.
    b: np.ndarray  # Where each term lies.
    short: int = 0  # Under this many of its last terms, the last sweep lacks its own last one.

    @classmethod
    def of_results(cls, loop: Loop) -> "Sweep":
        return cls([Kind(loop.size, 1)], loop, 0, np.zeros(1, int))

    @classmethod
    def of_terms(cls, loop: Loop) -> "Sweep":
        return cls([Kind(1, loop.size)], Loop(1), loop.a, np.arange(loop.size) * loop.b)

    def mirrored(self, last: int, results: bool) -> "Sweep":
        """With its results, or else its terms, counted back from the offset `last`."""
        if not results:
            return self._replace(b=last - self.b)
        kinds = [kind._replace(out=last - kind.out) for kind in self.kinds]
        return self._replace(kinds=kinds, result=self.result._replace(out=-self.result.out))


def in_rows(sweep: Sweep, lanes: int) -> tuple[Sweep, Sweep] | None:
    """A long, dense sweep of one kind, as two: within a row of `lanes` cells, and from row to row.

    Neighbouring rows then read the same vectors, so that tiles can slide.
    """
    (kind, *others), step, a_term = sweep.kinds, sweep.result, sweep.a_term
    if others or not step.a == a_term == 1 or min(kind[:2]) < tuning.FOLDED_ROWS * lanes:
        return None
    deep, b_term = ceil_div(kind.terms, lanes), int(sweep.b[1] - sweep.b[0])
    within = Sweep(
        [Kind(lanes, lanes)], step, a_term, np.arange(lanes) * b_term, -kind.terms % lanes
    )
    kinds = [Kind(kind.results // lanes, deep, kind.a, kind.out)]
    if kind.results % lanes:  # One more row, moved back to end with the results.
        first = kind.results - lanes
        kinds.append(Kind(1, deep, kind.a + first * step.a, kind.out + first * step.out))
    b = sweep.b[kind.term] + np.arange(deep) * lanes * b_term
    return within, Sweep(kinds, step._replace(size=lanes).around(0), a_term * lanes, b)


class Nest(NamedTuple):
    """Every loop of a contraction. The sweeps give a tile's rows, and the terms, last fastest."""

    sweeps: list[Sweep]
    panels: list[Loop]  # Loops over results that differ in `b`.
    lane: Loop | None  # What vectors run along: one more of those, or else a sweep.
    cells: int  # Of the result.
    itemsize: int
    divisible: bool = False  # Whether the terms may be shared out, to be added up afterwards.
    along: int = -1  # The sweep that vectors run along, if `lane` is None.
    slab: int = 0  # If set, the terms that lie together in `b`, and should be packed together.

    @property
    def vectorised(self) -> Loop:
        sweep = self.sweeps[self.along]
        return self.lane or sweep.result._replace(size=min(kind.results for kind in sweep.kinds))

    def runs_along(self, sweep: Sweep) -> bool:
        return not self.lane and sweep is self.sweeps[self.along]

    def sliding(self, rows: int) -> "Nest":
        """With as much of the last sweep as pays in kinds that fill whole sliding tiles."""
        *others, last = self.sweeps

        def part(kind: Kind, first: int, results: int, slides: bool) -> Kind:
            a, out = kind.a + first * last.result.a, kind.out + first * last.result.out
            return kind._replace(results=results, a=a, out=out, slides=slides)

        kinds = []
        for kind in last.kinds:
            whole, left = kind.results // rows * rows, kind.results % rows
            kinds += [part(kind, 0, whole, True)] * (whole > 0)
            if whole and 2 * left > rows:
                kinds.append(part(kind, kind.results - rows, rows, True))
            elif left:
                kinds.append(part(kind, whole, left, False))
        return self._replace(sweeps=[*others, last._replace(kinds=kinds)])
