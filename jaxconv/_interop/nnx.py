"""Carries the updates of Flax NNX's mutable objects out of a trace. Flax is never imported here."""

import sys
from collections.abc import Callable
from typing import Any

import jax


def call_through(
    trace: Callable[[Callable[[], Any]], Any], f: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """`trace(lambda: f(*args, **kwargs))`, where `f` may update the variables of NNX objects.

    NNX lets an object change only in the trace that made it, so `f` gets copies.
    """
    nnx: Any = sys.modules.get("flax.nnx")

    def is_object(x: Any) -> bool:
        return nnx is not None and isinstance(x, nnx.Object | nnx.Variable)

    leaves, structure = jax.tree.flatten((f, args, kwargs), is_object)
    objects = {i: leaf for i, leaf in enumerate(leaves) if is_object(leaf)}
    if not objects:
        return trace(lambda: f(*args, **kwargs))

    def values(objects: Any) -> dict[Any, list[Any]]:
        return {path: jax.tree.leaves(v) for path, v in nnx.to_flat_state(nnx.state(objects))}

    def on_copies() -> tuple[Any, Any]:
        copies = nnx.merge(*nnx.split(objects), copy=True)
        before = values(copies)
        g, a, k = jax.tree.unflatten(structure, [copies.get(i, x) for i, x in enumerate(leaves)])
        result = g(*a, **k)
        # Only what changed is written back: the rest may belong to an outer trace, and be frozen.
        updates = [
            (path, variable)
            for path, variable in nnx.to_flat_state(nnx.state(copies))
            if [*map(id, jax.tree.leaves(variable))] != [*map(id, before.get(path, ()))]
        ]
        return result, nnx.from_flat_state(updates)

    result, updates = trace(on_copies)
    nnx.update(objects, updates)
    return result
