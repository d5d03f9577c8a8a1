from jaxconv._ops.pool.lowerings import gather, lax, slices
from jaxconv._ops.pool.op import Pool

LOWERINGS = {"lax": lax, "slices": slices, "gather": gather}


def choose(op: Pool, role: str, platform: str) -> str:
    return "slices" if op.regular else "gather"
