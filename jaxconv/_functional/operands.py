"""Checks on the arrays that users pass, and the optional batch axis."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._arguments import is_channel_last
from jaxconv._errors import BadTypeError, BadValueError
from jaxconv._geometry import is_static


def check_array(name: str, value: Any) -> None:
    if not isinstance(value, jax.Array | np.ndarray):
        raise BadTypeError(name, type(value).__name__, "be a JAX or NumPy array")


def array(name: str, value: Any) -> jax.Array:
    check_array(name, value)
    return jnp.asarray(value)


def inexact(dtype: Any) -> np.dtype:
    """The dtype of a mean of `dtype`."""
    if jnp.issubdtype(dtype, jnp.inexact):
        return np.dtype(dtype)
    return np.dtype(np.float64 if np.dtype(dtype).itemsize == 8 else np.float32)


class Layout(NamedTuple):
    """What an input's shape and `data_format` say about it."""

    batched: bool
    channel_last: bool
    batch: int
    channels: int
    lengths: tuple[int, ...]

    @classmethod
    def of(cls, x: Any, rank: int, data_format: str, allow_empty: bool = False) -> "Layout":
        channel_last = is_channel_last(data_format, rank)
        check_array("x", x)
        if x.ndim not in (rank + 1, rank + 2):
            expected = f"have {rank + 2} axes, or {rank + 1} without a batch"
            raise BadValueError("x", f"shape {x.shape}", expected)
        batched = x.ndim == rank + 2
        batch, *rest = x.shape if batched else (1, *x.shape)
        channels = rest.pop(-1 if channel_last else 0)
        if not allow_empty and any(is_static(n) and n == 0 for n in rest):
            raise BadValueError("x", f"shape {x.shape}", "have no empty spatial axis")
        return cls(batched, channel_last, batch, channels, tuple(rest))

    @property
    def fields(self) -> dict[str, Any]:
        """The part of an `Op` that the layout settles."""
        return {"batch": self.batch, "channels": self.channels, "channel_last": self.channel_last}

    def enter(self, x: Any) -> jax.Array:
        return jnp.asarray(x if self.batched else x[None])

    def leave(self, y: jax.Array) -> jax.Array:
        return y if self.batched else y[0]
