"""Max, average and power pools over regular windows."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf, nan

import jaxconv as J
from jaxconv.compat.nn import functional as F
from tests import reference
from tests.reference import random
from tests.unit.ops.common import (
    FIVE,
    ONES,
    SQUARE,
    THREE,
    cases,
    either_lowering,
    examples,
    gradient,
    row,
)

EXAMPLES = {
    "ceil drops empty window": (
        lambda **k: J.max_pool1d(FIVE, 2, 2, 1, ceil_mode=True, **k),
        [1, 3, 5],
    ),
    "mask keeps values": (lambda **k: J.max_pool1d(FIVE, 2, None, "same", True, **k)[0], [2, 4, 5]),
    "dilated max": (lambda **k: J.max_pool1d(row(5, 1, 2, 4), 2, 1, dilation=2, **k), [5, 4]),
    "exclusive": (lambda **k: J.avg_pool1d(THREE, 3, 1, 1, **k), [1.5, 2, 2.5]),
    "compat counts padding": (lambda **k: F.avg_pool1d(THREE, 3, 1, 1, **k), [1, 2, 5 / 3]),
    "each end's padding": (lambda **k: J.avg_pool1d(ONES, 2, 1, [0, 1], False, **k), [1, 1, 0.5]),
    "divisor": (
        lambda **k: J.avg_pool2d(SQUARE**0, 2, 2, 1, divisor_override=1, **k),
        [1, 1, 1, 1],
    ),
    "ceil past the input": (lambda **k: J.avg_pool1d(row(1, 2), 1, 2, ceil_mode=True, **k), [1]),
    "overhang not counted": (
        lambda **k: F.avg_pool1d(row(1, 2, 6), 2, 2, ceil_mode=True, **k),
        [1.5, 6],
    ),
    "lp ceil": (lambda **k: J.lp_pool1d(THREE, 1, 2, ceil_mode=True, **k), [3, 3]),
    "lp has no abs": (lambda **k: J.lp_pool1d(row(1, -3), 1, 2, **k), [-2]),
    "lp 2": (lambda **k: J.lp_pool1d(row(3, -4), 2, 2, **k), [5]),
    "lp inf": (lambda **k: J.lp_pool1d(row(3, -4), inf, 2, **k), [4]),
    "lp -inf": (lambda **k: J.lp_pool1d(row(3, -4), -inf, 2, **k), [3]),
    "compat lp rescales": (lambda **k: F.lp_pool1d(THREE, 1, 2, ceil_mode=True, **k), [3, 6]),
    "max of a long kernel": (lambda **k: J.max_pool1d(row(1, 2), 3, 2, **k), [2]),
    "mean of a long kernel": (lambda **k: J.avg_pool1d(row(1, 2), 3, 2, **k), [1.5]),
    "long kernel counts padding alone": (
        lambda **k: F.avg_pool1d(row(1, 2), 5, 3, 1, True, **k),
        [0.75],
    ),
}


@either_lowering
@examples(EXAMPLES)
def test_examples(compute, want, lowering):
    np.testing.assert_allclose(compute(lowering=lowering).ravel(), want, rtol=1e-6)


@either_lowering
@pytest.mark.parametrize(
    ("x", "padding", "index"),
    [([2, 2], 0, 0), ([0, 0, 0], 0, 0), ([5, nan, 2], 0, 1), ([-inf, -inf], 0, 0), ([-inf], 1, 0)],
)
def test_one_winner_takes_value_index_and_derivatives(x, padding, index, lowering):
    kernel, pads = len(x) + padding, [padding, 0]
    pool = functools.partial(J.max_pool1d, kernel_size=kernel, padding=pads, lowering=lowering)
    value, mask = pool(row(*x), return_mask=True)
    np.testing.assert_equal((value.item(), mask.item()), (x[index], index))
    assert mask.dtype == jnp.int32
    for derivative in (jax.jacrev, jax.jacfwd):
        np.testing.assert_array_equal(derivative(pool)(row(*x)).ravel(), np.eye(len(x))[index])


@either_lowering
@pytest.mark.parametrize(
    "pool",
    [
        functools.partial(J.max_pool2d, kernel_size=(1, 2)),
        functools.partial(J.max_pool2d, kernel_size=(1, 8192)),
        functools.partial(J.adaptive_max_pool2d, output_size=1),
        functools.partial(J.adaptive_max_pool2d, output_size=(1, 3)),
        functools.partial(J.adaptive_max_pool2d, output_size=(1, 3000)),
        functools.partial(J.fractional_max_pool2d, output_size=(1, 5000), random_u=0.3),
    ],
)
def test_nan_wins_in_large_arrays(pool, lowering):
    pool = functools.partial(pool, lowering=lowering)
    x = jnp.ones((1, 1, 8192)).at[0, 0, 0].set(nan)
    y = pool(x).ravel()
    assert np.isnan(y[0]) and (y[1:] == 1).all()
    assert gradient(lambda x: pool(x).ravel()[0], x).ravel().tolist() == [1] + [0] * 8191


@pytest.mark.parametrize("p", [0.5, 2, 2.5, inf])
def test_lp_gradient_at_zeros_is_zero(p):
    assert not gradient(lambda x: J.lp_pool1d(x, p, 2), row(0, 0)).any()


@pytest.mark.parametrize("lp_pool1d", [J.lp_pool1d, F.lp_pool1d])
@pytest.mark.parametrize("x", [(1, -1), (0, 0)])
def test_lp_gradient_at_p_one_is_that_of_a_sum(x, lp_pool1d):
    assert gradient(lambda x: lp_pool1d(x, 1, 2), row(*x)).ravel().tolist() == [1, 1]


def test_the_head_of_efficientnet_is_a_global_average():
    x = random(1, 1280, 7, 7)
    got = F.avg_pool2d(x, 1280, ceil_mode=True)
    reference.assert_close(got, reference.wide(x).mean((2, 3), keepdims=True))
    (plan,) = J.explain(F.avg_pool2d, x, 1280, ceil_mode=True)
    assert [plan] == J.explain(F.adaptive_avg_pool2d, x, 1)


def test_paddle_ocr_pools_a_single_row():
    x = random(1, 288, 1, 160)
    np.testing.assert_array_equal(J.max_pool2d(x, 2, 2), x.reshape(1, 288, 1, 80, 2).max(-1))


@cases(
    lambda: J.max_pool1d(row(1, 2), 4, 2),
    lambda: J.avg_pool1d(row(1, 2), 4, 2, ceil_mode=True),
    lambda: F.max_pool1d(row(1, 2), 3, 2),
    lambda: F.avg_pool1d(row(1, 2), 3, 2),
    lambda: F.lp_pool1d(row(1, 2), 2, 3, 2),
)
def test_a_kernel_that_passes_the_input_too_far_raises(case):
    with pytest.raises(ValueError, match=r"(x|input) must be, with its padding, at least"):
        case()
