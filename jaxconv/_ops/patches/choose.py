"""Which lowering runs unfold and fold."""

from jaxconv._ops.patches.lowerings import lax, slices
from jaxconv._ops.patches.op import Patches

LOWERINGS = {"lax": lax, "slices": slices}


def choose(op: Patches, role: str, platform: str) -> str:
    # On the CPU, slices unfold 1 to 6 times as fast as a gather, and fold 2 to 26 times as fast as
    # a scatter.
    return "slices" if platform == "cpu" and slices.suits(op) else "lax"
