"""Runs an N-d function compiled and cached, on whatever mesh its arrays are."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from jaxconv._arguments import freeze


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Jit a function whose positional parameters are arrays and whose keyword-only ones are static.

    The result is called with keywords alone. Arguments are checked while tracing, so a warm call
    pays for no parsing.
    """
    parameters = inspect.signature(function).parameters.values()
    arrays = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
    statics = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]

    @functools.wraps(function)
    def on_mesh(*operands: Any, **options: Any) -> Any:
        return _with_automatic_axes(functools.partial(function, **options), *operands)

    jitted = jax.jit(on_mesh, static_argnames=statics)

    def call(**arguments: Any) -> Any:
        operands = [arguments.pop(name) for name in arrays]
        return jitted(*operands, **{name: freeze(name, v) for name, v in arguments.items()})

    return call


def _with_automatic_axes(function: Callable[..., Any], *operands: Any) -> Any:
    """On an Explicit mesh, let the compiler partition the op, and shard results like the input."""
    meshes = [jax.typeof(x).sharding.mesh for x in jax.tree.leaves(operands)]
    mesh = next((m for m in [jax.sharding.get_abstract_mesh(), *meshes] if m.explicit_axes), None)
    if mesh is None or not isinstance(operands[0], jax.Array):
        return function(*operands)
    source = jax.typeof(operands[0]).sharding.spec

    def like_input(result: Any) -> NamedSharding:
        def keeps(size: int, names: Any) -> bool:
            names = names if isinstance(names, tuple) else (names,)
            return size % math.prod(mesh.shape.get(name, 1) for name in names) == 0

        # Unfold and fold change the rank, and keep the meaning of the first axis only.
        specs = source if result.ndim == len(source) else source[:1]
        kept = [names if keeps(size, names) else None for size, names in zip(result.shape, specs)]
        return NamedSharding(mesh, PartitionSpec(*kept))

    with jax.sharding.use_abstract_mesh(mesh):
        automatic = functools.partial(jax.sharding.auto_axes, function, axes=mesh.explicit_axes)
        results = jax.eval_shape(automatic(out_sharding=PartitionSpec()), *operands)
        return automatic(out_sharding=jax.tree.map(like_input, results))(*operands)
