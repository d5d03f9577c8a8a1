"""What every op has in common: a frozen description of one call, and the roles it can play."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Edge, is_static
from jaxconv._ops import tuning
from jaxconv._ops.finish import Finish


class Role(NamedTuple):
    """One map between an op's arrays, which go by slot, such as "input", "weight" and "output".

    A lowering implements a role as a function of the same name, `role(op, *operands)`.
    """

    takes: tuple[str, ...]
    gives: str
    linear: bool = True  # In each operand that is not an integer.
    sums: bool = True  # If so, half precision is widened to float32.


def accumulator(dtype: Any) -> np.dtype:
    """The dtype that sums of `dtype` are kept in."""
    narrow = jnp.issubdtype(dtype, jnp.floating) and jnp.finfo(dtype).bits < 32
    return np.dtype(np.float32 if narrow else dtype)


def comparable(dtype: np.dtype) -> np.dtype:
    """The dtype that maxima of `dtype` are taken in."""
    if jnp.issubdtype(dtype, jnp.integer) and jnp.iinfo(dtype).bits < 8:
        return np.dtype(np.int8)  # XLA's GPU compiler cannot reduce these beside an index.
    # Floats of one byte may lack the infinity or the zero that a maximum needs.
    return accumulator(dtype) if dtype.itemsize == 1 else dtype


def merge_axes(x: jax.Array, first: int, count: int = 2) -> jax.Array:
    """Merge neighbouring axes. Unlike `reshape(-1)`, this suits empty arrays."""
    return jax.lax.collapse(x, first, first + count)


def split_axis(x: jax.Array, axis: int, *sizes: int) -> jax.Array:
    return x.reshape(*x.shape[:axis], *sizes, *x.shape[axis + 1 :])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Op:
    roles: ClassVar[dict[str, Role]]

    batch: int
    channels: int  # Of the input.
    axes: tuple[Any, ...]
    channel_last: bool
    dtype: np.dtype
    edges: tuple[Edge, ...] = ()  # One for each axis, if any of them copies.
    finish: Finish | None = None
    mirrored: bool = False  # Whether a weight's taps lie in reverse order.
    lowering: str | None = None  # Set if the user forced one.
    partitioned: bool = False  # Set once the program is known to span devices.

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def clips(self) -> bool:
        """Whether its finish has an activation, and so is not linear."""
        return self.finish not in (None, Finish())

    @property
    def extended(self) -> Self:
        """This op, on an input that holds what its edges copy."""
        if not self.edges:
            return self
        return self.replace(axes=tuple(map(Edge.extend, self.edges, self.axes)), edges=())

    @property
    def spatial(self) -> range:
        """The positions of the spatial axes in the input and output."""
        first = 1 if self.channel_last else 2
        return range(first, first + len(self.axes))

    @property
    def channel_axis(self) -> int:
        return len(self.axes) + 1 if self.channel_last else 1

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def outs(self) -> tuple[int, ...]:
        return tuple(axis.out for axis in self.axes)

    @property
    def kernel(self) -> tuple[int, ...]:
        return tuple(axis.kernel for axis in self.axes)

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    @property
    def static(self) -> bool:
        """Whether no size, apart from the batch, is symbolic."""
        return is_static(self.channels, *self.sizes, *self.outs)

    @property
    def divisible(self) -> bool:
        """Whether a lowering may cut the batch into pieces, or merge it with other axes."""
        return is_static(self.batch) and not self.partitioned

    @property
    def samples(self) -> int:
        """The batch to plan for."""
        return self.batch if is_static(self.batch) else tuning.PLANNED_BATCH

    def arrange(self, batch: Any, channels: Any, spatial: Sequence[Any]) -> tuple[Any, ...]:
        """Order per-axis values as the input's axes are."""
        return (batch, *spatial, channels) if self.channel_last else (batch, channels, *spatial)

    def per_channel(self, values: jax.Array) -> jax.Array:
        """Shape one value for each channel to broadcast against the input or output."""
        return values.reshape(self.arrange(1, len(values), [1] * len(self.axes)))

    def shape(self, slot: str) -> tuple[int, ...]:
        return self.arrange(self.batch, self.channels, self.sizes if slot == "input" else self.outs)

    def cells(self, slot: str) -> int:
        return math.prod(self.shape(slot))

    def gradient(self, role: str, slot: str) -> str:
        """The role that gives the gradient of a role's operand: the transpose of its derivative."""
        takes, gives, *_ = self.roles[self.derivative(role)]
        known = {*takes, gives} - {slot}
        return next(
            name
            for name, other in self.roles.items()
            if other.linear and other.gives == slot and set(other.takes) == known
        )

    def given(self, operands: Sequence[Any]) -> Self:
        """This op, with whatever the shapes of its operands add to its description."""
        return self

    def derivative(self, role: str) -> str:
        """The linear role that a role's tangent goes through."""
        return role

    def slot_dtype(self, slot: str) -> np.dtype:
        return self.dtype

    def absorbs(self, role: str, mapped: Sequence[bool], size: int) -> bool:
        """Whether one op can do the work of `size` of these, which may be symbolic."""
        return True

    def absorb(
        self, role: str, operands: Sequence[jax.Array], mapped: Sequence[bool], size: int
    ) -> tuple["Op", list[jax.Array]]:
        """For `vmap`: one larger op, and its operands, that does the work of `size` of these.

        Mapped operands come with the mapped axis first.
        """

        larger = []
        for i, (x, is_mapped) in enumerate(zip(operands, mapped)):
            is_bounds = i >= len(self.roles[role].takes)
            if is_mapped or not is_bounds or x.shape[0] != 1:  # Shared bounds stay shared.
                x = x if is_mapped else x[None]
                x = merge_axes(jnp.broadcast_to(x, (size, self.batch, *x.shape[2:])), 0)
            larger.append(x)
        return self.replace(batch=size * self.batch), larger

    def release(self, role: str, result: jax.Array, mapped: Sequence[bool], size: int) -> jax.Array:
        """Undo `absorb` on the larger op's result, leaving the mapped axis first."""
        return split_axis(result, 0, size, self.batch)
