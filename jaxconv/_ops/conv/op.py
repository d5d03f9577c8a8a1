"""A convolution, as three bilinear maps. A transposed convolution is the transpose of one."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxconv._geometry import Axis, flat_steps, is_static
from jaxconv._ops.fusion import permuted, unfused
from jaxconv._ops.op import Op, Role, merge_axes, split_axis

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
    # The order of the weight's axes: Filters, a group's Channels, and the Kernel's. Flax has "KCF".
    weight_order: str = "FCK"

    @property
    def group_channels(self) -> int:
        return self.channels // self.groups

    @property
    def group_filters(self) -> int:
        return self.filters // self.groups

    @property
    def weight_axes(self) -> str:
        """`weight_order`, with a letter for each axis of the weight."""
        return self.weight_order.replace("K", "K" * len(self.axes))

    @property
    def weight_steps(self) -> dict[str | int, int]:
        """In the flat weight: for a group, a filter, a channel and a tap on each spatial axis."""
        steps = flat_steps(self.shape("weight"))
        first, filters, channels = map(self.weight_axes.index, "KFC")
        found = {
            "G": steps[filters] * self.group_filters,
            "F": steps[filters],
            "C": steps[channels],
        }
        return found | dict(enumerate(steps[first : first + len(self.axes)]))

    @property
    def products(self) -> int:
        """The multiply-adds of any one role."""
        return self.cells("output") * self.group_channels * self.taps

    @property
    def integral(self) -> bool:
        return jnp.issubdtype(self.dtype, jnp.integer)

    @property
    def depthwise(self) -> bool:
        return self.group_channels == 1 and self.groups > 1

    @property
    def pointwise(self) -> bool:
        return all(axis == Axis(axis.size, 1, 1, axis.dilation) for axis in self.axes)

    def pointwise_output(self) -> "Conv":
        """A 1x1 convolution whose input is shaped like this one's output."""
        return self.replace(channels=self.filters, axes=tuple(Axis(n, 1) for n in self.outs))

    @property
    def flippable(self) -> bool:
        return all(axis.stride == 1 for axis in self.axes)

    def at_stride_one(self) -> "Conv":
        """With a window at each place from this one's first to its last."""
        axes = (a._replace(stride=1).with_windows(a.reach - a.span + 1) for a in self.axes)
        return self.replace(axes=tuple(axes))

    def flipped(self) -> "Conv":
        """At stride 1, the convolution that is this one's input gradient, given `flip(weight)`."""
        axes = tuple(
            Axis(a.out, a.kernel, 1, a.dilation, a.span - 1 - a.before).with_windows(a.size)
            for a in self.axes
        )
        order = self.weight_order.translate(str.maketrans("FC", "CF"))
        return self.replace(
            channels=self.filters, filters=self.channels, axes=axes, weight_order=order
        )

    def flip(self, weight: jax.Array) -> jax.Array:
        weight = unfused(
            lambda weight: jnp.flip(weight, self.weight_order.index("K")),
            self.weight_as(self.weight_order, weight),
        )
        if self.groups > 1:  # The groups pass from the filters' axis to the channels'.
            names = self.weight_order.replace("F", "GF")
            sizes = self._weight_sizes | {"G": self.groups, "F": self.group_filters}
            weight = weight.reshape([sizes[name] for name in names])
            weight = permuted(weight, [*map(names.index, self.weight_order.replace("C", "GC"))])
        return weight.reshape(self.flipped().shape("weight"))

    @property
    def _weight_sizes(self) -> dict[str, int]:
        return {"F": self.filters, "C": self.group_channels, "K": self.taps}

    def weight_as(self, order: str, weight: jax.Array) -> jax.Array:
        """The weight with three axes, in the order that a lowering wants."""
        weight = weight.reshape([self._weight_sizes[name] for name in self.weight_order])
        return permuted(weight, [self.weight_order.index(name) for name in order])

    def weight_from(self, order: str, weight: jax.Array) -> jax.Array:
        """Undo `weight_as`."""
        weight = weight.reshape([self._weight_sizes[name] for name in order])
        weight = permuted(weight, [order.index(name) for name in self.weight_order])
        return weight.reshape(self.shape("weight"))

    def shape(self, slot: str) -> tuple[int, ...]:
        if slot == "weight":
            parts = {"F": [self.filters], "C": [self.group_channels], "K": self.kernel}
            return tuple(size for name in self.weight_order for size in parts[name])
        if slot == "output":
            return self.arrange(self.batch, self.filters, self.outs)
        return super().shape(slot)

    def absorbs(self, role: str, mapped: Sequence[bool], size: int) -> bool:
        return is_static(size) or self._shared(role, mapped) == "batch"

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
        slots = [*self.roles[role].takes, "bias"]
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
            name = "C" if shared == "channels" else "F"
            axis = self.weight_axes.index(name)
        else:
            axis = 0 if shared == "batch" else self.channel_axis
        within_group = shared == "filters" or (shared == "channels" and slot == "input")
        outer = self.groups if within_group else 1
        return axis, outer, self.shape(slot)[axis] // outer
