"""Layers as pytrees: their fields, initial weights, and training in Optax and Equinox."""

import copy
import dataclasses
import inspect
import pickle
import re

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxconv import compat, nn
from jaxconv._layers import weighted
from tests.reference import random

KEY = jax.random.key(0)
LAYERS = [getattr(m, name) for m in (nn, compat.nn) for name in m.__all__ if name != "functional"]


def required(layer):
    values = {
        "in_channels": 2,
        "out_channels": 4,
        "norm_type": 2,
        "output_size": 4,
        "output_sizes": 4,
    }
    parameters = inspect.signature(layer).parameters
    given = {name: values.get(name, 2) for name, p in parameters.items() if p.default is p.empty}
    given |= {"output_size": 4} if "Fractional" in layer.__name__ else {}
    given |= {"size": 4} if layer.__name__ == "Upsample" else {}
    return given | ({"key": KEY} if "key" in parameters else {})


@pytest.mark.parametrize("kind", LAYERS)
def test_every_layer_is_a_pytree_that_validates(kind):
    layer = kind(**required(kind))
    paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(layer)]
    assert paths == ([".weight", ".bias"] if "Conv" in kind.__name__ else [])
    assert re.fullmatch(rf"{kind.__name__}\((\w+=(\d|\([\d, ]+\)),? ?)+\)", repr(layer))
    for twin in (
        jax.tree.map(lambda x: x, layer),
        copy.deepcopy(layer),
        pickle.loads(pickle.dumps(layer)),
    ):
        assert jax.tree.structure(twin) == jax.tree.structure(layer) and repr(twin) == repr(layer)
    for name in [*required(kind).keys() - {"key"}, "data_format"]:
        with pytest.raises(ValueError, match=rf"{kind.__name__}\(\): {name} must"):
            kind(**required(kind) | {name: 0})


def test_default_initialisers():
    def check(values, deviation, bound=None):
        assert np.std(values) == pytest.approx(deviation, rel=0.1)
        assert bound is None or 0.95 * bound < np.abs(values).max() <= bound

    layer = nn.Conv2D(16, 512, 3, groups=2, key=KEY)
    check(layer.weight, (2 / (16 * 9)) ** 0.5)
    assert layer.weight.shape == (512, 8, 3, 3) and not layer.bias.any()
    layer, bound = nn.Conv2DTranspose(16, 512, 3, groups=2, key=KEY), (6 / ((16 + 256) * 9)) ** 0.5
    check(layer.weight, bound / 3**0.5, bound)
    assert layer.weight.shape == (16, 256, 3, 3) and not layer.bias.any()
    for kind, fan in [(compat.nn.Conv2d, 8 * 9), (compat.nn.ConvTranspose2d, 256 * 9)]:
        for values in jax.tree.leaves(kind(16, 512, 3, groups=2, key=KEY)):
            check(values, (3 * fan) ** -0.5, fan**-0.5)


@pytest.mark.parametrize("kind", [nn.Conv2D, nn.Conv2DTranspose])
@pytest.mark.parametrize(("mode", "fan"), [("fan_in", 16 * 9), ("fan_out", 128 * 9)])
def test_jax_initialisers_see_the_right_fans(kind, mode, fan):
    initialiser = jax.nn.initializers.variance_scaling(1, mode, "normal")
    layer = kind(
        32, 128, 3, groups=2, weight_attr=initialiser, bias_attr=jax.nn.initializers.ones, key=KEY
    )
    assert np.var(layer.weight) == pytest.approx(1 / fan, rel=0.05)
    assert (layer.bias == 1).all()


def test_options():
    assert nn.Conv1D(2, 2, 1, bias_attr=False, key=KEY).bias is None
    assert nn.Conv1D(2, 2, 1, bias=False, key=KEY).bias is None
    layer = compat.nn.Conv1d(
        2, 2, 1, 2, bias=False, dtype=jnp.bfloat16, activation=jax.nn.relu, key=KEY
    )
    assert layer.weight.dtype == jnp.bfloat16 and layer.stride == (2,)
    assert repr(layer) == (
        "Conv1d(in_channels=2, out_channels=2, kernel_size=(1,), "
        "stride=(2,), activation=relu, bias=False)"
    )
    with pytest.raises(ValueError, match="key must be a PRNG key"):
        nn.Conv1D(2, 2, 1)
    with pytest.raises(ValueError, match=r"weight_attr must .* shape \(2, 2, 1\)"):
        nn.Conv1D(2, 2, 1, weight_attr=random(1, 2, 2))
    with pytest.raises(ValueError, match="lowering must be None or one of"):
        nn.MaxPool1D(2, lowering="fastest")
    with pytest.raises(ValueError, match="ceil_mode must be True or False"):
        nn.AvgPool2D(2, 2, 0, "NHWC")
    with pytest.raises(ValueError, match="padding_mode must be one of 'zeros', 'circular';"):
        compat.nn.ConvTranspose1d(2, 2, 1, padding_mode="reflect", key=KEY)
    with pytest.raises(AttributeError, match="stride is fixed"):
        layer.stride = 1


def test_output_size_in_the_call_replaces_output_padding():
    layer = nn.Conv1DTranspose(1, 1, 3, 3, output_padding=2, key=KEY)
    assert [layer(random(1, 4), size).shape[1] for size in (None, 12, 13)] == [14, 12, 13]


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_has_its_fields_and_no_others(kind):
    layer = kind(**required(kind))
    with pytest.raises(AttributeError, match=f"{kind.__name__} has no field 'kernel'"):
        layer.kernel = random(2)
    with pytest.raises(AttributeError, match="data_format is fixed"):
        layer.data_format = "NLC"
    formats = [None] if kind.__name__ == "Upsample" else ["NCL", "NCHW", "NCDHW"]
    assert layer.data_format in formats and not hasattr(layer, "kernel")


@pytest.mark.parametrize("kind", LAYERS)
def test_every_argument_reaches_the_function(kind, monkeypatch):
    module = weighted if "Conv" in kind.__name__ else inspect.getmodule(kind)
    for name in vars(module).keys() & set(nn.functional.__all__):
        monkeypatch.setattr(module, name, lambda *_, **options: options)
    layer, parameters = kind(**required(kind)), inspect.signature(kind).parameters
    names = parameters.keys() & {field.name for field in dataclasses.fields(layer)}
    if module is weighted:  # The weight's shape holds these.
        names -= {"in_channels", "out_channels", "kernel_size"}
    vars(layer).update({name: name for name in names})
    options = layer(X, X) if "unpool" in kind.__name__.lower() else layer(X)
    assert names and all(options[name] == name for name in names)


def test_a_subclass_declares_its_own_leaves():
    class Gained(nn.Conv1D):
        gain: jax.Array

        def __call__(self, x):
            return self.gain * super().__call__(x)

    layer = Gained(2, 3, 3, key=KEY)
    layer.gain = jnp.float32(2)
    assert jax.grad(loss)(layer).gain == pytest.approx(float(loss(layer)), rel=1e-5)


def test_compat_sizes_read_back_as_tuples():
    layer = compat.nn.Conv2d(3, 8, 3, padding=[1], key=KEY)
    assert (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
    layer = compat.nn.Conv1d(3, 8, 3, padding="valid", padding_mode="reflect", key=KEY)
    assert layer.padding == "valid" and layer(random(3, 5)).shape == (8, 3)
    assert nn.Conv2D(3, 8, 3, key=KEY).kernel_size == 3


@pytest.mark.parametrize("rank", [2, 3])
def test_fixed_fractional_windows_ignore_a_key(rank):
    x, samples = random(1, 2, *[9] * rank), np.full((1, 2, rank), 0.8)
    for layer in (
        getattr(nn, f"FractionalMaxPool{rank}D")(4, random_u=0.8),
        getattr(nn, f"FractionalAvgPool{rank}D")(4, random_u=0.8),
        getattr(compat.nn, f"FractionalMaxPool{rank}d")(2, 4, _random_samples=samples),
    ):
        np.testing.assert_array_equal(eqx.nn.Sequential([layer])(x, key=KEY), layer(x))


def test_an_ensemble_of_layers():
    make, keys, x = lambda key: nn.Conv1D(2, 3, 3, key=key), jax.random.split(KEY, 2), random(2, 8)
    got = jax.vmap(lambda layer: layer(x))(jax.vmap(make)(keys))
    np.testing.assert_allclose(got, [make(key)(x) for key in keys], atol=1e-6)


X = random(4, 2, 8)


def loss(model):
    return (model(X) ** 2).mean()


def assert_trained(before, after):
    assert loss(after) < loss(before)
    assert all(
        (a != b).all() for a, b in zip(jax.tree.leaves(before), jax.tree.leaves(after), strict=True)
    )


def test_optax_moves_the_weights():
    layer, optimiser = nn.Conv1D(2, 3, 3, key=KEY), optax.sgd(0.01, momentum=0.9)
    updates, _ = optimiser.update(jax.grad(loss)(layer), optimiser.init(layer))
    assert_trained(layer, optax.apply_updates(layer, updates))


def test_equinox_moves_the_weights():
    model = eqx.nn.Sequential([nn.Conv1D(2, 3, 3, key=KEY), nn.MaxPool1D(2)])
    gradients = eqx.filter_jit(eqx.filter_grad(loss))(model)
    assert_trained(model, eqx.apply_updates(model, jax.tree.map(lambda g: -0.01 * g, gradients)))
