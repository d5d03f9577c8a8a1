"""Layers in Flax NNX and Orbax. They need an extra, so these are not unit tests."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint
import pytest
from flax import nnx

from jaxconv import nn
from tests.reference import random
from tests.unit.test_layers import KEY, assert_trained, loss


class Holder(nnx.Module):
    def __init__(self, layer):
        self.conv = layer

    def __call__(self, x):
        return self.conv(x)


def wrapped(layer):
    return Holder(nnx.data(jax.tree.map(nnx.Param, layer)))


def train(model):
    optimiser = nnx.Optimizer(model, optax.sgd(0.01, momentum=0.9), wrt=nnx.Param)
    step = nnx.jit(lambda model, optimiser: optimiser.update(model, nnx.grad(loss)(model)))
    step(model, optimiser)
    return model


def test_nnx_moves_the_weights():
    layer = nn.Conv1D(2, 3, 3, key=KEY)
    assert_trained(layer, train(wrapped(layer)))


@pytest.mark.parametrize("bias", [True, False])
def test_loaded_weights_stay_trainable(bias):
    loaded = nn.Conv1D(2, 3, 3, weight_attr=random(3, 2, 3), bias_attr=random(3))
    model = wrapped(nn.Conv1D(2, 3, 3, bias=bias, key=KEY))
    weight = model.conv.weight
    steps = functools.partial(nnx.jit(loss), model), jax.jit(lambda: loss(model))
    assert all(step() != pytest.approx(float(loss(loaded))) for step in steps)

    model.conv.weight, model.conv.bias = np.array(loaded.weight), np.array(loaded.bias)
    assert model.conv.weight is weight
    assert all(step() == pytest.approx(float(loss(loaded))) for step in steps)
    assert_trained(loaded, train(model))
    with pytest.raises(ValueError, match=r"weight must have shape \(3, 2, 3\)"):
        model.conv.weight = nnx.Param(random(3, 3, 2))


def test_assigning_a_param_ties_two_weights():
    first, second = (wrapped(nn.Conv1D(2, 3, 3, key=KEY)) for _ in range(2))
    second.conv.weight = first.conv.weight
    assert second.conv.weight is first.conv.weight


# jax2onnx holds Orbax at a release that still uses this name.
@pytest.mark.filterwarnings("ignore:jax.sharding.SingleDeviceSharding:DeprecationWarning")
def test_orbax_stores_leaves_by_name(tmp_path):
    saved, fresh = (nn.Conv1D(2, 3, 3, key=key) for key in jax.random.split(KEY))
    named = {"weight": saved.weight, "bias": saved.bias}
    with orbax.checkpoint.StandardCheckpointer() as checkpointer:
        for name, (source, target, wanted) in enumerate(
            [(named, fresh, saved), (saved, jax.tree.map(jnp.zeros_like, named), named)]
        ):
            checkpointer.save(tmp_path / str(name), source)
            checkpointer.wait_until_finished()
            chex.assert_trees_all_equal(checkpointer.restore(tmp_path / str(name), target), wanted)


def test_nnx_data_alone_freezes_the_weights():
    """The manual warns of this. Should Flax change, the warning can go."""
    model = Holder(nnx.data(nn.Conv1D(2, 3, 3, key=KEY)))
    assert not jax.tree.leaves(nnx.grad(loss)(model))
