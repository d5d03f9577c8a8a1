"""The order that max pools use: NaN is above everything, and padding below."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def lowest(dtype: Any) -> np.ndarray:
    if jnp.issubdtype(dtype, jnp.floating):
        return np.array(-np.inf, dtype)
    return np.array(False if dtype == np.bool_ else jnp.iinfo(dtype).min, dtype)


def larger(a: jax.Array, b: jax.Array) -> jax.Array:
    """`maximum`, in a form that XLA does not swap for its CPU reduction, which drops NaN."""
    return jax.lax.select((a >= b) | (a != a), a, b)


def attains(value: jax.Array, maximum: jax.Array) -> jax.Array:
    """Whether one of a window's values is that window's maximum."""
    return (value == maximum) | (value != value)
