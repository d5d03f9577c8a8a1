"""The drop-in convolution. tests/integration compares many more calls."""

import inspect

import jax.numpy as jnp
import pytest
from jax import lax

import jaxconv as J
from tests.lax_calls import check_convolution


def test_signature():
    def parameters(f):
        return [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]

    assert parameters(J.conv_general_dilated) == parameters(lax.conv_general_dilated)


@pytest.mark.parametrize("seed", range(500, 506))
def test_agrees_with_lax(seed):
    check_convolution(seed)


@pytest.mark.parametrize(
    "bad",
    [
        {"padding": "full"},
        {"padding": [1]},
        {"padding": "SAME", "lhs_dilation": (2,)},
        {"window_strides": (1, 1)},
        {"feature_group_count": 0},
        {"feature_group_count": 3},
        {"batch_group_count": 4},
        {"dimension_numbers": ("NCH", "OIW", "NCH")},
        {"precision": "exact"},
        {"preferred_element_type": jnp.int8},
        {"rhs": jnp.ones((2, 4))},
        {"rhs": jnp.ones((2, 4, 3), jnp.float16)},
    ],
)
def test_raises_as_lax_does(bad):
    good = {"lhs": jnp.ones((2, 4, 8)), "rhs": jnp.ones((2, 4, 3)), "window_strides": (1,)}
    arguments = good | {"padding": "VALID"} | bad
    with pytest.raises((TypeError, ValueError, RuntimeError)) as want:
        lax.conv_general_dilated(**arguments)
    with pytest.raises(want.type) as got:
        J.conv_general_dilated(**arguments)
    assert str(got.value) == str(want.value)
