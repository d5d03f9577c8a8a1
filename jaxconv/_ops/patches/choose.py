from jaxconv._ops.patches.lowerings import lax
from jaxconv._ops.patches.op import Patches

LOWERINGS = {"lax": lax}


def choose(op: Patches, role: str, platform: str) -> str:
    return "lax"
