"""Where fractional pools' windows lie.

With step `a = numerator / denominator`, edge `i` is `trunc((i + v) * a) - trunc(v * a)`. Windows of
a given kernel have `a = (n - k) / (out - 1)` and `v = u`; disjoint ones have `a = n / out` and a
`v` scaled so that every window is `n // out` cells wide, or one more.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxconv._geometry import Regions, ceil_div


def known_bounds(n: int, out: int, kernel: int | None, u: float) -> np.ndarray:
    """The [out, 2] bounds for a Python float, from the formula in float64."""
    if kernel is None:
        step = n / out
        offset = u * min((n // out + 2) / step - 1, (n + 1 - n // out) / step - (out - 1))
    else:
        step, offset = (n - kernel) / max(out - 1, 1), u
    edges = np.trunc((np.arange(out + 1) + offset) * step) - np.trunc(offset * step)
    starts = np.minimum(edges[:-1], n - 1)
    stops = np.clip(edges[1:] if kernel is None else starts + kernel, starts + 1, n)
    return np.stack([starts, stops], -1).astype(np.int32)


def traced_bounds(n: int, out: int, kernel: int | None, u: jax.Array) -> jax.Array:
    """The [*u.shape, out, 2] bounds for an array, in integers, so no rounding can spoil them."""
    if kernel is None:
        numerator, denominator, choices = n, out, min(2 * out - n % out, out + n % out)
    else:
        numerator, denominator, choices = n - kernel, max(out - 1, 1), max(n - kernel, 1)
    # Edge i is (i * numerator + shift) // denominator, with the product taken here in int64.
    shift = jnp.clip(jnp.floor(u * choices).astype(jnp.int32), 0, choices - 1) % denominator
    steps = np.arange(out + (kernel is None), dtype=np.int64)
    whole, rest = (part.astype(np.int32) for part in np.divmod(steps * numerator, denominator))
    whole, rest = (np.expand_dims(part, tuple(range(u.ndim))) for part in (whole, rest))
    edges = whole + (shift[..., None] >= denominator - rest).astype(jnp.int32)
    return _between(edges, kernel)


def traced_regions(n: int, out: int, kernel: int | None) -> Regions:
    """Geometry that holds for `traced_bounds` of every u."""
    if kernel is None:
        return Regions(n, ceil_div(n, out), out, overlap=1)
    overlap = 1 if out == 1 else min(ceil_div(kernel * (out - 1), n - kernel), out)
    return Regions(n, kernel, out, overlap)


def random_bounds(n: int, out: int, kernel: int | None, key: jax.Array) -> jax.Array:
    """Graham's random windows: steps of the two lengths nearest to `a`, shuffled."""
    total, count = (n, out) if kernel is None else (n - kernel, out - 1)
    short, longer = divmod(total, max(count, 1))
    steps = jax.random.permutation(key, short + (np.arange(count) < longer).astype(np.int32))
    edges = jnp.cumulative_sum(steps, dtype=jnp.int32, include_initial=True)
    return _between(edges, kernel)


def random_regions(n: int, out: int, kernel: int | None) -> Regions:
    """Geometry that holds for `random_bounds` of every key. The short steps may come together."""
    if kernel is None or out == 1:
        return traced_regions(n, out, kernel)
    return Regions(n, kernel, out, min(ceil_div(kernel, (n - kernel) // (out - 1)), out))


def _between(edges: Any, kernel: int | None) -> jax.Array:
    starts, stops = (edges[..., :-1], edges[..., 1:]) if kernel is None else (edges, edges + kernel)
    return jnp.stack([starts, stops], -1)


def torch_bounds(n: int, out: int, kernel: int, u: jax.Array) -> jax.Array:
    """PyTorch's [*u.shape, out, 2] bounds. They round as its do, in the dtype of `u`."""
    number, last = u.dtype.type, n - kernel
    step = number(last) / number(max(out - 1, 1))
    u = jnp.clip(jnp.nan_to_num(u), 0, 1)[..., None]
    i = jax.lax.broadcasted_iota(jnp.int32, (*u.shape[:-1], out), u.ndim - 1)
    starts = ((i.astype(u.dtype) + u) * step).astype(jnp.uint32) - (u * step).astype(jnp.uint32)
    starts = jnp.where(i == out - 1, last, jnp.minimum(starts, last).astype(jnp.int32))
    return jnp.stack([starts, starts + kernel], -1)


def torch_regions(n: int, out: int, kernel: int) -> Regions:
    """Geometry that holds for `torch_bounds` of every u."""
    rounding = n * 2.0**-20  # More than float32 can bring two starts closer by.
    overlap = math.ceil((kernel + rounding) * (out - 1) / max(n - kernel, 1))
    return Regions(n, kernel, out, min(max(overlap, 1), out))
