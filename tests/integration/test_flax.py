"""Layers in Flax NNX. Flax can lag the newest jax, so this is not among the unit tests."""

import jax
import optax
from flax import nnx

from jaxconv import nn
from tests.unit.test_layers import KEY, assert_trained, loss


class Holder(nnx.Module):
    def __init__(self, layer):
        self.conv = layer

    def __call__(self, x):
        return self.conv(x)


def test_nnx_moves_the_weights():
    layer = nn.Conv1D(2, 3, 3, key=KEY)
    model = Holder(nnx.data(jax.tree.map(nnx.Param, layer)))
    optimiser = nnx.Optimizer(model, optax.adam(0.01), wrt=nnx.Param)
    nnx.jit(lambda model, optimiser: optimiser.update(model, nnx.grad(loss)(model)))(
        model, optimiser
    )
    assert_trained(layer, model)


def test_nnx_data_alone_freezes_the_weights():
    """The manual warns of this. Should Flax change, the warning can go."""
    model = Holder(nnx.data(nn.Conv1D(2, 3, 3, key=KEY)))
    assert not jax.tree.leaves(nnx.grad(loss)(model))
