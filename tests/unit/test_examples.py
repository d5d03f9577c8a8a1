"""Small cases whose right values can be worked out by eye, for the rules that are easy to miss."""

import functools
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy import inf, nan

import jaxconv as J
from jaxconv._functional.fractional_windows import known_bounds, traced_bounds, traced_regions
from jaxconv._functional.reduce import regions
from jaxconv.compat.nn import functional as F
from tests import reference
from tests.reference import random


def row(*values):
    return jnp.array([[values]], jnp.float32)


def gradient(function, x):
    return jax.grad(lambda x: function(x).sum())(x)


ONES, THREE, FIVE = row(1, 1, 1), row(1, 2, 3), row(1, 2, 3, 4, 5)
SQUARE = jnp.arange(1.0, 5).reshape(1, 1, 2, 2)

CONVOLUTIONS = {
    "same keeps dilation": (
        lambda: J.conv1d(FIVE, ONES, padding="Same", dilation=2),
        [4, 6, 9, 6, 8],
    ),
    "same_upper": (lambda: J.conv1d(THREE, row(1, 1), padding="same_upper"), [3, 5, 3]),
    "same_lower": (lambda: J.conv1d(THREE, row(1, 1), padding="SAME_LOWER"), [1, 3, 5]),
    "same strided": (lambda: J.conv1d(FIVE, ONES, stride=2, padding="same"), [3, 9, 9]),
    "causal": (lambda: J.conv1d(FIVE, row(1, 1), padding="causal", dilation=2), [1, 2, 4, 6, 8]),
    "reflect": (
        lambda: J.conv1d(THREE, row(1), padding=[2, 1], padding_mode="reflect"),
        [3, 2, 1, 2, 3, 2],
    ),
    "replicate": (
        lambda: J.conv1d(THREE, row(1), padding=1, padding_mode="replicate"),
        [1, 1, 2, 3, 3],
    ),
    "circular": (
        lambda: J.conv1d(THREE, row(1), padding=1, padding_mode="circular"),
        [3, 1, 2, 3, 1],
    ),
    "compat valid reflect": (
        lambda: F.conv1d(THREE, ONES, padding="valid", padding_mode="reflect"),
        [6],
    ),
    "activation after bias": (
        lambda: J.conv1d(THREE, row(1), np.array([-2]), activation=jax.nn.relu),
        [0, 0, 1],
    ),
    "transposed": (lambda: J.conv1d_transpose(row(1, 2), row(1, 10), stride=2), [1, 10, 2, 20]),
    "size restores crop": (
        lambda: J.conv1d_transpose(THREE, THREE, None, 2, 1, output_size=6),
        [2, 5, 4, 9, 6, 9],
    ),
    "output_padding below dilation": (
        lambda: J.conv1d_transpose(row(1, 2), row(1, 10), None, 1, 0, 1, dilation=2),
        [1, 2, 10, 20, 0],
    ),
    "transposed same": (lambda: J.conv1d_transpose(THREE, THREE, None, 2, "same"), [2, 5, 4, 9, 6]),
    "transposed same_upper": (
        lambda: J.conv1d_transpose(THREE, THREE, None, 2, "same_upper"),
        [1, 2, 5, 4, 9, 6],
    ),
    "transposed same_lower": (
        lambda: J.conv1d_transpose(THREE, THREE, None, 2, "same_lower"),
        [2, 5, 4, 9, 6, 9],
    ),
    "short kernel same_upper": (
        lambda: J.conv1d_transpose(row(1, 2), row(1), None, 2, "same_upper"),
        [1, 0, 2, 0],
    ),
    "conv pads top, bottom, left, right": (
        lambda: J.conv2d(SQUARE, row(1)[None], padding=[0, 1, 0, 0]),
        [1, 2, 3, 4, 0, 0],
    ),
    "unfold pads top, left, bottom, right": (
        lambda: J.unfold(SQUARE, 1, 1, [0, 1, 0, 0]),
        [0, 1, 2, 0, 3, 4],
    ),
    "fold pads as unfold": (
        lambda: J.fold(row(9, 1, 2, 9, 3, 4), 2, 1, 1, [0, 1, 0, 0]),
        [1, 2, 3, 4],
    ),
    "unfold copies inf": (lambda: J.unfold(row(inf, 2), (1, 2)), [inf, 2]),
}

POOLS = {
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
    "adaptive": (lambda **k: J.adaptive_avg_pool1d(row(1, 2, 6), 2, **k), [1.5, 4]),
    "adaptive grows": (lambda **k: J.adaptive_avg_pool1d(row(1, 3), 3, **k), [1, 2, 3]),
    "lp ceil": (lambda **k: J.lp_pool1d(THREE, 1, 2, ceil_mode=True, **k), [3, 3]),
    "lp has no abs": (lambda **k: J.lp_pool1d(row(1, -3), 1, 2, **k), [-2]),
    "lp 2": (lambda **k: J.lp_pool1d(row(3, -4), 2, 2, **k), [5]),
    "lp inf": (lambda **k: J.lp_pool1d(row(3, -4), inf, 2, **k), [4]),
    "lp -inf": (lambda **k: J.lp_pool1d(row(3, -4), -inf, 2, **k), [3]),
    "fractional edges": (
        lambda **k: J.fractional_max_pool2d(jnp.arange(1, 10)[None, None], (1, 4), None, 0.8, **k),
        [3, 5, 7, 9],
    ),
    "fractional one window": (lambda **k: J.fractional_max_pool2d(FIVE, 1, (1, 2), 0.8, **k), [2]),
}

either_lowering = pytest.mark.parametrize("lowering", [None, "lax"])


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions(name):
    compute, want = CONVOLUTIONS[name]
    np.testing.assert_array_equal(compute().ravel(), want)


@either_lowering
@pytest.mark.parametrize("name", POOLS)
def test_pools(name, lowering):
    compute, want = POOLS[name]
    np.testing.assert_allclose(compute(lowering=lowering).ravel(), want, rtol=1e-6)


def test_transposed_same_follows_the_input_length():
    y = J.conv2d_transpose(random(1, 1, 11, 12), random(1, 1, 3, 3), stride=2, padding="same")
    assert y.shape == (1, 1, 21, 24)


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


def test_fractional_windows_ignore_the_input_dtype():
    x, key = jnp.zeros((1, 2, 1, 400)), jax.random.key(0)
    for pool in (
        lambda x: J.fractional_max_pool2d(x, (1, 150), None, 0.3, True),
        lambda x: J.fractional_max_pool2d(x, (1, 150), (1, 2), None, True, key=key),
        lambda x: F.fractional_max_pool2d(x, (1, 2), (1, 150), None, True, key=key),
    ):
        np.testing.assert_array_equal(pool(x.astype(jnp.bfloat16))[1], pool(x)[1])


@pytest.mark.parametrize("kernel", [None, 1, 3])
@pytest.mark.parametrize(("n", "out"), [(9, 4), (9, 7), (9, 1), (400, 150), (70001, 50000)])
def test_traced_windows_are_exact(n, out, kernel):
    us = np.float32([0, 1 / 64, 13 / 32, 63 / 64])
    static = traced_regions(n, out, kernel)
    for u, bounds in zip(us, np.asarray(jax.jit(lambda u: traced_bounds(n, out, kernel, u))(us))):
        if n < 1000 or u == us[-1]:
            windows = reference.fractional_windows(n, out, kernel, Fraction(float(u)))
            assert bounds.tolist() == [[cells[0], cells[-1] + 1] for cells in windows]
        actual = regions(n, bounds)
        assert actual.kernel <= static.kernel and actual.overlap <= static.overlap


@pytest.mark.parametrize("kernel", [None, 2])
def test_windows_stay_in_range_at_the_ends_of_u(kernel):
    known = [known_bounds(9, 9 if kernel is None else 8, kernel, u) for u in (1e-300, 1 - 2**-53)]
    traced = traced_bounds(2**30, 1000, kernel, jnp.array([0, 1 - 2**-24, 1, 7, -1, nan]))
    for bounds, n in ((np.array(known), 9), (np.asarray(traced), 2**30)):
        starts, stops = bounds[..., 0], bounds[..., 1]
        assert ((starts >= 0) & (starts < stops) & (stops <= n)).all()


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
