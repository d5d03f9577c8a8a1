"""Unchanged models of other libraries give the same values and gradients under `accelerate`."""

import functools

import equinox as eqx
import haiku as hk
import jax
import jax.numpy as jnp
import jax.scipy.signal
import optax
import pytest
from flax import linen, nnx
from jax.extend.core import jaxpr_as_fun

import jaxconv as J
from tests.lax_calls import assert_replaced, lowered
from tests.reference import assert_close, random

KEY = jax.random.key(0)
IMAGES = jnp.asarray(random(2, 8, 8, 3))


@pytest.fixture(autouse=True)
def _standard_promotion():
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def assert_all_close(got, want):
    def plain(x):
        return jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x

    assert jax.tree.structure(got) == jax.tree.structure(want)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want)):
        assert a.dtype == b.dtype
        assert_close(plain(a), plain(b))


def replayed(f):
    """Through a jaxpr, where JAX may list the independent steps of a gradient in another order."""

    def replay(x):
        jaxpr, shapes = jax.make_jaxpr(lambda: f(x), return_shape=True)()
        return jax.tree.structure(shapes).unflatten(jaxpr_as_fun(jaxpr)())

    return replay


def check(apply, weights):
    """`apply(weights)` gives an array and any state. The decorator goes on each side of `grad`."""

    def gradient(apply):
        def loss(weights):
            y, state = apply(weights)
            return jnp.sin(y).mean(), (y, state)

        return jax.grad(loss, has_aux=True)

    want = jax.jit(gradient(apply))(weights)
    for step, plain in [
        (J.accelerate(gradient(apply)), gradient(apply)),
        (gradient(J.accelerate(apply)), gradient(replayed(apply))),
    ]:
        assert_replaced(step, weights)
        assert_all_close(jax.jit(step)(weights), want)
        for platform in ("cuda", "tpu"):
            assert lowered(step, platform, weights) == lowered(plain, platform, weights)


class Linen(linen.Module):
    @linen.compact
    def __call__(self, x):
        x = linen.Conv(4, (3, 3), use_bias=False)(x)
        x = linen.relu(linen.BatchNorm(use_running_average=False)(x))
        x = linen.Conv(8, (3, 3), 2, "CIRCULAR", feature_group_count=4)(x)
        x = linen.Dropout(0.5, deterministic=False)(linen.max_pool(x, (2, 2)))
        x = linen.remat(linen.ConvTranspose)(4, (4, 4), (2, 2))(linen.Conv(6, (1, 1))(x))
        return linen.avg_pool(x, (3, 3), (2, 2), "SAME", count_include_pad=False)


def test_linen():
    variables = jax.jit(Linen().init)(KEY, IMAGES)

    def apply(params):
        options = {"mutable": "batch_stats", "rngs": {"dropout": KEY}}
        return Linen().apply(variables | {"params": params}, IMAGES, **options)

    check(apply, variables["params"])


def test_the_hook_of_flax_layers():
    layer = functools.partial(linen.Conv, 6, (3, 3), 2, feature_group_count=3)
    plain, hooked = layer(), layer(conv_general_dilated=J.conv_general_dilated)
    variables = hooked.init(KEY, IMAGES)
    assert_replaced(hooked.apply, variables, IMAGES)
    assert_close(hooked.apply(variables, IMAGES), plain.apply(variables, IMAGES))


class Nnx(nnx.Module):
    def __init__(self, rngs):
        self.conv = nnx.Conv(3, 6, (3, 3), feature_group_count=3, use_bias=False, rngs=rngs)
        self.norm = nnx.BatchNorm(6, rngs=rngs)
        self.dropout = nnx.Dropout(0.5, rngs=rngs)
        self.up = nnx.ConvTranspose(6, 2, (3, 3), (2, 2), rngs=rngs)

    def __call__(self, x):
        x = nnx.max_pool(nnx.relu(self.norm(self.conv(x))), (2, 2), (2, 2))
        return self.up(self.dropout(x))


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        (lambda step: nnx.jit(J.accelerate(step)), lambda loss: loss),
        (lambda step: J.accelerate(nnx.jit(step)), lambda loss: loss),
        (nnx.jit, J.accelerate),
    ],
)
def test_nnx_training_updates_the_model(outer, inner):
    def train(outer, inner):
        @outer
        def step(model, optimiser, *, x):
            loss, gradients = nnx.value_and_grad(inner(lambda m: jnp.sin(m(x)).mean()))(model)
            optimiser.update(model, gradients)
            return loss

        model = Nnx(nnx.Rngs(0))
        optimiser = nnx.Optimizer(model, optax.sgd(0.5, momentum=0.9), wrt=nnx.Param)
        losses = [step(model, optimiser, x=IMAGES) for _ in range(3)]
        return losses, nnx.state((model, optimiser))

    assert_all_close(train(outer, inner), train(nnx.jit, lambda loss: loss))


def test_an_nnx_model_as_the_function():
    plain, model = Nnx(nnx.Rngs(0)), Nnx(nnx.Rngs(0))
    assert_close(J.accelerate(model)(IMAGES), plain(IMAGES))
    assert_all_close(nnx.state(model), nnx.state(plain))
    model.eval()  # Now it changes nothing, so a trace may close over it.
    assert_replaced(J.accelerate(model), IMAGES)


def test_equinox():
    model = eqx.nn.Sequential(
        [
            eqx.nn.Conv2d(3, 6, 3, padding=1, groups=3, key=KEY),
            eqx.nn.Lambda(jax.nn.relu),
            eqx.nn.MaxPool2d(2, 2),
            eqx.nn.Dropout(),
            eqx.nn.ConvTranspose2d(6, 4, 3, 2, output_padding=1, groups=2, key=KEY),
            eqx.nn.AvgPool2d(2, 2),
        ]
    )
    weights, rest = eqx.partition(model, eqx.is_array)

    def forward(model):
        return jax.vmap(model)(jnp.moveaxis(IMAGES, 3, 1), key=jax.random.split(KEY)), ()

    check(lambda weights: forward(eqx.combine(weights, rest)), weights)
    assert_all_close(eqx.filter_jit(J.accelerate(forward))(model), eqx.filter_jit(forward)(model))


def test_haiku():
    @hk.transform_with_state
    def model(x):
        x = hk.BatchNorm(True, True, 0.9)(hk.Conv2D(4, 3, with_bias=False)(x), is_training=True)
        x = hk.max_pool(hk.DepthwiseConv2D(2, 3)(jax.nn.relu(x)), (2, 2, 1), (2, 2, 1), "SAME")
        x = hk.Conv2DTranspose(2, 3, 2)(hk.dropout(hk.next_rng_key(), 0.5, x))
        return hk.avg_pool(x, (3, 3, 1), (2, 2, 1), "SAME")

    weights, state = jax.jit(model.init)(KEY, IMAGES)
    check(lambda weights: model.apply(weights, state, KEY, IMAGES), weights)


def test_keras(monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    import keras  # It reads its backend as it is imported.

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input(IMAGES.shape[1:]),
            keras.layers.Conv2D(4, 3, padding="same", use_bias=False),
            keras.layers.BatchNormalization(),
            keras.layers.SeparableConv2D(6, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Dropout(0.5),
            keras.layers.Conv2DTranspose(2, 3, 2),
            keras.layers.AveragePooling2D(3, 2, "same"),
        ]
    )
    weights, state = (
        [v.value for v in variables]
        for variables in (model.trainable_variables, model.non_trainable_variables)
    )
    check(lambda weights: model.stateless_call(weights, state, IMAGES, training=True), weights)


@pytest.mark.parametrize(("mode", "rank"), [("full", 1), ("same", 2), ("valid", 3)])
def test_scipy_signal(mode, rank):
    operands = random(*[9, 8, 7][:rank]), random(*[4, 3, 2][:rank], seed=1)
    convolve = functools.partial(jax.scipy.signal.convolve, mode=mode, method="direct")
    check(lambda operands: (convolve(*operands), ()), operands)
