"""Sizes in the form in which PyTorch's layers keep them."""

from typing import Any

from jaxconv import _arguments as parse
from jaxconv._layers.base import WindowLayer


def per_axis(name: str, value: Any, rank: int) -> Any:
    """One number as a tuple with one per axis. Any other form stays as it is."""
    value = parse.freeze(name, value)
    if value is None or isinstance(value, str):
        return value
    entries = value if isinstance(value, tuple) else (value,)
    return entries * rank if len(entries) == 1 else entries


class StridedLayer(WindowLayer):
    """A layer whose default stride reads back as its kernel size."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stride is None:
            self._settle(stride=self.kernel_size)
