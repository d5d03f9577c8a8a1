"""From an op, a role and a platform to the lowering that runs."""

from types import ModuleType

import jax
import jax.numpy as jnp

from jaxconv._errors import BadValueError
from jaxconv._ops.conv import choose as conv_chooser
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.op import Op, accumulator
from jaxconv._ops.patches import choose as patches_chooser
from jaxconv._ops.patches.op import Patches
from jaxconv._ops.pool import choose as pool_chooser
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.staging import materialized

CHOOSERS: dict[type[Op], ModuleType] = {
    Conv: conv_chooser,
    Patches: patches_chooser,
    Pool: pool_chooser,
}


def suitable(op: Op) -> list[str]:
    """The names of the lowerings that can run `op`."""
    lowerings = CHOOSERS[type(op)].LOWERINGS
    return [name for name, m in lowerings.items() if name == "lax" or (op.static and m.suits(op))]


def check_name(lowering: str | None) -> None:
    names = dict.fromkeys(name for chooser in CHOOSERS.values() for name in chooser.LOWERINGS)
    if lowering not in (None, *names):
        expected = "be None or one of " + ", ".join(map(repr, names))
        raise BadValueError("lowering", repr(lowering), expected)


def check_forced(op: Op) -> None:
    if op.lowering is not None and op.lowering not in suitable(op):
        expected = "be None or one that suits this call: " + ", ".join(map(repr, suitable(op)))
        raise BadValueError("lowering", repr(op.lowering), expected)


def select(op: Op, role: str, platform: str) -> str:
    if op.lowering is not None:
        return op.lowering
    return CHOOSERS[type(op)].choose(op, role, platform) if op.static else "lax"


def run(op: Op, role: str, platform: str, *operands: jax.Array) -> jax.Array:
    slot = op.roles[role].gives
    shape, dtype = op.shape(slot), op.slot_dtype(slot)
    if 0 in shape or any(0 in operand.shape for operand in operands):
        return jnp.zeros(shape, dtype)

    name = select(op, role, platform)
    if op.roles[role].sums and not _accumulates_itself(op, name, platform):
        op = op.replace(dtype=accumulator(op.dtype))
        operands = tuple(x.astype(accumulator(x.dtype)) for x in operands)

    def compute(*operands: jax.Array) -> jax.Array:
        return getattr(CHOOSERS[type(op)].LOWERINGS[name], role)(op, *operands).astype(dtype)

    # XLA can optimise these two together with their neighbours.
    if name == "lax" or (name == "nhwc" and role == "conv"):
        return compute(*operands)
    # As one step, a role shares its temporaries' memory with the other roles.
    return materialized(compute, *operands)


def _accumulates_itself(op: Op, name: str, platform: str) -> bool:
    """Whether a lowering takes half precision as it is, and still sums in float32."""
    if platform == "cpu":
        return name == "matmul" and op.dtype == jnp.bfloat16
    return isinstance(op, Conv) and name in ("lax", "matmul")
