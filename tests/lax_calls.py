"""Seeded random calls of lax's convolution and window reductions, and how to compare with them."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import jaxprs_in_params

import jaxconv as J

WINDOWED = {
    "conv_general_dilated",
    "reduce_window_sum",
    "reduce_window_max",
    "reduce_window_min",
    "select_and_gather_add",
    "select_and_scatter_add",
}

# An operand dtype, and a preferred one.
DTYPES = [("float32", None)] * 8 + [
    ("float32", "float32"),
    ("bfloat16", None),
    ("bfloat16", "float32"),
    ("float16", None),
    ("float16", "float32"),
    ("complex64", None),
    ("int8", "int32"),
    ("int32", None),
]


def whole(rng, shape, dtype="float32"):
    """Small whole numbers, whose sums are exact in any order."""
    x = rng.integers(-2, 3, shape)
    return (x + 1j * rng.integers(-2, 3, shape) if dtype == "complex64" else x).astype(dtype)


def draw_convolution(seed):
    """Operands and keywords for `conv_general_dilated`."""
    rng = np.random.default_rng(seed)
    rank = int(rng.choice(5, p=[0.02, 0.35, 0.48, 0.12, 0.03]))

    def steps(chance):
        return tuple((1 + rng.integers(0, 3, rank) * (rng.random() < chance)).tolist())

    strides, spacing, dilation = steps(0.5), steps(0.35), steps(0.3)
    kernel = rng.integers(1, [2, 6, 4, 3, 3][rank], rank)
    sizes = rng.integers(1, [2, 10, 6, 4, 3][rank], rank) + (kernel - 1) * dilation
    padding = rng.integers(-2 * (rng.random() < 0.3), 4, (rank, 2))
    padding[(sizes - 1) * spacing + padding.sum(1) < (kernel - 1) * dilation] = 0
    padding = [tuple(pair) for pair in padding.tolist()]
    if set(spacing) == {1} and rng.random() < 0.3:
        padding = str(rng.choice(["SAME", "SAME_LOWER", "VALID"]))

    batch, channels, filters, groups = rng.integers(1, 4, 4).tolist()
    feature_groups, batch_groups = [(1, 1), (groups, 1), (1, groups)][rng.integers(3)]
    first, last = tuple(range(rank + 2)), (0, rank + 1, *range(1, rank + 1))
    specs = [
        (first, first, first),
        (last, (rank + 1, rank, *range(rank)), last),
        [tuple(rng.permutation(rank + 2).tolist()) for _ in range(3)],
    ][rng.integers(3)]
    shapes = (
        [batch * batch_groups, channels * feature_groups, *sizes],
        [filters * feature_groups * batch_groups, channels, *kernel],
    )
    dtype, preferred = DTYPES[rng.integers(len(DTYPES))]
    operands = [whole(rng, np.take(s, np.argsort(spec)), dtype) for s, spec in zip(shapes, specs)]
    return operands, {
        "window_strides": strides,
        "padding": padding,
        "lhs_dilation": spacing,
        "rhs_dilation": dilation,
        "dimension_numbers": lax.ConvDimensionNumbers(*specs),
        "feature_group_count": feature_groups,
        "batch_group_count": batch_groups,
        "precision": [None, "highest"][rng.integers(2)],
        "preferred_element_type": preferred,
    }


def with_gradients(f):
    """`f`'s result, and its gradients for a cotangent of whole numbers."""

    def both(*operands):
        if not jnp.issubdtype(operands[0].dtype, jnp.inexact):
            return f(*operands)
        y, pull_back = jax.vjp(f, *operands)
        return y, pull_back(whole(np.random.default_rng(0), y.shape, y.dtype.name))

    return both


def assert_same(got, want):
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_array_equal(np.asarray(a, complex), np.asarray(b, complex))


def check_convolution(seed):
    operands, options = draw_convolution(seed)

    def convolution(module, **changes):
        convolve = functools.partial(module.conv_general_dilated, **options | changes)
        return jax.jit(with_gradients(convolve))

    # Below float64, XLA's CPU convolution gives wrong sums for some negative paddings.
    wide = [x.astype(float) if jnp.issubdtype(x.dtype, jnp.floating) else x for x in operands]
    changes = {"preferred_element_type": None} if wide[0].dtype == float else {}
    with jax.enable_x64():
        on_cpu = jax.device_put(wide, jax.devices("cpu")[0])  # On a GPU, lax fails on some calls.
        want = jax.device_get(convolution(lax, **changes)(*on_cpu))
    types = convolution(lax).eval_shape(*operands)
    want = jax.tree.map(lambda y, like: y.astype(like.dtype), want, types)
    assert_same(convolution(J)(*operands), want)


def check_pool(seed):
    rng = np.random.default_rng(seed)
    rank = int(rng.integers(1, 6))
    windowed = rng.random(rank) < 0.5
    windowed[rng.integers(rank)] = True
    kernel, strides = (1 + rng.integers(0, 3, rank) * windowed for _ in range(2))
    padding = rng.integers(-1 * (rng.random() < 0.2), kernel + (rng.random() < 0.1), (2, rank)).T
    identity, combine = [(0.0, lax.add), (-np.inf, lax.max), (np.inf, lax.min)][seed % 3]
    # JAX has no gradient for a dilated or cropped maximum.
    dilation = 1 + rng.integers(0, 2, rank) * windowed * (combine is lax.add)
    padding = (padding if combine is lax.add else np.maximum(padding, 0)) * windowed[:, None]
    x = whole(rng, (kernel - 1) * dilation + rng.integers(1, 4, rank) + 2 * windowed)
    window = [part.tolist() for part in (kernel, strides, padding)]

    def pool(x):
        return lax.reduce_window(x, identity, combine, *window, None, dilation.tolist())

    assert_same(jax.jit(with_gradients(J.accelerate(pool)))(x), jax.jit(with_gradients(pool))(x))


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner)


def primitives(f, *args):
    """The name of each equation's primitive, at any depth."""
    return [equation.primitive.name for equation in equations(jax.make_jaxpr(f)(*args).jaxpr)]


def assert_replaced(f, *args):
    names = set(primitives(f, *args))
    assert "jaxconv_stand_in" in names
    assert not names & WINDOWED


def lowered(f, platform, *args):
    """The program for a platform, without its name."""
    text = jax.jit(f).trace(*args).lower(lowering_platforms=(platform,)).as_text()
    return re.sub(r"module @\w+", "", text)
