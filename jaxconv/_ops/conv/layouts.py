"""Lets a lowering run with the channels elsewhere, if that repays moving them there and back."""

import dataclasses
import functools

import jax

from jaxconv._ops import target, tuning
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.fusion import moved
from jaxconv._ops.lowering import Lowering


def in_better_layout(lowering: Lowering[Conv]) -> Lowering[Conv]:
    def costs(op: Conv, role: str) -> tuple[float, float]:
        """In the op's own layout, and in the other."""
        assert lowering.cost
        other = op.replace(channel_last=not op.channel_last)
        # A lone channel is in both places at once.
        cells = op.cells("input") * (op.channels > 1) + op.cells("output") * (op.filters > 1)
        return lowering.cost(op, role), lowering.cost(other, role) + cells * tuning.MOVED

    def run(role: str, op: Conv, *operands: jax.Array) -> jax.Array:
        own, other = costs(op.replace(batch=op.samples), role)
        if own <= other or not target.current().cpu:
            return lowering.roles[role](op, *operands)
        inner, (takes, gives, *_) = op.replace(channel_last=not op.channel_last), op.roles[role]
        there = op.channel_axis, inner.channel_axis
        laid = [x if slot == "weight" else moved(x, *there) for slot, x in zip(takes, operands)]
        result = lowering.roles[role](inner, *laid)
        return result if gives == "weight" else moved(result, *reversed(there))

    return dataclasses.replace(
        lowering,
        functions=[
            functools.update_wrapper(functools.partial(run, role), function)
            for role, function in lowering.roles.items()
        ],
        cost=lambda op, role: min(costs(op, role)),
    )
