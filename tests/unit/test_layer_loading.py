"""Assigning to a layer's weight or bias loads a checkpoint, or raises."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv
from jaxconv import compat, nn
from tests.reference import random

KEY = jax.random.key(0)
X, WEIGHT, BIAS = random(1, 2, 6), random(4, 2, 3), random(4)

# Each keeps what it traced, and is called as `wrap(layer)(x)`.
TRACING = {
    "jit": jax.jit,
    "jit with options": lambda layer: jax.jit(layer, keep_unused=True),
    "method": lambda layer: jax.jit(layer.__call__),
    "closure": lambda layer: jax.jit(lambda x: layer(x)),
    "constant input": lambda layer: jax.jit(lambda _: layer(X)),
    "nested": lambda layer: jax.jit(lambda x: jax.vmap(jax.jit(layer))(x)),
    "checkpoint": jax.checkpoint,
    "cond": lambda layer: lambda x: jax.lax.cond(True, layer, layer, x),
    "filter_jit of a closure": lambda layer: eqx.filter_jit(lambda x: layer(x)),
}


@pytest.fixture
def layer():
    return nn.Conv1D(2, 4, 3, key=KEY)


def assert_computes(function, weight, bias):
    np.testing.assert_allclose(function(X), jaxconv.conv1d(X, weight, bias), atol=1e-6)


@pytest.mark.parametrize("name", TRACING)
@pytest.mark.thorough
def test_traced_functions_see_an_assignment(layer, name):
    kept = TRACING[name](layer)
    assert_computes(kept, layer.weight, layer.bias)
    layer.weight = WEIGHT
    assert_computes(TRACING[name](layer), WEIGHT, None)
    layer.bias = BIAS
    assert_computes(kept, WEIGHT, BIAS)


@pytest.mark.parametrize("kind", [nn.Conv1DTranspose, compat.nn.Conv1d, compat.nn.ConvTranspose1d])
def test_every_kind_of_convolution_reloads(kind):
    layer = kind(2, 4, 3, key=KEY)
    assert jax.jit(layer)(X).any()
    layer.weight, layer.bias = np.zeros_like(layer.weight), None
    assert not jax.jit(layer)(X).any()


def test_filter_jit_takes_the_weights_when_it_wraps(layer):
    """The manual warns of the wrapper that is kept: it holds a copy of the layer."""
    kept, old = eqx.filter_jit(layer), layer.weight
    layer.weight = WEIGHT
    assert_computes(eqx.filter_jit(layer), WEIGHT, None)
    assert_computes(kept, old, None)


def test_other_code_recompiles_only_if_a_trace_holds_the_weights(layer):
    traces = []

    @jax.jit
    def step(layer, x):
        traces.append(x)
        return layer(x)

    for use in (lambda: layer(X), lambda: jax.grad(lambda x: layer(x).sum())(X)):
        step(layer, X), use()
        layer.weight = WEIGHT
    assert_computes(lambda x: step(layer, x), WEIGHT, None)
    assert len(traces) == 1

    jax.jit(layer)(X)
    for _ in range(2):
        layer.bias = BIAS
        step(layer, X)
    assert len(traces) == 2


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return np.array(WEIGHT)


@pytest.mark.parametrize("value", [np.array(WEIGHT), WEIGHT.tolist(), ArrayLike()], ids=type)
def test_anything_array_like_loads(layer, value):
    layer.weight = value
    for weight in (layer.weight, nn.Conv1D(2, 4, 3, weight_attr=value).weight):
        assert isinstance(weight, jax.Array)
        np.testing.assert_array_equal(weight, WEIGHT)


def test_a_loaded_array_is_copied(layer):
    buffer = np.ones(64, np.float32)
    # JAX would share the memory of an array at a multiple of 64 bytes.
    layer.bias = buffer[-buffer.ctypes.data % 64 // 4 :][:4]
    buffer[:] = 0
    assert layer.bias.tolist() == [1] * 4


def test_a_bias_can_be_added_and_removed():
    layer = nn.Conv1D(2, 4, 3, weight_attr=WEIGHT, bias=False)
    with pytest.raises(ValueError, match=r"bias must have shape \(4,\); got \(1,\)"):
        layer.bias = BIAS[:1]
    for bias in (BIAS, None):
        layer.bias = bias
        assert_computes(jax.jit(layer), WEIGHT, bias)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("weight", WEIGHT.T, r"Conv1D.weight must have shape \(4, 2, 3\); got \(3, 2, 4\)"),
        ("weight", None, "got None"),
        ("weight", 0.0, r"got \(\)"),
        ("weight", {"weight": WEIGHT}, r"got \(\)"),
        ("bias", BIAS[None], r"Conv1D.bias must have shape \(4,\); got \(1, 4\)"),
        ("bias", False, r"got \(\)"),
    ],
)
def test_a_wrong_value_raises_and_changes_nothing(layer, name, value, message):
    before = getattr(layer, name)
    with pytest.raises(ValueError, match=message):
        setattr(layer, name, value)
    assert getattr(layer, name) is before


def test_a_layer_without_arrays_yet_loads(layer):
    for blank in (jax.eval_shape(lambda: layer), eqx.filter(layer, False)):
        with pytest.raises(ValueError, match="must have shape"):
            blank.weight = WEIGHT.T
        blank.weight, blank.bias = WEIGHT, BIAS
        assert_computes(blank, WEIGHT, BIAS)


def test_an_ensemble_loads_stacked_arrays():
    make = jax.vmap(lambda key: nn.Conv1D(2, 4, 3, bias=False, key=key))
    ensemble = make(jax.random.split(KEY))
    with pytest.raises(ValueError, match=r"bias must have shape \(2, 4\)"):
        ensemble.bias = BIAS
    ensemble.weight, ensemble.bias = jnp.stack([WEIGHT] * 2), jnp.stack([BIAS] * 2)
    assert_computes(lambda x: jax.vmap(lambda layer: layer(x))(ensemble)[1], WEIGHT, BIAS)


def test_a_tree_of_labels_takes_any_label(layer):
    labels = jax.tree.map(lambda _: "train", layer)
    labels.weight = "freeze"
    assert jax.tree.leaves(labels) == ["freeze", "train"]
