"""Where an argument of PyTorch's needs more than a new name."""

from typing import Any

from jaxconv import _arguments as parse


def without_valid(padding: Any) -> Any:
    """PyTorch takes "valid" with any padding mode, where Paddle raises."""
    return 0 if isinstance(padding, str) and padding.lower() == "valid" else padding


def with_exclusive(arguments: dict[str, Any]) -> dict[str, Any]:
    renamed = dict(arguments)
    renamed["exclusive"] = not parse.flag("count_include_pad", renamed.pop("count_include_pad"))
    return renamed
