"""Promotion and accumulation, across the ops."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxconv as J
from tests import reference
from tests.reference import random
from tests.unit.ops.common import ONES, THREE


def test_half_precision_sums_are_kept_in_float32():
    ones = jnp.ones((1, 1, 32, 32), jnp.bfloat16)
    assert J.avg_pool2d(ones, 32).item() == 1
    assert J.fractional_avg_pool2d(ones, 1, random_u=0.5).item() == 1
    assert J.avg_pool2d(ones.astype(jnp.float16) * 60000, 32).item() == 60000
    assert J.fold(jnp.ones((1, 512, 512), jnp.bfloat16), (1, 1023), (1, 512)).max() == 512
    weight, bias = jnp.ones((1, 1, 1, 1), jnp.bfloat16), jnp.ones(1, jnp.bfloat16)
    for conv in (J.conv2d, J.conv2d_transpose):
        grads = jax.grad(lambda w, b, conv=conv: conv(ones, w, b).sum(), (0, 1))(weight, bias)
        assert [(g.item(), g.dtype) for g in grads] == [(1024, jnp.bfloat16)] * 2


@jax.numpy_dtype_promotion("standard")
def test_dtypes_promote():
    whole = np.array([[[2**24 + 1, 3, 1, 2]]], np.int32)
    assert J.conv1d(whole, whole).dtype == J.avg_pool1d(whole, 2).dtype == jnp.float32
    assert J.conv1d(THREE.astype(jnp.bfloat16), ONES).dtype == jnp.float32
    assert J.conv1d(whole, ONES.astype(jnp.float16)).dtype == jnp.float16
    assert J.conv1d(THREE, ONES * 1j).item() == 6j
    assert J.max_pool1d(whole, 2).tolist() == [[[2**24 + 1, 2]]]
    assert J.max_pool1d(whole > 2, 2, padding=1).tolist() == [[[True, True, False]]]
    assert J.unfold(whole, 1).tolist() == whole[0].tolist()


def test_large_integer_convolutions_give_whole_numbers():
    x, weight = np.int32(random(2, 64, 32, 32) * 9), np.int32(random(64, 64, 3, 3) * 9)
    want = reference.conv(x, weight, (1, 1), [(1, 1)] * 2, (1, 1))
    np.testing.assert_array_equal(J.conv2d(x, weight, padding=1), want)
