"""Adaptive pools."""

import jax
import numpy as np

import jaxconv as J
from tests import reference
from tests.reference import random
from tests.unit.ops.common import either_lowering, examples, row

EXAMPLES = {
    "adaptive": (lambda **k: J.adaptive_avg_pool1d(row(1, 2, 6), 2, **k), [1.5, 4]),
    "adaptive grows": (lambda **k: J.adaptive_avg_pool1d(row(1, 3), 3, **k), [1, 2, 3]),
}


@either_lowering
@examples(EXAMPLES)
def test_examples(compute, want, lowering):
    np.testing.assert_allclose(compute(lowering=lowering).ravel(), want, rtol=1e-6)


def test_an_output_size_may_hold_arrays():
    x = random(1, 2, 7, 7)
    np.testing.assert_array_equal(
        J.adaptive_avg_pool2d(x, [np.array([3]), 3]), J.adaptive_avg_pool2d(x, 3)
    )


def test_an_output_far_larger_than_the_input():
    x, sizes = random(1, 2, 3, 7), (50, 4)
    windows = list(map(reference.adaptive_windows, x.shape[2:], sizes))
    np.testing.assert_equal(
        jax.device_get(J.adaptive_max_pool2d(x, sizes, True)), reference.max_pool(x, windows)
    )
    y, pull_back = jax.vjp(lambda x: J.adaptive_avg_pool2d(x, sizes), x)
    reference.assert_close(y, reference.avg_pool(x, windows))
    reference.assert_close(pull_back(y)[0], reference.avg_pool_grad(x, windows, y))
