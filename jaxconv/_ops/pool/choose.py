from jaxconv._ops.pool.lowerings import lax
from jaxconv._ops.pool.op import Pool

LOWERINGS = {"lax": lax}


def choose(op: Pool, role: str, platform: str) -> str:
    return "lax"
