"""PyTorch's tensors load into layers, and compat's sizes read back as PyTorch's do."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from jaxconv import compat, nn
from tests.unit.test_layers import KEY, required

SIZES = {"kernel_size", "stride", "padding", "dilation", "output_padding", "output_size"}


@pytest.mark.parametrize("name", sorted(set(compat.nn.__all__) - {"functional"}))
def test_attributes_read_back_as_in_pytorch(name):
    kind = getattr(compat.nn, name)
    rank, parameters = int(next(filter(str.isdigit, name), 2)), inspect.signature(kind).parameters
    sizes = {size: 1 + (size == "stride") for size in SIZES & parameters.keys()}
    cases = [{}, sizes, {size: (value,) * rank for size, value in sizes.items()}]
    if "output_ratio" in parameters:
        cases.append({"output_size": None, "output_ratio": 0.5})
    if name.startswith("Conv") and "Transpose" not in name:
        cases += [{"padding": "same"}, {"padding": "valid"}]
    for case in cases:
        arguments = required(kind) | case
        ours = kind(**arguments)
        arguments.pop("key", None)
        theirs = vars(getattr(torch.nn, name)(**arguments))
        shared = theirs.keys() & (parameters.keys() | SIZES)
        assert shared and {k: getattr(ours, k) for k in shared} == {k: theirs[k] for k in shared}


def test_a_module_loads_and_trains():
    theirs, x = torch.nn.Conv2d(2, 4, 3), torch.rand(1, 2, 5, 5)
    theirs.to(memory_format=torch.channels_last)(x).sum().backward()
    for weight, bias in (theirs.parameters(), theirs.state_dict().values()):
        ours = compat.nn.Conv2d(2, 4, 3, key=KEY)
        ours.weight, ours.bias = weight, bias
        np.testing.assert_allclose(ours(x.numpy()), theirs(x).detach(), atol=1e-6)
        gradient = jax.grad(lambda layer: layer(x.numpy()).sum())(ours)
        np.testing.assert_allclose(gradient.weight, theirs.weight.grad, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float8_e5m2", "complex64"])
def test_a_tensor_keeps_its_dtype_and_is_copied(dtype):
    values = [[[1.5, -2.0]]]
    tensor = torch.nn.Parameter(torch.tensor(values).to(getattr(torch, dtype)))
    assigned, built = nn.Conv1D(1, 1, 2, key=KEY), nn.Conv1D(1, 1, 2, weight_attr=tensor)
    assigned.weight = tensor
    tensor.data.zero_()
    for layer in (assigned, built):
        assert layer.weight.dtype == jnp.dtype(dtype) and layer.weight.tolist() == values


def test_a_tensor_of_another_shape_raises():
    with pytest.raises(ValueError, match=r"must have shape \(1, 1, 2\); got \(2, 1, 1\)"):
        nn.Conv1D(1, 1, 2, key=KEY).weight = torch.ones(2, 1, 1, requires_grad=True)
