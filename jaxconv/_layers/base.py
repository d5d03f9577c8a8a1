"""The pytree that every layer is."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import jax

from jaxconv import _arguments as parse
from jaxconv._engine.choose import check_name

_FLAGS = {"ceil_mode", "count_include_pad", "exclusive", "return_indices", "return_mask"}


class Layer:
    """A function with its static arguments bound. Every other attribute is a pytree child."""

    _function: ClassVar[Callable[..., Any]]
    _rank: ClassVar[int]
    _config: dict[str, Any]

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    def _configure(self, arguments: dict[str, Any], *, without: Iterable[str] = ()) -> bool:
        """Keep a constructor's `locals()` as the static arguments. Returns whether channel-last."""
        skipped = {"self", "__class__", *without}
        config = {k: parse.freeze(k, v) for k, v in arguments.items() if k not in skipped}
        if config["data_format"] is None:
            config["data_format"] = parse.CHANNEL_FIRST[self._rank]
        for name in config.keys() & _FLAGS:
            parse.flag(name, config[name])
        check_name(config.get("lowering"))
        self._config = config
        return parse.is_channel_last(config["data_format"], self._rank)

    def _apply(self, *operands: Any, **overrides: Any) -> Any:
        return type(self)._function(*operands, **self._config | overrides)

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["_config"][name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_config", ()):
            raise AttributeError(f"{type(self).__name__}.{name} is fixed; construct a new layer")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        defaults = {k: p.default for k, p in inspect.signature(type(self)).parameters.items()}
        defaults["data_format"] = parse.CHANNEL_FIRST[self._rank]
        changed = [
            f"{name}={getattr(value, '__name__', repr(value))}"
            for name, value in self._config.items()
            if name not in defaults or value != defaults[name]
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _flatten(self) -> tuple[list[tuple[Any, Any]], Any]:
        names = tuple(name for name in vars(self) if name != "_config")
        children = [(jax.tree_util.GetAttrKey(name), vars(self)[name]) for name in names]
        return children, (tuple(self._config.items()), names)

    @classmethod
    def _unflatten(cls, static: Any, children: Iterable[Any]) -> Self:
        # Not through __init__ or __setattr__: transforms put any object in a child's place.
        layer, (config, names) = object.__new__(cls), static
        vars(layer).update(zip(names, children), _config=dict(config))
        return layer
