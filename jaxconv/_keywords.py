"""The decorator on every public name: help, aliases, did-you-mean, and the caller's errors."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from jaxconv._descriptions import SPELLINGS
from jaxconv._errors import ArgumentError
from jaxconv._help import document

_ALIASES = {"input": "x", "return_indices": "return_mask"}

# An error raised deep down names an argument one way; the caller may know it by another.
_SYNONYMS = {
    **{name: [usual] for name, usual in SPELLINGS.items()},
    **{usual: [name] for name, usual in SPELLINGS.items()},
    "x": ["input", "chunk"],
    "kernel_size": ["kernel_sizes", "weight"],
}


class _Entry(NamedTuple):
    name: str
    keywords: frozenset[str]


# Keyed by (is compat, is a class, operation), so that each name can find its counterpart.
_ENTRIES: dict[tuple[bool, bool, str], _Entry] = {}


def public[Public: Callable[..., Any]](target: Public) -> Public:
    """Mark a function, or a layer class (its `__init__` and `__call__`), as public."""
    compat, is_class = ".compat" in target.__module__, inspect.isclass(target)
    namespace = "jaxconv" + ".compat" * compat + ".nn" + ".functional" * (not is_class)
    streams = target.__module__ == "jaxconv.streaming"
    name = f"{target.__module__ if streams else namespace}.{target.__name__}"
    # conv2d_transpose and conv_transpose2d are one operation.
    head, transposed, tail = target.__name__.lower().replace("_", "").partition("transpose")
    operation = head + tail + transposed + "stream" * streams

    function = target.__init__ if is_class else target
    _ENTRIES[compat, is_class, operation] = _Entry(name, _keywords(function))
    wrapped = _wrap(function, name, compat, (not compat, is_class, operation))
    if not is_class:
        document(wrapped, operation)
        return cast(Public, wrapped)
    layer: Any = target
    layer.__init__, layer.__call__ = wrapped, _wrap(layer.__call__, name, compat, None)
    document(layer, operation)
    return layer


def _keywords(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def _wrap(
    function: Callable[..., Any], name: str, compat: bool, other: tuple[bool, bool, str] | None
) -> Callable[..., Any]:
    known = _keywords(function)
    aliases = {} if compat else {a: k for a, k in _ALIASES.items() if k in known}
    order = list(inspect.signature(function).parameters)

    def respell(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        for alias, keyword in aliases.items():
            if alias in kwargs:
                if keyword in kwargs or keyword in order[: len(args)]:
                    raise TypeError(f"{name}() received both '{keyword}' and its alias '{alias}'.")
                kwargs[keyword] = kwargs.pop(alias)
        if unknown := kwargs.keys() - known:
            listed = ", ".join(map(repr, sorted(unknown)))
            plural = "s" * (len(unknown) > 1)
            message = f"{name}() received unexpected keyword argument{plural} {listed}."
            if other in _ENTRIES and unknown & _ENTRIES[other].keywords:
                message += f" \nDid you mean to use {_ENTRIES[other].name}() instead?"
            raise TypeError(message)

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not known.issuperset(kwargs):
            respell(args, kwargs)
        try:
            return function(*args, **kwargs)
        except ArgumentError as error:
            error.caller = name  # Set at each level, so the outermost public name stays.
            synonyms = known.intersection(_SYNONYMS.get(error.argument, ()))
            error.argument = next(iter(synonyms), error.argument)
            raise

    return wrapper
