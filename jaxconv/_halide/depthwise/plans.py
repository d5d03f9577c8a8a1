"""Runs a depthwise convolution's role by its cheapest tiling."""

import functools
import math

import jax
import numpy as np

from jaxconv._halide import flat_tables, machine
from jaxconv._halide.depthwise import kernel
from jaxconv._halide.depthwise.tables import tabulate
from jaxconv._halide.depthwise.tiling import Tiling, tilings
from jaxconv._halide.machine import View
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.finish import Finish


def best(op: Conv, role: str) -> Tiling | None:
    return _best(op.replace(finish=None, lowering=None), role)


@functools.lru_cache(maxsize=256)
def _best(op: Conv, role: str) -> Tiling | None:
    return min(tilings(op, role), key=lambda tiling: tiling.nanoseconds, default=None)


def cost(op: Conv, role: str) -> float:
    tiling = best(op, role)
    return tiling.nanoseconds if tiling else math.inf


def run(op: Conv, role: str, source: jax.Array, other: jax.Array, *bias: jax.Array) -> jax.Array:
    tiling = best(op, role)
    assert tiling
    tables, steps, sizes = tabulate(tiling)
    return machine.call(
        machine.compiled(kernel.pipeline, tiling.variant._replace(clips=op.clips)),
        View(jax.ShapeDtypeStruct(op.shape(op.roles[role].gives), op.dtype)),
        View(source),
        View(other),
        View(bias[0]) if bias else np.zeros(max(op.channels, op.filters), op.dtype),
        *map(float, op.finish or Finish()),
        *flat_tables.arguments(tables),
        *steps,
        *sizes,
    )
