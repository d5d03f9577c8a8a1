"""How large lengths and arrays may be. Past these, indices overflow or XLA aborts the process.

Each check takes the arguments that could be the cause, by name, and blames the largest.
"""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

from jaxconv._errors import BadValueError

LENGTH_LIMIT = 2**31
CELL_LIMIT = 2**40


def check_lengths(lengths: Sequence[int], causes: dict[str, Any]) -> None:
    if _largest(lengths) >= LENGTH_LIMIT:
        _refuse(causes, "keep each padded axis below 2**31 cells", f"lengths {tuple(lengths)}")


def check_cells(shape: Sequence[int], causes: dict[str, Any]) -> None:
    # An empty or symbolic axis excuses nothing: the other axes must be addressable too.
    if math.prod([n for n in shape if isinstance(n, int) and n]) >= CELL_LIMIT:
        _refuse(causes, "keep each array below 2**40 cells", f"shape {tuple(shape)}")


def check_indexable(lengths: Sequence[int], causes: dict[str, Any]) -> None:
    """Whether a mask can number the cells of a plane."""
    if _largest(math.prod(lengths)) >= LENGTH_LIMIT:
        expected = "keep each channel below 2**31 cells, for int32 indices"
        _refuse(causes, expected, f"spatial size {tuple(lengths)}")


def _largest(value: Any) -> int:
    if isinstance(value, tuple | list):
        return max(map(_largest, value), default=0)
    return value if isinstance(value, int) else 0


def _refuse(causes: dict[str, Any], expected: str, outcome: str) -> NoReturn:
    name = max(causes, key=lambda name: _largest(causes[name]))
    raise BadValueError(name, f"{causes[name]}, which gives {outcome}", expected)
