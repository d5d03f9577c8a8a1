"""Runs interpolation, and its gradient, as weighted boxes."""

import math

import jax
import numpy as np

from jaxconv._halide import boxes, reduction, tuning
from jaxconv._ops.budget import affordable
from jaxconv._ops.resample.op import Resample


def _shapes(op: Resample, role: str) -> list[tuple[int, int]]:
    return [op.table(role, i).cells.shape for i in range(len(op.axes))]


def suits(op: Resample, role: str) -> bool:
    *outer, columns = shapes = _shapes(op, role)
    listed = 3 * (math.prod(map(math.prod, outer)) + math.prod(columns))
    return math.prod(taps for _, taps in shapes) <= tuning.LONGEST_SUM and affordable(op, listed)


def cost(op: Resample, role: str) -> float:
    reads = op.cells(op.roles[role].gives) * (1 + math.prod(taps for _, taps in _shapes(op, role)))
    moved = (op.cells("input") + op.cells("output")) * tuning.STREAMED
    return reads * (tuning.POOLED + tuning.POOLED_STEP / boxes.width(op)) + moved + tuning.CALL


def run(op: Resample, role: str, x: jax.Array) -> jax.Array:
    tables = [op.table(role, i) for i in range(len(op.axes))]
    places = [np.where(weights == 0, -1, cells) for cells, weights in tables]
    variant = reduction.Variant("resample", 8 * op.dtype.itemsize, 1, boxes.width(op))
    numbers, weights = list(map(np.zeros_like, places)), [table.weights for table in tables]
    return boxes.run(op, role, variant, [x], places, numbers, weights)
