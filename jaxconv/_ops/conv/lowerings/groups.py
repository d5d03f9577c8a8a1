"""One dense convolution for each group. XLA shares those out over devices, unlike a grouped one."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxconv._ops import tuning
from jaxconv._ops.conv.lowerings import lax
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.lowering import Lowering, always


def _by_group(role: str) -> Callable[..., jax.Array]:
    def run(op: Conv, *operands: jax.Array) -> jax.Array:
        one = op.replace(groups=1, channels=op.group_channels, filters=op.group_filters)
        filter_axis = op.weight_axes.index("F")
        axes = {"input": op.channel_axis, "output": op.channel_axis, "weight": filter_axis}
        takes, gives, *_ = op.roles[role]
        parts = [jnp.split(x, op.groups, axes[slot]) for x, slot in zip(operands, takes)]
        results = [lax.LOWERING.roles[role](one, *pair) for pair in zip(*parts)]
        return jnp.concatenate(results, axes[gives])

    run.__name__ = role
    return run


LOWERING = Lowering[Conv](
    name="groups",
    functions=list(map(_by_group, Conv.roles)),
    suits=lambda op, role: 1 < op.groups <= tuning.UNROLLED_GROUPS,
    cost=lambda op, role: lax.cost(op, role) + op.cells("output") * tuning.COPY,
    preferred=lax.would_gather,
    fuses=always,
    sums_half=lax.LOWERING.sums_half,
)
