"""Every op family and lowering, under every JAX transform.

Expected values come from differences, a Python loop or the lax lowering's plain gradient, never
from the transform under test.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from tests.catalog import ENTRIES, FAMILIES, PLAIN_XLA, base
from tests.reference import assert_close, random

each_entry = pytest.mark.parametrize("name", ENTRIES)
each_family = pytest.mark.parametrize("name", FAMILIES)


def loss(entry):
    return lambda *operands: (entry(*operands) ** 3).sum()


def grads(entry):
    return jax.grad(loss(entry), range(len(entry.shapes)))


def assert_all_close(got, want, tolerance=1e-5):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert_close(a, b, tolerance)


@functools.cache
def plain(family):
    """The lax lowering's jitted gradients, which test_conformance checks against NumPy."""
    return jax.jit(grads(base(family)))


def expected(name, *operands):
    return plain(name.partition("-")[0])(*operands)


def slope(function, operands, directions, h=1e-6):
    """A central difference, for float64."""
    ends = [function(*[x + s * h * d for x, d in zip(operands, directions)]) for s in (1, -1)]
    return jax.tree.map(lambda a, b: (np.asarray(a) - np.asarray(b)) / (2 * h), *ends)


@each_entry
def test_first_and_second_derivatives(name, x64):
    entry = ENTRIES[name]
    operands, directions = (entry.operands(seed, np.float64, batch=1) for seed in (0, 1))

    def along(gradients):
        return sum(jnp.vdot(g, d) for g, d in zip(gradients, directions))

    @jax.jit
    def derivatives(*xs):
        everything = range(len(xs))
        penalty = jax.grad(lambda *xs: along(grads(entry)(*xs)), everything)(*xs)
        gradients, curvature = jax.jvp(grads(entry), xs, tuple(directions))
        return jax.jvp(entry, xs, tuple(directions))[1], along(gradients), curvature, penalty

    tangent, first, forward_over_reverse, reverse_over_reverse = derivatives(*operands)
    assert_close(tangent, slope(base(name), operands, directions), 1e-7)
    assert_close(first, slope(loss(base(name)), operands, directions), 1e-7)
    second = slope(functools.partial(expected, name), operands, directions)
    assert_all_close([forward_over_reverse, reverse_over_reverse], [second, second], 1e-7)


@each_entry
@pytest.mark.thorough
def test_jacobians_and_transpose(name):
    entry = ENTRIES[name]
    x, *rest = entry.operands(batch=1)
    f = lambda x: entry(x, *rest[:1])  # noqa: E731
    y, direction = f(x), random(*x.shape)

    @jax.jit
    def dense(x):
        hessian = jax.hessian(lambda x: (f(x) ** 2).sum() / 2)(x).reshape(x.size, x.size)
        return *(jac(f)(x).reshape(y.size, x.size) for jac in (jax.jacfwd, jax.jacrev)), hessian

    forward, reverse, hessian = jax.device_get(dense(x))
    assert_close(forward, reverse)
    assert_close(forward @ np.ravel(x), np.ravel(y))  # Every op is homogeneous of degree one.
    assert_close(hessian @ np.ravel(x), forward.T @ np.ravel(y))
    if entry.linear:
        assert_close(forward @ direction.ravel(), np.ravel(f(direction)))
        assert_close(np.ravel(jax.linear_transpose(f, x)(y)[0]), forward.T @ np.ravel(y))


@each_entry
@pytest.mark.thorough
def test_checkpoint_inside_scan(name):
    entry = ENTRIES[name]
    x, *rest = entry.operands(batch=8)

    def total(x, *rest):
        step = jax.checkpoint(lambda carry, piece: (carry + loss(entry)(piece, *rest), None))
        return jax.lax.scan(step, 0.0, x.reshape(2, 4, *x.shape[1:]))[0]

    got = jax.jit(jax.grad(total, range(len(entry.shapes))))(x, *rest)
    assert_all_close(got, expected(name, x, *rest))


@each_entry
@pytest.mark.thorough
def test_disable_jit(name):
    operands = ENTRIES[name].operands()
    with jax.disable_jit():
        got = grads(ENTRIES[name])(*operands)
    assert_all_close(got, expected(name, *operands))


def vmap_cases():
    for name, entry in ENTRIES.items():
        yield name, (2, 0, 1)[: len(entry.shapes)]
        if len(entry.shapes) > 1:
            yield from ((name, axes) for axes in [(0, None, None), (None, -1, None)])
    yield "conv", (None, None, 0)


@pytest.mark.parametrize(("name", "axes"), list(vmap_cases()))
def test_vmap_inside_and_outside_grad(name, axes):
    entry = ENTRIES[name]
    first = entry.operands()
    runs = [
        [x if a is None else y for x, y, a in zip(first, entry.operands(s), axes)]
        for s in (1, 2, 3)
    ]
    stacked = [xs[0] if a is None else jnp.stack(xs, a) for xs, a in zip(zip(*runs), axes)]
    want = [np.stack(g) for g in zip(*(expected(name, *run) for run in runs))]
    inside = grads(entry._replace(function=jax.vmap(entry.function, axes)))
    outside, inside = jax.jit(lambda *xs: (jax.vmap(grads(entry), axes)(*xs), inside(*xs)))(
        *stacked
    )
    assert_all_close(outside, want)
    assert_all_close(
        inside, [g.sum(0) if a is None else np.moveaxis(g, 0, a) for g, a in zip(want, axes)]
    )


@each_family
def test_nested_vmap_of_unbatched_input(name):
    entry = ENTRIES[name]
    x, *rest = entry.operands()
    nested = jax.vmap(jax.vmap(lambda x: entry(x, *rest)), 1, 1)(x.reshape(2, 2, *x.shape[1:]))
    assert_close(nested.reshape(4, *nested.shape[2:]), entry(x, *rest))


@pytest.mark.parametrize("lowering", [None, "lax"])
@pytest.mark.parametrize(
    "pool",
    [
        lambda x, key, **k: J.fractional_max_pool2d(x, 5, 2, key=key, **k),
        lambda x, key, **k: J.fractional_avg_pool2d(x, 5, None, jax.random.uniform(key), **k),
        lambda x, key, **k: J.compat.nn.functional.fractional_max_pool2d(x, 2, 5, key=key, **k),
    ],
)
@pytest.mark.thorough
def test_vmap_gives_each_sample_its_own_windows(pool, lowering):
    x, keys = random(3, 2, 2, 9, 8), jax.random.split(jax.random.key(0), 3)
    step = jax.jit(jax.value_and_grad(lambda x, key: (pool(x, key, lowering=lowering) ** 3).sum()))
    for axes in [(0, 0), (None, 0), (0, None)]:
        pairs = [
            (x[0 if axes[0] is None else i], keys[0 if axes[1] is None else i]) for i in range(3)
        ]
        want = jax.tree.map(lambda *xs: np.stack(xs), *(step(*pair) for pair in pairs))
        operands = [whole[0] if axis is None else whole for whole, axis in zip((x, keys), axes)]
        assert_all_close(jax.vmap(step, axes)(*operands), want)
        assert len(set(want[0].tolist())) > 1


def test_per_sample_gradients_and_ensembles_keep_fast_lowerings():
    x, weights = jnp.ones((4, 32, 28, 28)), jnp.ones((4, 32, 1, 3, 3))
    gradient = jax.grad(lambda w, x: J.conv2d(x, w, padding=1, groups=32).sum())
    for axes, operands in [((None, 0), (weights[0], x)), ((0, None), (weights, x))]:
        plans = J.explain(jax.vmap(gradient, axes), *operands, platform="cpu")
        assert plans and "lax" not in {plan.forward for plan in plans}


@pytest.mark.parametrize("name", [n for n in PLAIN_XLA if "conv" in n or "fold" in n])
@jax.numpy_dtype_promotion("standard")
@pytest.mark.thorough
def test_complex_gradients_follow_jax(name):
    entry = ENTRIES[name]
    operands = [a + 1j * b for a, b in zip(entry.operands(0), entry.operands(1))][:2]
    cotangent = (1 + 2j) * random(*entry(*operands).shape)
    y, gradients = jax.jit(lambda *xs: (entry(*xs), jax.vjp(entry, *xs)[1](cotangent)))(*operands)
    real = (
        functools.partial(base(name), operands[0].real),
        functools.partial(base(name), operands[0].imag),
    )
    assert_close(y, real[0](*operands[1:]) + 1j * real[1](*operands[1:]))
    # JAX transposes without conjugating, so this holds in each operand that y is linear in.
    for x, gradient in zip(operands, gradients):
        assert_close(np.sum(x * gradient), np.sum(y * cotangent), 1e-4)


@each_entry
@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
@pytest.mark.thorough
def test_half_precision(name, dtype):
    entry = ENTRIES[name]

    @functools.partial(jax.jit, static_argnums=0)
    def step(entry, *operands):
        y, back = jax.vjp(entry, *operands)
        return y, *back(jnp.ones_like(y))

    operands = entry.operands(dtype=dtype)
    got = step(entry, *operands)
    assert {x.dtype for x in got} == {np.dtype(dtype)}
    want = step(base(name), *(np.float32(x) for x in operands))
    assert_all_close(got, want, float(jnp.finfo(dtype).eps))


@pytest.mark.parametrize("name", PLAIN_XLA)
def test_integers_match_floats(name):
    entry = ENTRIES[name]
    operands = [np.int8(np.asarray(x) * 100) for x in entry.operands()]
    assert_close(entry(*[np.int32(x) for x in operands]), base(name)(*map(np.float32, operands)))


@each_entry
def test_empty_batch(name):
    entry = ENTRIES[name]
    operands = entry.operands(batch=0)
    y, gradients = jax.jit(lambda *xs: (entry(*xs), grads(entry)(*xs)))(*operands)
    assert y.shape == (0, *jax.eval_shape(entry.function, *entry.operands()).shape[1:])
    np.testing.assert_equal(jax.device_get(gradients), tuple(np.zeros(x.shape) for x in operands))


@pytest.mark.parametrize("name", [name for name in FAMILIES if "conv" not in name])
def test_zero_channels(name):
    x = jnp.zeros((2, 0, *FAMILIES[name].shapes[0][1:]))
    assert FAMILIES[name](x).shape[:2] == (2, 0)
    assert grads(FAMILIES[name])(x)[0].shape == x.shape
