"""`preferred_element_type`, above all for exact sums of integers."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from tests import reference
from tests.unit.lowerings.test_conformance import assume_suited, channel_first, draw_conv, generated


def test_a_sum_that_float32_cannot_hold():
    x = np.full((1, 1041, 1), 127, np.int8)
    layer = J.nn.Conv1D(1041, 1, 1, weight_attr=x, preferred_element_type=jnp.int32)
    for y in (
        J.conv1d(x, x, preferred_element_type=jnp.int32),
        J.compat.nn.functional.conv_transpose1d(
            x, x.reshape(-1, 1, 1), preferred_element_type="int32"
        ),
        jax.jit(layer)(x),
    ):
        assert y.dtype == np.int32 and y.item() == 16790289


@pytest.mark.parametrize("lowering", [None, "lax", "matmul", "shift", "loop", "nhwc", "groups"])
@generated(0.34)
@pytest.mark.thorough
def test_every_lowering_is_exact(lowering, rng):
    x, weight, window, groups, _, last = draw_conv(rng, lowering)
    x, weight = np.int16(x * 3000), np.int16(weight * 3000)
    bias, rank = np.int32(rng.integers(-(2**27), 2**27, len(weight))), x.ndim - 2
    options = dict(zip(["stride", "padding", "dilation"], window[1:]), groups=groups)
    options |= {"lowering": lowering, "preferred_element_type": np.int32}
    conv = channel_first(functools.partial(getattr(J, f"conv{rank}d"), **options), rank, last)
    assume_suited(conv, x, weight)
    want = reference.conv(x, weight, *window[1:], groups) + bias.reshape(-1, *[1] * rank)
    np.testing.assert_array_equal(conv(x, weight, bias), want.astype(np.int32), strict=True)

    y, (kernel, stride, pads, dilation) = np.int16(want % 3000), window
    spans = np.multiply(dilation, np.subtract(kernel, 1)) + 1
    options["output_padding"] = (np.add(x.shape[2:], np.sum(pads, 1)) - spans) % stride
    back = functools.partial(getattr(J, f"conv{rank}d_transpose"), **options)
    back = channel_first(back, rank, last)
    assume_suited(back, y, weight)
    want = reference.conv_transpose(y, weight, x.shape[2:], *window[1:], groups)
    np.testing.assert_array_equal(back(y, weight), want.astype(np.int32), strict=True)


@pytest.mark.parametrize(
    ("operands", "preferred"),
    [("int8", "int8"), ("uint8", "uint32"), ("int8", "float32"), ("bfloat16", "float32")],
)
def test_dtypes_and_overflow_are_laxs(operands, preferred):
    x, weight = (jnp.full(shape, 101, operands) for shape in [(1, 3, 4), (2, 3, 3)])
    on_cpu = jax.device_put((x, weight), jax.devices("cpu")[0])  # A GPU's lax takes few integers.
    want = jax.lax.conv(*on_cpu, [1], "VALID", preferred_element_type=preferred)
    got = J.conv1d(x, weight, preferred_element_type=preferred)
    np.testing.assert_array_equal(got, want, strict=True)


def test_unsigned_pixels_meet_signed_weights():
    x, weight = np.full((1, 4), 255, np.uint8), np.full((1, 1, 3), -128, np.int8)
    options = {"padding": 1, "padding_mode": "reflect", "preferred_element_type": np.int32}
    assert J.conv1d(x, weight, **options).tolist() == [[-97920] * 4]
    assert not J.conv1d(x, weight, **options, activation=jax.nn.relu).any()


@pytest.mark.parametrize("lowering", ["winograd", "fft", "toeplitz"])
def test_lowerings_that_would_be_inexact_refuse_integers(lowering):
    x = np.ones((1, 1, 3), np.int8)
    with pytest.raises(ValueError, match="lowering must"):
        J.conv1d(x, x, preferred_element_type=np.int32, lowering=lowering)


@pytest.mark.parametrize("lowering", [None, "lax"])
def test_fold_of_integers(lowering):
    columns = np.full((4, 12), 2**24 + 1, np.int32)
    got = J.fold(columns, (2, 3), 2, paddings=1, lowering=lowering)
    np.testing.assert_array_equal(got, np.full((1, 2, 3), 2**26 + 4, np.int32), strict=True)


def test_a_narrower_result_raises():
    x = np.ones((1, 1, 3), np.int8)
    with pytest.raises(ValueError, match="preferred_element_type must hold"):
        J.conv1d(x, x, preferred_element_type=jnp.int4)


def test_gradients_keep_the_operands_dtype():
    x = jnp.ones((1, 1, 3), jnp.bfloat16)
    gradient = jax.grad(lambda x: J.conv1d(x, x, preferred_element_type=np.float32).sum())(x)
    np.testing.assert_array_equal(gradient, 2 * np.ones(x.shape, x.dtype), strict=True)
