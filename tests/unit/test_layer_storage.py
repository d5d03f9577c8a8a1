"""Layers survive copying and pickling, and what version 0.1.0 stored still loads."""

import copy
import pickle
from functools import partial
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxconv import compat, nn

KEY = jax.random.key(0)
X = np.linspace(-1, 1, 16, dtype=np.float32).reshape(4, 4)
COPIES = copy.copy, copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))


def assert_copies(activation):
    layer = nn.Conv1D(4, 2, 1, activation=activation, key=KEY)
    twins = [duplicate(layer) for duplicate in COPIES]
    assert len({jax.tree.structure(twin) for twin in [layer, *twins]}) == 1
    return layer, twins


@pytest.mark.parametrize(
    "name", [k for k, v in vars(jax.nn).items() if callable(v) and k[0] != "_"]
)
def test_any_activation_of_jax_survives(name):
    activation = getattr(jax.nn, name)
    assert all(twin.activation is activation for twin in assert_copies(activation)[1])
    assert all(twin.activation.func is activation for twin in assert_copies(partial(activation))[1])


def doubled(x):
    return 2 * x


@pytest.mark.parametrize(
    "activation",
    [
        partial(jax.nn.leaky_relu, negative_slope=0.2),
        partial(jax.nn.softmax, axis=(0, 1)),
        partial(jnp.maximum, 0.1),
        jnp.sin,
        doubled,
    ],
)
def test_copies_compute_the_same(activation):
    layer, twins = assert_copies(activation)
    for twin in twins:
        np.testing.assert_array_equal(twin(X), activation(nn.Conv1D(4, 2, 1, key=KEY)(X)))
        assert repr(twin) == repr(layer) and "0x" not in repr(twin)


def test_a_partial_that_holds_an_array_survives():
    activation = partial(jax.nn.leaky_relu, negative_slope=jnp.full((2, 1), 0.2))
    layer = nn.Conv1D(4, 2, 1, activation=activation, key=KEY)
    for duplicate in COPIES:
        np.testing.assert_array_equal(jax.jit(lambda f: f(X))(duplicate(layer)), jax.jit(layer)(X))


def test_partials_that_differ_do_not_share_a_compilation():
    apply = jax.jit(lambda layer: layer(X).min())
    layers = [nn.Conv1D(4, 2, 1, activation=partial(jnp.maximum, n), key=KEY) for n in (8.0, 9.0)]
    assert [apply(layer) for layer in layers] == [8, 9]


def test_a_deep_copy_keeps_any_activation_and_loads_apart():
    layer = nn.Conv1D(4, 2, 1, activation=jax.jit(lambda x: x), key=KEY)
    twin = copy.deepcopy(layer)
    twin.weight = np.zeros((2, 4, 1), np.float32)
    assert jax.tree.structure(twin) == jax.tree.structure(layer) and layer.weight.any()


def stored_model(key):
    ones = jax.nn.initializers.ones
    layers = [
        nn.Conv1D(4, 6, 3, padding=1, groups=2, bias_attr=ones, key=key),
        nn.Conv1DTranspose(6, 2, 2, 2, groups=2, bias_attr=False, key=key),
        nn.MaxPool1D(3, 1),
        compat.nn.Conv1d(2, 3, 2, dilation=2, key=key),
        compat.nn.ConvTranspose1d(3, 2, 3, 2, output_padding=1, key=key),
    ]
    return eqx.nn.Sequential(layers)


def test_leaves_that_equinox_saved_from_0_1_0_load():
    """The file holds `(model, model(X))` for `model = stored_model(KEY)`."""
    like = stored_model(jax.random.key(1)), jnp.zeros((2, 10))
    model, y = eqx.tree_deserialise_leaves(Path(__file__).with_name("layers_0_1_0.eqx"), like)
    np.testing.assert_allclose(model(X), y, atol=1e-6)


@pytest.mark.parametrize("name", ["Unfold", "Fold"])
def test_classes_are_where_0_1_0_pickled_them(name):
    stored = f"cjaxconv.compat._layers.conv\n{name}\n.".encode()
    assert pickle.loads(stored) is getattr(compat.nn, name)


def test_a_pickle_from_0_1_0_keeps_its_arguments():
    stored = (
        b"ccopy_reg\n_reconstructor\n(cjaxconv._layers.sized_pool\nAdaptiveAvgPool1D\n"
        b"c__builtin__\nobject\nNtR(dV_config\n(dVoutput_size\nI3\nsVdata_format\nVNLC\ns"
        b"Vlowering\nNssb."
    )
    assert repr(pickle.loads(stored)) == "AdaptiveAvgPool1D(output_size=3, data_format='NLC')"
