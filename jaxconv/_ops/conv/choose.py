from jaxconv._ops.conv.lowerings import lax
from jaxconv._ops.conv.op import Conv

LOWERINGS = {"lax": lax}


def choose(op: Conv, role: str, platform: str) -> str:
    return "lax"
