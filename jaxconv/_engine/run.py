"""Runs a role with the chosen lowering, and makes up for the traits that the lowering lacks."""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp

from jaxconv._engine.choose import across_edges, by_borders, choose
from jaxconv._ops import pages, target, tuning
from jaxconv._ops.borders import borders_apart
from jaxconv._ops.boundary import padded_apart
from jaxconv._ops.finish import apart
from jaxconv._ops.fusion import unfused
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import Op, accumulator, comparable


def run(op: Op, role: str, *operands: jax.Array) -> jax.Array:
    slot, lowering = op.roles[role].gives, choose(op, role, target.current())
    if op.finish and not lowering.finishes:
        return apart(run, op, role, *operands)
    if op.mirrored and not lowering.mirrors:
        return _reversed_apart(op, role, *operands)
    if 0 in op.shape(slot) or any(0 in operand.shape for operand in operands):
        return jnp.zeros(op.shape(slot), op.slot_dtype(slot))
    padded = op.edges and not across_edges(op, role, target.current())
    if padded and by_borders(op, role, target.current()):
        if op.finish:
            return apart(run, op, role, *operands)
        return borders_apart(run, op.replace(lowering=lowering.name), role, *operands)
    if padded and slot == "input" and not lowering.sums_half(op, role):
        # The sum ends only when the padding is added back, so nothing may round before.
        wide = op.replace(dtype=accumulator(op.dtype))
        operands = tuple(x.astype(accumulator(x.dtype)) for x in operands)
        return padded_apart(run, wide, role, *operands).astype(op.dtype)
    if padded:
        return padded_apart(run, op, role, *operands)
    if not lowering.reads_primal:
        slots = itertools.zip_longest(op.roles[role].takes, operands)
        operands = tuple(x for name, x in slots if name != "primal")
    chosen = functools.partial(_run_with, lowering, op, role)
    if _worth_a_hint(lowering, op, role):
        return jnp.where(pages.hint(operands[0]), chosen(*operands), 0)
    if lowering.local:
        return chosen(*operands)
    # NaN and inf would spread past their windows, and so would an overflow on the way.
    energies = [jnp.square(jnp.abs(x.astype(accumulator(x.dtype)))).sum() for x in operands]
    safe = jnp.isfinite(functools.reduce(jnp.multiply, energies))
    local = functools.partial(run, op.replace(lowering=None), role)
    return jax.lax.cond(safe, chosen, local, *operands)


def _reversed_apart(op: Any, role: str, a: jax.Array, b: jax.Array) -> jax.Array:
    plain = functools.partial(run, op.replace(mirrored=False), role)
    taps = [axis for axis, name in enumerate(op.weight_axes) if name == "K"]
    if op.roles[role].gives == "weight":
        return jax.lax.rev(plain(a, b), taps)
    return plain(a, jax.lax.rev(b, taps))


def _worth_a_hint(lowering: Lowering[Any], op: Op, role: str) -> bool:
    """Whether a large input waits for its gradient, which shows a program that keeps many arrays.

    Other programs are spared the callback. Halide's kernels give hints of their own.
    """
    where = target.current()
    allowed = pages.AVAILABLE and where.cpu and not where.portable and op.lowering is None
    kept = allowed and lowering.portable and role == "conv_weight_grad"
    return kept and op.cells("input") * op.dtype.itemsize >= tuning.HINTED_BYTES


def _run_with(lowering: Lowering[Any], op: Op, role: str, *operands: jax.Array) -> jax.Array:
    dtype = op.slot_dtype(op.roles[role].gives)
    sums = op.roles[role].sums and not lowering.sums_half(op, role)
    if sums or not op.roles[role].linear:
        widened = accumulator if sums else comparable
        op = op.replace(dtype=widened(op.dtype))
        operands = tuple(x.astype(widened(x.dtype)) for x in operands)

    def compute(*operands: jax.Array) -> jax.Array:
        return lowering.roles[role](op, *operands).astype(dtype)

    return compute(*operands) if lowering.fuses(op, role) else unfused(compute, *operands)
