"""Copies a panel of `b` into cache, with each term's lanes side by side.

`b` is read in the order in which it lies. Where its lanes are far apart but four terms are
neighbours, as in a weight of `[filters, channels, *kernel]`, a square is transposed in registers.
"""

import math
from collections.abc import Callable
from typing import Any

import halide as hl
import numpy as np

from jaxconv._halide import machine, tuning
from jaxconv._halide.machine import upto
from jaxconv._halide.transposes import Transposed
from jaxconv._ops.windows import ranks


def order(offsets: np.ndarray, transposes: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each chunk's terms in the order of packing, and how many squares they start with."""
    terms = np.argsort(offsets, -1, kind="stable")
    ascending, side = np.take_along_axis(offsets, terms, -1), tuning.SQUARE
    runs = np.cumsum(np.diff(ascending, prepend=-2) != 1)  # Of neighbours.
    lengths = np.searchsorted(runs, runs, "right") - np.searchsorted(runs, runs)
    in_square = (ranks(runs) < lengths // side * side).reshape(offsets.shape) & transposes
    terms = np.take_along_axis(terms, np.argsort(~in_square, -1, kind="stable"), -1)
    return np.stack([np.take_along_axis(offsets, terms, -1), terms], -1), in_square.sum(-1) // side


def packed(
    variant: Any,
    terms: Callable[..., Any],
    squares: Any,
    first: Any,
    b: Any,
    outer: Any,
    steps: Any,
) -> hl.Func:
    """[lane, term, *outer], for a chunk of terms.

    `terms` and `squares` are the chunk's, and `first` is the panel's offset.
    """
    lane, term, vector = hl.vars("lane term vector")
    panel, side, lanes = hl.Func("packed"), tuning.SQUARE, variant.lanes
    width, last = 1 if variant.b_shared else variant.width, steps.chunk_size - 1

    def value(lane: Any, offset: Any) -> Any:
        along = variant.place(lane, steps.overlap)
        return b[upto(first + offset + along * steps.b_lane, steps.b_last)]

    def place(entry: Any) -> Any:
        return upto(terms(1, upto(entry, last)), last)

    panel[lane, term, *outer] = hl.undef(b.type())
    r, (r_lane, r_entry) = machine.loops(width, steps.chunk_size)
    r.where(r_entry >= squares * side)
    panel[r_lane, place(r_entry), *outer] = value(r_lane, terms(0, r_entry))
    singles = panel.update().never_partition_all()
    if width > 1:
        singles.specialize(steps.b_lane == 1).vectorize(r_lane, variant.lanes).unroll(r_lane)
        singles.unroll(r_lane, math.gcd(width, side))
    if width > 1 and lanes > 1:
        # Halide loads a square before it asks whether this chunk has one.
        corner = hl.min(terms(0, upto(term * side, last)), steps.term_last + 1 - side)
        block = Transposed(
            lambda lane, cell: value(vector * lanes + lane, corner + cell),
            lanes,
            side,
            (vector, term, *outer),
        )
        counts = lanes, side, steps.most_squares, variant.vectors
        s, (s_lane, s_cell, square, s_vector) = machine.loops(*counts)
        s.where(square < squares)
        at = s_vector * lanes + s_lane, place(square * side + s_cell)
        panel[*at, *outer] = block(s_lane, s_cell, s_vector, square, *outer)
        stage = panel.update(1).allow_race_conditions().never_partition_all()
        stage.vectorize(s_lane).unroll(s_cell)
        block.compute_at(panel, square)
    return panel
