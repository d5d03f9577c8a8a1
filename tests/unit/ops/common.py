"""What the tests of each op share."""

import jax
import jax.numpy as jnp
import pytest


def row(*values):
    return jnp.array([[values]], jnp.float32)


ONES, THREE, FIVE = row(1, 1, 1), row(1, 2, 3), row(1, 2, 3, 4, 5)
SQUARE = jnp.arange(1.0, 5).reshape(1, 1, 2, 2)

either_lowering = pytest.mark.parametrize("lowering", [None, "lax"])


def cases(*rows):
    return pytest.mark.parametrize("case", rows)


def examples(table):
    """Small calls, by name, whose right values can be worked out by eye."""
    return pytest.mark.parametrize(("compute", "want"), table.values(), ids=table)


def gradient(function, x):
    return jax.grad(lambda x: function(x).sum())(x)


def every_interface(function, layer, x, symbolic="b, ..."):
    """The results of the eager and the jitted function, the layer and an export."""
    spec = jax.export.symbolic_shape(symbolic, like=x.shape)
    exported = jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(spec, x.dtype))
    return function(x), jax.jit(function)(x), layer(x), exported.call(x)
