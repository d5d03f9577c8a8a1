"""`lowering="lax"` leaves only JAX's own primitives, for tools that read a jaxpr."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify, jet

import jaxconv as J
from tests import reference
from tests.lax_calls import assert_same, primitives, whole
from tests.reference import assert_close
from tests.unit.interop.test_accelerate import gradient, network

RNG = np.random.default_rng(0)
X, W = whole(RNG, (2, 4, 8)), whole(RNG, (4, 4, 3))


def model(x, w, lowering=None):
    x = J.conv1d_transpose(J.conv1d(x, w, lowering=lowering), w, lowering=lowering)
    x = J.avg_pool1d(J.max_pool1d(x, 2, 1, dilation=2, lowering=lowering), 2, lowering=lowering)
    return J.unfold(x[..., None], (2, 1), lowering=lowering)


def on_two_devices(f, **options):
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:2]), "data")
    return jax.shard_map(
        f, mesh=mesh, in_specs=(jax.P("data"), jax.P()), out_specs=jax.P("data"), **options
    )


@functools.cache
def expected():
    return jax.jit(gradient(model))(X, W)


@pytest.mark.parametrize(
    "f",
    [
        gradient(functools.partial(model, lowering="lax")),
        gradient(J.accelerate(model, lowering="lax")),
        J.accelerate(gradient(on_two_devices(model)), lowering="lax"),
        J.accelerate(gradient(on_two_devices(model, check_vma=False)), lowering="lax"),
    ],
)
def test_only_jax_is_left(f):
    assert not [name for name in primitives(f, X, W) if "jaxconv" in name]
    assert_same(jax.jit(f)(X, W), expected())


def test_it_undoes_accelerate():
    x, w = X.swapaxes(1, 2), W.T
    back = J.accelerate(J.accelerate(gradient(network)), lowering="lax")
    assert str(jax.make_jaxpr(back)(x, w)) == str(jax.make_jaxpr(gradient(network))(x, w))


def test_explain_still_reports():
    plans = J.explain(model, X, W, lowering="lax", platform="cpu")
    chosen = J.explain(model, X, W, platform="tpu")
    assert plans == [plan._replace(forward="lax", input_grad="lax") for plan in chosen]


def test_padding_wider_than_the_kernel():
    x, w = whole(RNG, (2, 3, 7, 2)), whole(RNG, (3, 3, 3, 1))
    y, pull_back = jax.vjp(lambda x: J.conv2d(x, w, padding=[3, 1, 1, 3], lowering="lax"), x)
    cotangent = whole(RNG, y.shape)
    want = reference.conv_transpose(cotangent, w, (7, 2), (1, 1), [(3, 1), (1, 3)], (1, 1), 1)
    assert_close(pull_back(cotangent)[0], want)


def test_jet():
    def f(x):
        return J.conv1d(x, W) ** 2

    _, (first, second) = jet.jet(J.accelerate(f, lowering="lax"), (X,), ((X, 0 * X),))
    assert_close(first, 2 * f(X))
    assert_close(second, 2 * f(X))


def test_checkify_finds_a_nan():
    f = checkify.checkify(J.accelerate(J.conv1d, lowering="lax"), checkify.nan_checks)
    error, _ = f(jnp.full_like(X, np.inf), 0 * W)
    assert "conv_general_dilated" in error.get()
