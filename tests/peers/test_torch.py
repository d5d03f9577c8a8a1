"""compat against PyTorch itself."""

import inspect
import re

import jax
import numpy as np
import pytest
import torch

from jaxconv import compat
from tests.peers import cases
from tests.peers.signatures import assert_same_signature, parameters
from tests.reference import random

# PyTorch warns that its own "same" padding copies the input.
pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same':UserWarning")


def run_torch(call):
    def tensor(value):
        return torch.tensor(value) if isinstance(value, np.ndarray) else value

    arrays = [tensor(x).requires_grad_(x.dtype == np.float32) for x in call.arrays]
    options = {name: tensor(value) for name, value in call.options.items()}
    result = getattr(torch.nn.functional, call.name)(*arrays, **options)
    y, *mask = result if isinstance(result, tuple) else [result]
    gradients = torch.autograd.grad(
        y, [x for x in arrays if x.requires_grad], tensor(cases.cotangent(y.shape))
    )
    return [x.detach().numpy() for x in (y, *mask, *gradients)]


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(cases.PER_FAMILY))
@pytest.mark.parametrize("family", cases.FAMILIES)
def test_generated_calls(family, seed):
    call = cases.draw(family, seed, torch=True)
    cases.assert_agree(cases.run_jaxconv(compat.nn.functional, call), run_torch(call), call)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(cases.RESAMPLING_CALLS))
def test_generated_resampling(seed):
    call = cases.draw_resampling(seed, torch=True)
    cases.assert_agree(cases.run_jaxconv(compat.nn.functional, call), run_torch(call), call)


@pytest.mark.parametrize("name", compat.nn.functional.__all__)
def test_function_signatures(name):
    theirs = getattr(torch.nn.functional, name)
    theirs = getattr(torch.nn.functional, f"{name}_with_indices", theirs)
    if inspect.isbuiltin(theirs):  # Its signature is its docstring's first line.
        theirs = eval(f"lambda {re.search(r'[(](.*)[)]', theirs.__doc__)[1]}: None")
    assert_same_signature(getattr(compat.nn.functional, name), theirs)


@pytest.mark.parametrize("name", sorted(set(compat.nn.__all__) - {"functional"}))
def test_layer_signatures(name):
    ours, theirs = getattr(compat.nn, name), getattr(torch.nn, name)
    assert_same_signature(ours.__init__, theirs.__init__)
    assert parameters(ours.__call__) == parameters(theirs.forward)


@pytest.mark.parametrize(
    ("name", "arguments", "call"),
    [
        *(
            ("Conv2d", (4, 6, 3, 2, (2, 1), 1, 2, True, m), ())
            for m in ("reflect", "replicate", "circular")
        ),
        ("Conv2d", (4, 6, (2, 4), 1, "same", (3, 1), 1, False, "reflect"), ()),
        ("Conv2d", (4, 6, 3, 1, "valid", 1, 1, True, "circular"), ()),
        ("ConvTranspose2d", (4, 6, 3, 2, 1, 1, 2, True, 2), ()),
        ("ConvTranspose2d", (4, 6, 3, 2, 1, 1), ([2, 6, 17, 16],)),
        ("MaxPool2d", (3, 2, 1, 2, False, True), ()),
        ("AvgPool2d", (3, 2, 1, True, False), ()),
        ("LPPool2d", (2, 3, 2), ()),
        ("AdaptiveAvgPool2d", ((None, 3),), ()),
        ("Upsample", (None, 1.5, "bilinear", True, True), ()),
        ("PixelShuffle", (2,), ()),
        ("Unfold", (2, 2, 1, 3), ()),
        ("FractionalMaxPool2d", (2, None, (0.5, 0.7), False, np.abs(random(2, 4, 2))), ()),
    ],
)
def test_layers_called_by_position(name, arguments, call):
    x = random(2, 4, 9, 8)
    theirs = getattr(torch.nn, name)(
        *(torch.tensor(a) if isinstance(a, np.ndarray) else a for a in arguments)
    )
    ours = getattr(compat.nn, name)(
        *arguments, **({"key": jax.random.key(0)} if "Conv" in name else {})
    )
    for weight, value in theirs.named_parameters():
        setattr(ours, weight, value.detach().numpy())
    np.testing.assert_allclose(ours(x, *call), theirs(torch.tensor(x), *call).detach(), atol=1e-5)


@pytest.mark.parametrize("u", [0, 0.2, 0.5, 0.9])
def test_fractional_edges_round_as_in_pytorch(u):
    x, samples = random(1, 1, 120, 97), np.full((1, 1, 2), u, np.float32)
    for out in range(11, 96, 12):
        options = {"kernel_size": 2, "output_size": out, "_random_samples": samples}
        call = cases.Call("fractional_max_pool2d", [x], options | {"return_indices": True})
        cases.assert_agree(cases.run_jaxconv(compat.nn.functional, call), run_torch(call), call)


def test_a_tensor_is_refused_by_name():
    x, weight = random(1, 1, 4), random(1, 1, 2)
    with pytest.raises(TypeError, match="input must be a JAX or NumPy array; got Tensor"):
        compat.nn.functional.conv1d(torch.tensor(x), weight)
    with pytest.raises(TypeError, match="weight must be a JAX or NumPy array; got Parameter"):
        compat.nn.functional.conv1d(x, torch.nn.Parameter(torch.tensor(weight)))
