"""Which lowering runs a pool. Every speed threshold for pools is here.

The figures are from `python -m benchmarks.lowerings` on two Zen 5 cores.
"""

import math

from jaxconv._ops.pool.lowerings import gather, lax, slices
from jaxconv._ops.pool.op import Pool

LOWERINGS = {"lax": lax, "slices": slices, "gather": gather}


def choose(op: Pool, role: str, platform: str) -> str:
    name = "slices" if op.regular else "gather"
    if platform != "cpu" or not LOWERINGS[name].suits(op):
        return "lax"
    if role == "route":
        # A scatter costs the same for any window; selects cost one per tap. For 13x13 windows that
        # is 4 ms against 39, and for 3x3 ones 5 against 2.
        overlaps = op.taps if op.regular else math.prod(axis.overlap for axis in op.axes)
        if overlaps > 27 or (not op.regular and op.channels < 8):
            return "lax"
    return name
