"""Which lowering runs a pool. Every speed threshold for pools is here.

The figures are from `python -m benchmarks.lowerings` on two Zen 5 cores.
"""

import math

from jaxconv._ops.overlap import FUSED_PHASES
from jaxconv._ops.pool.lowerings import gather, lax, reshape, slices
from jaxconv._ops.pool.op import Pool

LOWERINGS = {"lax": lax, "slices": slices, "reshape": reshape, "gather": gather}


def choose(op: Pool, role: str, platform: str) -> str:
    if platform != "cpu":
        return "lax"
    return _regular(op, role) if op.regular else _irregular(op, role)


def _regular(op: Pool, role: str) -> str:
    # A reduction beats unrolled taps when they are many, or make up whole planes: 0.4 ms against
    # 2.1 for the training step of a global 7x7 average.
    if reshape.suits(op) and (not slices.suits(op) or math.prod(op.outs) == 1):
        return "reshape"
    if role == "sum_pool_grad" and min(axis.stride for axis in op.axes) > FUSED_PHASES:
        return "slices"  # At any kernel size. lax fills the stride with zeros, and sums those too.
    # A scatter costs the same for any window, and selects cost one per tap: for 13x13 windows 4 ms
    # against 39, and for 3x3 ones 5 against 2.
    if role == "max_pool_grad" and op.taps > 27:
        return "lax"
    return "slices" if slices.suits(op) else "lax"


def _irregular(op: Pool, role: str) -> str:
    overlaps = math.prod(axis.overlap for axis in op.axes)
    if role == "max_pool_grad" and (overlaps > 27 or op.channels < 8):
        return "lax"  # Its gathers vectorise over the channels.
    # Spreading unrolls a cell's windows but not a window's taps, so it suits any kernel.
    return "gather" if gather.suits(op) or (role == "sum_pool_grad" and overlaps <= 27) else "lax"
