"""Taps, patches and overlap-add on arrays, shared by convolutions, unfold and pools."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np


def transposed(linear: Callable[[Any], Any], shape: Sequence[int], y: jax.Array) -> jax.Array:
    """Apply to `y` the transpose of a linear function of an array of this shape."""
    return jax.linear_transpose(linear, jax.ShapeDtypeStruct(shape, y.dtype))(y)[0]


def pad_axes(
    x: jax.Array, first: int, pairs: Sequence[tuple[int, int]], fill: Any = 0
) -> jax.Array:
    """Pad consecutive axes, starting at `first`. Negative amounts crop."""
    config = [(0, 0, 0)] * x.ndim
    config[first : first + len(pairs)] = [(before, after, 0) for before, after in pairs]
    return jax.lax.pad(x, np.asarray(fill, x.dtype), config)
