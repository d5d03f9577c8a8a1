from jaxconv._ops.patches.lowerings import lax, slices
from jaxconv._ops.patches.op import Patches

LOWERINGS = {"lax": lax, "slices": slices}


def choose(op: Patches, role: str, platform: str) -> str:
    return "lax"
