"""What a stream carries from chunk to chunk: an array of recent input, or a `State`."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxconv._arguments import Array
from jaxconv._errors import BadValueError
from jaxconv._functional.operands import array
from jaxconv._limits import LENGTH_LIMIT


@functools.partial(
    jax.tree_util.register_dataclass, data_fields=["recent", "waits"], meta_fields=["delay"]
)
@dataclasses.dataclass(frozen=True, eq=False)
class State:
    """A stream's state, as a pytree whose shapes are the same from the start.

    Attributes:
        recent: The last cells of the input.
        waits: How many more inputs, and outputs, come before the signal starts.
        delay: The number of zeros that come out before the one-shot result.

    >>> layer = nn.Conv1D(1, 1, 3, padding=1, key=jax.random.key(0))
    >>> jaxconv.streaming.initial_state(layer, jnp.ones((1, 8))).delay
    1
    """

    recent: jax.Array
    waits: jax.Array
    delay: int


class Start(NamedTuple):
    """Given as the state, it asks a step for its initial one."""

    delay: int  # Of the input.

    def state(self, chunk: Array, time: int, recent: int, delay: int) -> tuple[Any, State]:
        if max(recent, delay) >= LENGTH_LIMIT:
            raise BadValueError("delay", delay, "stay below 2**31")
        shape = *chunk.shape[:time], recent, *chunk.shape[time + 1 :]
        waits = jnp.array([self.delay, delay], jnp.int32)
        return chunk, State(jnp.zeros_like(chunk, shape=shape), waits, delay)


def joined(state: Any, chunk: Array, time: int, lengths: range) -> jax.Array:
    """The chunk behind any state."""
    if state is None:
        return jnp.asarray(chunk)
    if isinstance(state, State):
        chunk, state = _silenced(state, 0, jnp.asarray(chunk), time), state.recent
    shape = array("state", state).shape
    if not any(shape == (*chunk.shape[:time], n, *chunk.shape[time + 1 :]) for n in lengths):
        expected = "be None, or what the last call with these arguments returned"
        raise BadValueError("state", f"shape {shape} for a chunk of shape {chunk.shape}", expected)
    return jnp.concatenate([state, chunk], time)


def settled(state: Any, y: jax.Array, rest: Any, length: int, time: int) -> tuple[jax.Array, Any]:
    """A step's results, with the next state of the same kind as this one."""
    if not isinstance(state, State):
        return y, rest
    waits = jnp.maximum(state.waits - jnp.array([length, y.shape[time]], jnp.int32), 0)
    return _silenced(state, 1, y, time), None if rest is None else State(rest, waits, state.delay)


def _silenced(state: State, which: int, x: jax.Array, time: int) -> jax.Array:
    """With zeros before the signal's start, where a bias or an activation may have left others."""
    started = jax.lax.broadcasted_iota(jnp.int32, x.shape, time) >= state.waits[which]
    return jnp.where(started, x, jnp.zeros_like(x))
