"""The one rule that picks a lowering, for every family of ops."""

import math
from collections.abc import Sequence
from typing import Any

from jaxconv._errors import BadValueError
from jaxconv._ops import tuning
from jaxconv._ops.borders import cost_of_borders
from jaxconv._ops.conv import lowerings as conv_lowerings
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.lowering import Lowering
from jaxconv._ops.op import Op
from jaxconv._ops.patches import lowerings as patches_lowerings
from jaxconv._ops.patches.op import Patches
from jaxconv._ops.pool import lowerings as pool_lowerings
from jaxconv._ops.pool.op import Pool
from jaxconv._ops.resample import lowerings as resample_lowerings
from jaxconv._ops.resample.op import Resample
from jaxconv._ops.shuffle import lowerings as shuffle_lowerings
from jaxconv._ops.shuffle.op import Shuffle
from jaxconv._ops.target import Target
from jaxconv._ops.unpool import lowerings as unpool_lowerings
from jaxconv._ops.unpool.op import Unpool

FAMILIES: dict[type[Op], Sequence[Lowering[Any]]] = {
    Conv: conv_lowerings.ALL,
    Patches: patches_lowerings.ALL,
    Pool: pool_lowerings.ALL,
    Resample: resample_lowerings.ALL,
    Shuffle: shuffle_lowerings.ALL,
    Unpool: unpool_lowerings.ALL,
}


def suitable(op: Op, role: str, plain: bool = False) -> dict[str, Lowering[Any]]:
    """The lowerings that can run a role of `op`, by name. If `plain`, only the portable ones."""
    planned = op.replace(batch=op.samples)
    return {
        lowering.name: lowering
        for lowering in FAMILIES[type(op)]
        if role in lowering.roles and (lowering.portable or not plain)
        if lowering.wraps or not op.edges
        if lowering.base or (op.static and lowering.suits(planned, role))
    }


def choose(op: Op, role: str, target: Target, preferences: bool = True) -> Lowering[Any]:
    """The lowering that the op names, if it suits the role; otherwise the best one there."""
    if op.edges and (wrapping := across_edges(op, role, target)):
        return wrapping
    op = op.replace(edges=()) if by_borders(op, role, target) else op.extended
    runnable = suitable(op, role, plain=target.portable or not target.cpu)
    if op.lowering in runnable:
        return runnable[op.lowering]
    if op.lowering and op.lowering in suitable(op, role):
        expected = "be plain XLA in a program for export, several devices or an accelerator"
        raise BadValueError("lowering", repr(op.lowering), expected)

    planned = op.replace(batch=op.samples)
    weighed = op.static and op.cells("input") != 0 and op.cells("output") != 0

    def rank(lowering: Lowering[Any]) -> tuple[bool, bool, bool, float]:
        gathers = target.partitioned and not lowering.partitions(op, role)
        cost = lowering.cost(planned, role) if lowering.cost and weighed else 0
        if weighed and op.finish and not lowering.finishes:
            cost += planned.cells(op.roles[role].gives) * tuning.COPY
        if weighed and op.mirrored and not lowering.mirrors:
            cost += planned.cells("weight") * tuning.COPY
        if target.cpu:
            return gathers, False, False, cost
        preferred = preferences and cost < math.inf and lowering.preferred(planned, role, target)
        return gathers, not preferred, not lowering.base, cost

    return min((lowering for lowering in runnable.values() if lowering.cost), key=rank)


def _cost(lowering: Lowering[Any], op: Op, role: str) -> float:
    return lowering.cost(op, role) if lowering.cost else math.inf


def _costs_apart(op: Op, role: str, target: Target) -> tuple[float, float]:
    """Of an op's edges as a padded copy, and as borders."""
    whole, inside = op.extended, op.replace(edges=())
    thin = op.roles[role].gives != "input" and sum(op.edges[-1][1:]) <= tuning.MASKED_COPIES
    copies = 1 if op.channel_last or thin else tuning.ROW_COPIES
    copied = whole.cells("input") * copies * tuning.COPY
    copied += _cost(choose(whole, role, target), whole, role)
    lowering = choose(inside, role, target)
    if role == "max_pool_grad" and not lowering.drops_padding:
        return copied, math.inf
    cost = _cost(lowering, inside, role)
    return copied, cost + cost_of_borders(op, role, cost)


def across_edges(op: Op, role: str, target: Target) -> Lowering[Any] | None:
    """A lowering that reads across an op's edges itself, if one beats taking them apart."""
    found = suitable(op, role, plain=target.portable or not target.cpu)
    if op.lowering or not found or not op.cells("input") or not op.cells("output"):
        return found.get(op.lowering or "")
    best = min(found.values(), key=lambda each: _cost(each, op, role))
    return best if _cost(best, op, role) <= min(_costs_apart(op, role, target)) else None


def by_borders(op: Op, role: str, target: Target) -> bool:
    """Whether edges that no lowering reads across cost less as borders than as a padded copy."""
    free = target.cpu and op.edges and op.static and op.divisible and not op.lowering
    if not (free and op.cells("input") and op.cells("output")):
        return False
    copied, borders = _costs_apart(op, role, target)
    return borders < copied


def check_name(lowering: str | None) -> None:
    names = dict.fromkeys(each.name for family in FAMILIES.values() for each in family)
    if lowering not in (None, *names):
        expected = "be None or one of " + ", ".join(map(repr, names))
        raise BadValueError("lowering", repr(lowering), expected)


def check_forced(op: Op, role: str) -> None:
    if op.lowering is not None and op.lowering not in (names := tuple(suitable(op.extended, role))):
        expected = "be None or one that suits this call: " + ", ".join(map(repr, names))
        raise BadValueError("lowering", repr(op.lowering), expected)
