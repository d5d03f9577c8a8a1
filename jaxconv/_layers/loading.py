"""Getting a checkpoint's array into a layer, and into the code compiled from that layer."""

import weakref
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

# The layers whose weights are constants in some traced function.
_CAPTURED: weakref.WeakSet[Any] = weakref.WeakSet()


def is_variable(value: Any) -> bool:
    """Whether this is a box around an array, as `nnx.Param` is."""
    return hasattr(value, "__jax_array__") and hasattr(value, "set_value")


def as_array(value: Any) -> jax.Array:
    """Anything array-like, in its own dtype. What could later change in place is copied."""
    if isinstance(value, jax.Array):
        return value
    if hasattr(value, "detach"):  # A tensor of PyTorch's or Paddle's.
        tensor, dtype = value.detach().cpu(), jnp.dtype(str(value.dtype).rpartition(".")[2])
        # For bfloat16, PyTorch's `numpy()` raises and Paddle's gives the bits as integers.
        narrow = jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize < 4
        value = (tensor.float() if narrow else tensor).numpy().astype(dtype, copy=False)
    return jnp.asarray(np.asarray(value).copy())


def note_capture(layer: Any, result: jax.Array) -> None:
    """Remember a layer that has just been called with concrete weights inside `jit` or the like."""
    if not _is_traced(result) or all(map(_is_traced, jax.tree.leaves(layer))):
        return
    # Only staging traces an op without operands. Eager `grad` and `vmap` keep nothing.
    if _is_traced(jax.lax.iota(jnp.int32, 1)):
        _CAPTURED.add(layer)


def drop_captures(layer: Any) -> None:
    """Make JAX trace again whatever holds this layer's old weights."""
    if layer in _CAPTURED:
        jax.clear_caches()  # Any function may have called the layer, and JAX does not say which.
        _CAPTURED.clear()


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)
