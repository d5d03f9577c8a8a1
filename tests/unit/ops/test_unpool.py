"""Unpooling."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from tests.reference import random
from tests.unit.lowerings.test_conformance import channel_first, generated, value_and_gradients
from tests.unit.ops.common import gradient, row


def test_unpool_gradient_goes_to_the_value_that_stays():
    unpool = functools.partial(
        J.max_unpool1d, indices=np.array([[[1, 1]]]), kernel_size=2, stride=1
    )
    assert unpool(row(3, 4)).ravel().tolist() == [0, 4, 0]
    assert gradient(unpool, row(3, 4)).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("index", [-1, 4, 2**32 + 1])
def test_unpool_index_out_of_range(index, x64):
    indices = np.array([[[index, 2]]])
    with pytest.raises(ValueError, match=r"indices must lie in \[0, 4\)"):
        J.max_unpool1d(row(3, 4), indices, 2)
    assert jax.jit(lambda i: J.max_unpool1d(row(3, 4), i, 2))(indices).tolist() == [[[0, 0, 4, 0]]]


@pytest.mark.parametrize("stray", [False, True])
@generated(0.5)
def test_unpool_puts_each_value_at_its_index(stray, rng):
    rank = int(rng.integers(1, 4))
    kernel = rng.integers(1, 5, rank)
    stride = np.maximum(kernel + rng.choice([0, 0, 0, 1, -1], rank), 1)
    window = {"kernel_size": kernel, "stride": stride, "padding": rng.integers(0, kernel // 2 + 1)}
    back = random(2, 3, *(kernel + rng.integers(0, 8, rank)))
    y, indices = map(np.array, getattr(J, f"max_pool{rank}d")(back, **window, return_mask=True))
    size = back[0, 0].size
    if stray:  # In another window, perhaps on its winner, or outside the plane.
        indices.flat[rng.integers(indices.size, size=2)] = rng.integers(-1, size + 1, 2)

    want, pulled = np.zeros_like(back), np.zeros_like(y)
    for plane in np.ndindex(2, 3):
        last = {at: i for i, at in enumerate(indices[plane].flat) if 0 <= at < size}
        want[plane].flat[[*last]] = y[plane].flat[[*last.values()]]
        pulled[plane].flat[[*last.values()]] = back[plane].flat[[*last]]

    def unpool(y, data_format=["NCL", "NCHW", "NCDHW"][rank - 1]):
        at = jnp.moveaxis(indices, 1, -1 if data_format.endswith("C") else 1)
        options = window | {"data_format": data_format, "output_size": back.shape[2:]}
        return getattr(J, f"max_unpool{rank}d")(y, at, **options)

    got = value_and_gradients(channel_first(unpool, rank, rng.random() < 0.5), back, y)
    np.testing.assert_array_equal(got[0], want)
    np.testing.assert_array_equal(got[1], pulled)


@pytest.mark.parametrize("stride", [2, 1])
@pytest.mark.parametrize("dtype", ["bool", "int32", "bfloat16", "complex64"])
def test_unpool_copies_every_bit(dtype, stride):
    values = {"bool": [True, True], "int32": [2**24 + 1, -1]}.get(dtype, [-0.0, np.nan])
    y = np.array([[values]], jnp.dtype(dtype))
    want = np.zeros((1, 1, 2 + stride), y.dtype)
    want[..., [0, 2]] = y
    assert (
        np.asarray(J.max_unpool1d(y, np.array([[[0, 2]]]), 2, stride)).tobytes() == want.tobytes()
    )
