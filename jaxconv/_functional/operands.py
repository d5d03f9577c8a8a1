"""Checks on the arrays that users pass, and the optional batch axis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._arguments import check_array, is_channel_last
from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._limits import check_cells, check_lengths


def check_operand(name: str, value: Any) -> None:
    check_array(name, value)
    if not isinstance(value.dtype, np.dtype):
        raise BadTypeError(name, f"dtype {value.dtype}", "hold numbers")
    check_cells(value.shape, {name: value.shape})


def array(name: str, value: Any) -> jax.Array:
    check_operand(name, value)
    return jnp.asarray(value)


def inexact(dtype: Any) -> np.dtype:
    """The dtype of a mean of `dtype`."""
    if jnp.issubdtype(dtype, jnp.inexact):
        return np.dtype(dtype)
    return np.dtype(np.float64 if np.dtype(dtype).itemsize == 8 else np.float32)


class Dims(NamedTuple):
    """What an input's shape and `data_format` say about it."""

    batched: bool
    channel_last: bool
    batch: int
    channels: int
    lengths: tuple[int, ...]

    @classmethod
    def of(cls, x: Any, rank: int, data_format: str, allow_empty: bool = False) -> "Dims":
        channel_last = is_channel_last(data_format, rank)
        check_operand("x", x)
        if x.ndim not in (rank + 1, rank + 2):
            expected = f"have {rank + 2} axes, or {rank + 1} without a batch"
            raise BadValueError("x", f"shape {x.shape}", expected)
        batched = x.ndim == rank + 2
        batch, *rest = x.shape if batched else (1, *x.shape)
        channels = rest.pop(-1 if channel_last else 0)
        if not allow_empty and 0 in rest:
            raise BadValueError("x", f"shape {x.shape}", "have no empty spatial axis")
        check_lengths(rest, {"x": x.shape})
        return cls(batched, channel_last, batch, channels, tuple(rest))

    @property
    def fields(self) -> dict[str, Any]:
        """The part of an `Op` that these settle."""
        return {"batch": self.batch, "channels": self.channels, "channel_last": self.channel_last}

    @property
    def first(self) -> int:
        """The position of the first spatial axis, once there is a batch axis."""
        return 1 if self.channel_last else 2

    def check_result(self, channels: int, lengths: Sequence[int], causes: dict[str, Any]) -> None:
        check_cells((self.batch, channels, *lengths), causes | {"x": self.lengths})

    def enter(self, x: Any) -> jax.Array:
        return jnp.asarray(x if self.batched else x[None])

    def leave(self, y: jax.Array) -> jax.Array:
        return y if self.batched else y[0]
