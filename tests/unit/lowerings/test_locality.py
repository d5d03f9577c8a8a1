"""Under default settings, each result is a sum of its own products and of nothing else."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from jaxconv._engine.choose import FAMILIES
from jaxconv._ops.conv.op import Conv
from tests import reference
from tests.catalog import installed
from tests.reference import random
from tests.unit.lowerings.test_conformance import (
    POOL_LOWERINGS,
    assume_suited,
    channel_first,
    conv_function,
    draw_conv,
    draw_pool,
    generated,
    value_and_gradients,
)
from tests.unit.lowerings.test_fast_paths import unpack

pytestmark = pytest.mark.usefixtures("optimised")

CHOOSABLE = [each.name for each in FAMILIES[Conv] if each.cost and installed(each.name)]


def bits(x):
    return np.asarray(x + 0.0).view(np.int32)  # Adding zero makes -0 and 0 one number.


def check_locality(rng, x, weight, window, groups, lowering, last=False):
    conv = conv_function(window, groups, lowering, last)
    assume_suited(conv, x, weight)
    y = random(*jax.eval_shape(conv, x, weight).shape, seed=1)

    def exact(y, x, weight):
        return (
            reference.conv(x, weight, *window[1:], groups),
            reference.conv_transpose(y, weight, x.shape[2:], *window[1:], groups),
            reference.conv_weight_grad(x, y, *window, groups),
        )

    # Small whole numbers give whole numbers, so windows of zeros give zeros.
    wholes = [rng.integers(0, 3, a.shape).astype(np.float32) for a in (y, x, weight)]
    np.testing.assert_equal(jax.device_get(value_and_gradients(conv, *wholes)), exact(*wholes))

    before = value_and_gradients(conv, y, x, weight)
    for i, operand in enumerate((y, x, weight)):
        changed = np.zeros(operand.shape, bool)
        changed.ravel()[rng.integers(0, operand.size, 2)] = True
        operands, marks = [y, x, weight], [np.ones(a.shape) for a in (y, x, weight)]
        operands[i], marks[i] = np.where(changed, np.float32(1e6), operand), changed
        for j, (old, new, reached) in enumerate(
            zip(before, value_and_gradients(conv, *operands), exact(*marks))
        ):
            outside = (reached == 0) | (i == j)  # No result depends on the operand that it is like.
            np.testing.assert_array_equal(bits(old)[outside], bits(new)[outside])


def test_the_chooser_can_pick_only_local_lowerings():
    assert all(each.local for family in FAMILIES.values() for each in family if each.cost)


@pytest.mark.parametrize("lowering", CHOOSABLE)
@generated(0.5)
@pytest.mark.thorough
def test_convolutions(lowering, rng):
    check_locality(rng, *draw_conv(rng, lowering))


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("lowering", [n for n in CHOOSABLE if n not in ("toeplitz", "groups")])
@pytest.mark.thorough
def test_large_convolutions(lowering, last, pieces):
    _, x, weight, window, groups = unpack((1, 4, 150, 301), (4, 4, 5, 5), 1, 2, 1)
    check_locality(np.random.default_rng(0), x, weight, window, groups, lowering, last)
    assert lowering != "matmul" or len(pieces) == 3


@pytest.mark.parametrize(("lowering", "regular"), POOL_LOWERINGS)
@generated(0.34)
@pytest.mark.thorough
def test_average_pools(lowering, regular, rng):
    function, sizes, windows = draw_pool(rng, "avg", regular, lowering)
    function = functools.partial(function, lowering=lowering)
    pool, x = channel_first(function, len(sizes), rng.random() < 0.4), random(2, 3, *sizes)
    assume_suited(pool, x)
    y = random(2, 3, *map(len, windows), seed=1)
    marks = [rng.random(a.shape) < 0.05 for a in (y, x)]
    before = value_and_gradients(pool, y, x)
    after = value_and_gradients(pool, *(np.where(m, 1e6, a) for m, a in zip(marks, (y, x))))
    reached = reference.avg_pool(marks[1], windows), reference.avg_pool_grad(x, windows, marks[0])
    for old, new, mark in zip(before, after, reached):
        np.testing.assert_array_equal(bits(old)[mark == 0], bits(new)[mark == 0])


def test_dilating_a_mask():
    x = jnp.zeros((1, 1, 256, 256)).at[0, 0, 100, 100].set(1)
    assert (J.conv2d(x, jnp.ones((1, 1, 15, 15)), padding=7) > 0).sum() == 225


def test_root_mean_square_of_silence():
    x = random(1, 1, 16000) * (np.arange(16000) < 8000)
    level = jnp.sqrt(J.conv1d(x**2, jnp.full((1, 1, 400), 1 / 400)))
    assert (level[..., :8000] > 0).all() and (level[..., 8000:] == 0).all()


def test_the_future_leaves_the_past_unchanged():
    x, weight = random(2, 512, 512), random(512, 512, 4)
    loud = np.where(np.arange(512) >= 301, np.float32(1e4), x)
    pasts = [J.conv1d(signal, weight, padding="causal")[..., :301] for signal in (x, loud)]
    np.testing.assert_array_equal(*pasts)


def test_a_causal_output_has_a_gradient_to_its_own_steps():
    x, weight = random(2, 128, 512), random(128, 128, 7)
    gradient = jax.grad(lambda x: J.conv1d(x, weight, padding="causal")[0, 0, 300])(x)
    assert np.flatnonzero(np.abs(gradient).sum((0, 1))).tolist() == list(range(294, 301))


def test_a_hole_in_a_mask_stays_empty():
    mask = jnp.ones((1, 64, 64, 64)).at[..., 21:31, 21:31].set(0)
    assert (J.conv2d(mask, jnp.ones((64, 64, 3, 3)), padding=1) == 0).sum() == 4096


def test_an_outlier_stays_in_its_windows():
    x, weight = random(2, 128, 32, 32), random(128, 128, 3, 3)
    y = [
        np.array(J.conv2d(a, weight, padding=1))
        for a in (x, jnp.asarray(x).at[0, 0, 16, 16].set(1e6))
    ]
    y[0][0, :, 15:18, 15:18] = y[1][0, :, 15:18, 15:18]
    np.testing.assert_array_equal(*y)
