"""Runs an N-d function compiled and cached, on whatever mesh its arrays are."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, cast

import jax
from jax.sharding import NamedSharding, PartitionSpec

from jaxconv._arguments import check_array, freeze


def compiled[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Jit a function that takes arrays or None by position, and static arguments by keyword.

    Arguments are checked while tracing, so a warm call pays for no parsing.
    """
    parameters = inspect.signature(function).parameters.values()
    arrays = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]

    def on_mesh(statics: tuple[Any, Any, Any], *operands: Any) -> Any:
        names, values, _ = statics
        options: dict[str, Any] = dict(zip(names, values))
        return _with_automatic_axes(functools.partial(function, **options), *operands)

    on_mesh.__name__ = on_mesh.__qualname__ = function.__name__  # For jaxprs and profiles.
    jitted = jax.jit(on_mesh, static_argnums=0)

    @functools.wraps(function)
    def call(*operands: Any, **options: Any) -> Any:
        for name, operand in zip(arrays, operands):
            if operand is not None:
                check_array(name, operand)  # Before jit complains in its own words.
        return jitted(_statics(options), *operands)

    return cast(Callable[P, Result], call)


def remembered[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Cache the parsing that must happen outside `compiled`, with the same kind of key.

    Positional arguments are already checked and hashable; keywords are as the user gave them.
    """

    @functools.lru_cache(maxsize=256)
    def cached(checked: Any, names: Any, values: Any, _: Any) -> Any:
        return cast(Any, function)(*checked, **dict(zip(names, values)))

    @functools.wraps(function)
    def call(*checked: Any, **options: Any) -> Any:
        return cached(checked, *_statics(options))

    return cast(Callable[P, Result], call)


def _statics(options: dict[str, Any]) -> tuple[Any, Any, Any]:
    """Names, frozen values and their types. A cache needs the types, since 1 == 1.0 == True."""
    values = tuple(map(freeze, options, options.values()))
    return tuple(options), values, _types(values)


def _types(frozen: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([_types(entry) if type(entry) is tuple else type(entry) for entry in frozen])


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
