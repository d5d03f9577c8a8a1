"""The pytree that every layer is."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable
from typing import Any, ClassVar, Self, dataclass_transform

import jax

from jaxconv import _arguments as parse
from jaxconv._arguments import Padding, Size, Window
from jaxconv._engine.choose import check_name


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
def static_fields[T](cls: type[T]) -> type[T]:
    """Make a layer's annotations its static fields, and its constructor's parameters."""
    return dataclasses.dataclass(eq=False, repr=False)(cls)


class Layer:
    """A function with its arguments bound.

    Its static fields are checked at construction and fixed from then on. Any other attribute that
    a subclass annotates is a pytree child.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    _rank: ClassVar[int]

    data_format: str | None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    def __post_init__(self) -> None:
        self._settle(data_format=self._checked_format())
        for field in dataclasses.fields(self):
            if field.type is bool:
                parse.flag(field.name, getattr(self, field.name))
            elif field.name == "lowering":
                check_name(getattr(self, field.name))
        self._check()

    def _checked_format(self) -> str | None:
        parse.is_channel_last(self._format, self._rank)
        return self._format

    def _check(self) -> None:
        """Check what can be checked before any input is known."""

    def _settle(self, **fields: Any) -> None:
        """During construction, give fields the form in which they read back."""
        vars(self).update(fields)

    @property
    def _format(self) -> str:
        return parse.CHANNEL_FIRST[self._rank] if self.data_format is None else self.data_format

    @property
    def _channel_last(self) -> bool:
        return parse.is_channel_last(self._format, self._rank)

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self)
        if name in self.__dataclass_fields__:
            if name in vars(self):
                raise AttributeError(f"{kind.__name__}.{name} is fixed; construct a new layer")
            value = parse.freeze(name, value)
        elif not any(name in inspect.get_annotations(base) for base in kind.__mro__):
            leaves = " and ".join(self._children) or "no arrays"
            raise AttributeError(f"{kind.__name__} has no field {name!r}; it holds {leaves}")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        def is_default(name: str, default: Any) -> bool:
            default = parse.CHANNEL_FIRST.get(self._rank) if name == "data_format" else default
            return getattr(self, name) in (default, (default,) * self._rank)

        changed = {
            name: getattr(self, name)
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if name in self.__dataclass_fields__ and not is_default(name, parameter.default)
        }
        listed = (f"{name}={getattr(v, '__name__', repr(v))}" for name, v in changed.items())
        return f"{type(self).__name__}({', '.join(listed)})"

    @property
    def _children(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in self.__dataclass_fields__}

    def _flatten(self) -> tuple[list[tuple[Any, Any]], Any]:
        children = self._children
        keyed = [(jax.tree_util.GetAttrKey(name), child) for name, child in children.items()]
        return keyed, (tuple(children), *[getattr(self, k) for k in self.__dataclass_fields__])

    @classmethod
    def _unflatten(cls, static: Any, children: Iterable[Any]) -> Self:
        # Not through __init__ or __setattr__: transforms put any object in a child's place.
        layer, (names, *fields) = object.__new__(cls), static
        vars(layer).update(zip([*cls.__dataclass_fields__, *names], [*fields, *children]))
        return layer

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Static fields are shared: the copy of a function would not equal the original.
        keyed, static = self._flatten()
        return self._unflatten(static, [copy.deepcopy(child, memo) for _, child in keyed])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.pop("_config", {}), **state)  # 0.1.0 pickled its fields apart.


class AnyRankLayer(Layer):
    """A layer that takes its rank from each input."""

    _rank = 0

    def _checked_format(self) -> str | None:
        parse.any_format(self.data_format)
        return self.data_format


class WindowLayer(Layer):
    """A regular pool, or an unpool."""

    kernel_size: Size
    stride: Size | None

    def _window(self, padding: Padding = 0, dilation: Size = 1) -> Window:
        sizes = self.kernel_size, self.stride, padding, dilation
        return parse.pool_window(*sizes, self._rank, self._channel_last)
