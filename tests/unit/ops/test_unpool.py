"""Unpooling."""

import functools

import jax
import numpy as np
import pytest

import jaxconv as J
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
