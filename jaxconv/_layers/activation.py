"""Activations as static fields, which must compare equal after a trip through `pickle`."""

import functools
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp

_MODULES = {"jax.nn": jax.nn, "jax.numpy": jnp}


class _Partial(functools.partial):
    """A partial that compares by value."""

    @property
    def _parts(self) -> tuple[Any, ...]:
        return self.func, self.args, frozenset(self.keywords.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Partial) and self._parts == other._parts

    def __hash__(self) -> int:
        return hash(self._parts)

    def __repr__(self) -> str:
        bound = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.keywords.items())]
        return f"partial({', '.join([getattr(self.func, '__name__', repr(self.func)), *bound])})"


def comparable(activation: Any) -> Any:
    """The same activation, compared by value where it has one."""
    if type(activation) is functools.partial:
        bound = jax.tree.leaves((activation.args, activation.keywords), lambda v: type(v) is list)
        if all(isinstance(value, Hashable) for value in bound):
            return _Partial(activation.func, *activation.args, **activation.keywords)
    return activation


def pickled(activation: Any) -> Any:
    """JAX's functions by name, since `pickle` cannot find those that are jitted."""
    if type(activation) in (functools.partial, _Partial):
        return [pickled(activation.func), activation.args, activation.keywords]
    name = getattr(activation, "__name__", "")
    homes = [home for home, module in _MODULES.items() if vars(module).get(name, ...) is activation]
    return (homes[0], name) if homes else activation


def unpickled(state: Any) -> Any:
    match state:
        case [str(home), name]:
            return getattr(_MODULES[home], name)
        case [function, args, keywords]:
            return comparable(functools.partial(unpickled(function), *args, **keywords))
    return state
