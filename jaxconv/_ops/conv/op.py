"""A convolution, as three bilinear maps. A transposed convolution is the `input_grad` role."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis
from jaxconv._ops.op import Op, Role, merge_axes, split_axis
from jaxconv._ops.staging import materialized, moved

# `vmap` enlarges the one dimension that exactly the mapped slots have in common.
_SHARED = {
    frozenset({"input", "output"}): "batch",
    frozenset({"input", "weight"}): "channels",
    frozenset({"weight", "output"}): "filters",
    frozenset({"input", "weight", "output"}): "groups",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conv(Op):
    roles: ClassVar[dict[str, Role]] = {
        "conv": Role(("input", "weight"), "output"),
        "conv_transpose": Role(("output", "weight"), "input"),
        "conv_weight_grad": Role(("input", "output"), "weight"),
    }

    axes: tuple[Axis, ...]
    filters: int  # The channels of the output.
    groups: int
    precision: Any
    direct: bool = False  # If set, the chooser keeps to plain sums of products.

    @property
    def group_channels(self) -> int:
        return self.channels // self.groups

    @property
    def group_filters(self) -> int:
        return self.filters // self.groups

    @property
    def pointwise(self) -> bool:
        return all(axis == Axis(axis.size, 1, 1, axis.dilation) for axis in self.axes)

    def pointwise_output(self) -> "Conv":
        """A 1x1 convolution whose input is shaped like this one's output."""
        return self.replace(channels=self.filters, axes=tuple(Axis(n, 1) for n in self.outs))

    @property
    def flippable(self) -> bool:
        return all(axis.stride == 1 for axis in self.axes)

    def flipped(self) -> "Conv":
        """At stride 1, the convolution that is this one's input gradient, given `flip(weight)`."""
        axes = tuple(
            Axis(a.out, a.kernel, 1, a.dilation, a.span - 1 - a.before).with_windows(a.size)
            for a in self.axes
        )
        return self.replace(channels=self.filters, filters=self.channels, axes=axes)

    def flip(self, weight: jax.Array) -> jax.Array:
        weight = weight.reshape(self.groups, self.group_filters, self.group_channels, self.taps)
        weight = materialized(lambda weight: weight[..., ::-1], moved(weight, 1, 2))
        return weight.reshape(self.flipped().shape("weight"))

    def shape(self, slot: str) -> tuple[int, ...]:
        if slot == "weight":
            return (self.filters, self.group_channels, *self.kernel)
        if slot == "output":
            return self.arrange(self.batch, self.filters, self.outs)
        return super().shape(slot)

    def absorb(
        self, role: str, operands: Sequence[jax.Array], mapped: Sequence[bool], size: int
    ) -> tuple[Op, list[jax.Array]]:
        shared = self._shared(role, mapped)

        def merge(slot: str, x: jax.Array) -> jax.Array:
            axis, outer, inner = self._place(slot, shared)
            x = split_axis(x, axis + 1, outer, inner)
            return merge_axes(jnp.moveaxis(x, 0, axis + 1), axis, 3)

        grown = ("groups", "channels", "filters") if shared == "groups" else (shared,)
        larger = self.replace(**{name: size * getattr(self, name) for name in grown})
        slots = self.roles[role].takes
        return larger, [merge(s, x) if m else x for s, x, m in zip(slots, operands, mapped)]

    def release(self, role: str, result: jax.Array, mapped: Sequence[bool], size: int) -> jax.Array:
        axis, outer, inner = self._place(self.roles[role].gives, self._shared(role, mapped))
        result = split_axis(result, axis, outer, size, inner)
        return merge_axes(jnp.moveaxis(result, axis + 1, 0), axis + 1)

    def _shared(self, role: str, mapped: Sequence[bool]) -> str:
        takes, gives, *_ = self.roles[role]
        return _SHARED[frozenset(slot for slot, m in zip(takes, mapped) if m) | {gives}]

    def _place(self, slot: str, shared: str) -> tuple[int, int, int]:
        """The axis of `slot` that takes the mapped axis, and its extents outside and inside it."""
        if slot == "weight":
            axis = 1 if shared == "channels" else 0
        else:
            axis = 0 if shared == "batch" else self.channel_axis
        within_group = shared == "filters" or (shared == "channels" and slot == "input")
        outer = self.groups if within_group else 1
        return axis, outer, self.shape(slot)[axis] // outer
