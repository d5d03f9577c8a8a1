"""One spatial axis of a convolution's role: which terms each result has, and where they lie."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from jaxconv._geometry import Axis, Edge
from jaxconv._halide.contraction.loops import Kind, Loop, Sweep


class Phase(NamedTuple):
    """Along one axis, result `results[i]` has term `terms[j]` at `starts[i] + offsets[j]`."""

    results: np.ndarray
    starts: np.ndarray
    terms: np.ndarray
    offsets: np.ndarray  # Ascending. All four are evenly spaced.


class Slide(NamedTuple):
    """One spatial axis of a role."""

    size: int  # Of the source.
    phases: list[Phase]
    steps: tuple[int, int, int]  # Of every phase's results, starts and offsets.
    # By result, the terms that pass through an edge: each a place among all phases', and a cell.
    wrapped: Mapping[int, list[tuple[int, int]]] = MappingProxyType({})

    def across(self, axis: Axis, edge: Edge, role: str) -> "Slide":
        """With the terms that read, or write, a copy in the padding."""
        places = {int(t): i for i, t in enumerate(np.concatenate([p.terms for p in self.phases]))}
        wrapped, ends = defaultdict(list), range(axis.size, axis.size + edge.after)
        for ghost, tap in itertools.product([*range(-edge.before, 0), *ends], range(axis.kernel)):
            window, rest = divmod(ghost + axis.before - tap * axis.dilation, axis.stride)
            if rest == 0 and 0 <= window < axis.out:
                cell = int(edge.source(np.array(ghost), axis.size))
                result, term, read = {
                    "conv": (window, tap, cell),
                    "conv_transpose": (cell, tap, window),
                    "conv_weight_grad": (tap, window, cell),
                }[role]
                wrapped[result].append((places[term], read))
        return self._replace(wrapped=wrapped)

    @classmethod
    def of(cls, axis: Axis, role: str) -> "Slide":
        taps, windows = np.arange(axis.kernel), np.arange(axis.out)
        reads, strides = taps * axis.dilation - axis.before, windows * axis.stride
        if role == "conv":
            return cls(axis.size, [Phase(windows, strides, taps, reads)], (1, *axis[2:4]))
        if role == "conv_weight_grad":
            steps = 1, axis.dilation, axis.stride
            return cls(axis.size, [Phase(taps, reads, windows, strides)], steps)
        phases = []
        for first in range(min(axis.stride, axis.size)):
            results = np.arange(first, axis.size, axis.stride)
            own = taps[(first - reads) % axis.stride == 0][::-1]
            offsets = (first - reads[own]) // axis.stride
            phases.append(Phase(results, results // axis.stride, own, offsets))
        gap = axis.dilation // math.gcd(axis.stride, axis.dilation)
        return cls(axis.out, phases, (axis.stride, 1, gap))

    @property
    def margins(self) -> tuple[int, int]:
        """The padding that gives every result all of its terms."""
        phases = [phase for phase in self.phases if len(phase.terms)]
        first = min([0, *(p.starts[0] + p.offsets[0] for p in phases)])
        last = max([self.size - 1, *(p.starts[-1] + p.offsets[-1] for p in phases)])
        return int(-first), int(last + 1 - self.size)

    def sweep(self, margins: tuple[int, int], strides: Loop) -> Sweep:
        """With margins, the source is a padded copy, which holds what any edge copies."""
        kinds, earlier, wrapped = [], 0, self.wrapped if margins == (0, 0) else {}
        for results, starts, terms, offsets in self.phases:
            low = np.searchsorted(offsets, -margins[0] - starts)
            high = np.searchsorted(offsets, self.size + margins[1] - starts)
            changes = np.diff(low, prepend=-1) | np.diff(high, prepend=-1)
            alone = np.isin(results, list(wrapped))
            firsts = np.flatnonzero(changes | alone | np.roll(alone, 1))
            for i, count in zip(firsts.tolist(), np.diff(firsts, append=len(starts)).tolist()):
                live = int(high[i] - low[i])
                at = int(starts[i] + offsets[low[i]] + margins[0]) if live else 0
                where = at * strides.a, int(results[i]) * strides.out, earlier + int(low[i])
                others = wrapped.get(int(results[i]), ())
                runs = tuple(((cell - at) * strides.a, term, 1) for term, cell in others)
                kinds.append(Kind(count, live, *where, wrapped=runs))
            earlier += len(terms)
        result, start, offset = self.steps
        b = np.concatenate([phase.terms for phase in self.phases]) * strides.b
        step = Loop(0, a=start * strides.a, out=result * strides.out)
        return Sweep(kinds, step, offset * strides.a, b if len(b) else np.zeros(1, int))
