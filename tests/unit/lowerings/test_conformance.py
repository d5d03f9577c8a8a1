"""Every lowering, forced in every role, against NumPy on generated geometries."""

import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import jaxconv as J
from jaxconv._engine.choose import FAMILIES
from jaxconv._ops import tuning
from jaxconv._ops.conv.op import Conv
from jaxconv._ops.patches.op import Patches
from jaxconv._ops.pool.op import Pool
from tests import reference
from tests.catalog import installed
from tests.reference import assert_close, random

EXAMPLES = int(os.environ.get("JAXCONV_EXAMPLES", 5))  # Raise it for a longer search.


def each_lowering(kind):
    return pytest.mark.parametrize(
        "lowering", [*filter(installed, (each.name for each in FAMILIES[kind]))]
    )


# Hypothesis favours small values, so it draws a seed, and that draws the geometry evenly.
def generated(share=1):
    seeds = st.integers(0, 2**32).map(np.random.default_rng)
    return lambda test: settings(max_examples=round(share * EXAMPLES))(given(rng=seeds)(test))


def draw_window(rng, rank, plain=False):
    """Sizes, and the kernel, stride, padding and dilation as the reference takes them."""
    kernel = rng.integers(1, [0, 13, 6, 4][rank], rank)
    stride, dilation = (
        1 + rng.integers(0, 4, rank) * (rng.random() < 0.6 * (not plain)) for _ in "sd"
    )
    stride = kernel if rng.random() < 0.15 and not plain else stride
    pads = rng.integers(0, kernel + 1, (2, rank)).T * (rng.random() < 0.8)
    sizes = np.maximum(dilation * (kernel - 1) + 1 - pads.sum(1), 1) + rng.integers(
        0, [0, 40, 14, 7][rank], rank
    )
    return sizes.tolist(), [part.tolist() for part in (kernel, stride, pads, dilation)]


def channel_first(function, rank, last):
    """Call `function` in either layout, on channel-first arrays."""
    spatial = ["L", "HW", "DHW"][rank - 1]

    def call(x, *rest):
        if not last:
            return function(x, *rest)
        y = function(jnp.moveaxis(x, 1, -1), *rest, data_format=f"N{spatial}C")
        return jax.tree.map(lambda y: jnp.moveaxis(y, -1, 1), y)

    return call


def assume_suited(function, *operands):
    try:
        jax.eval_shape(function, *operands)
    except ValueError as error:
        assume("lowering must" not in str(error) and "leave some input" not in str(error))
        raise


@functools.partial(jax.jit, static_argnums=0)
def value_and_gradients(function, cotangent, *operands):
    y, pull_back = jax.vjp(function, *operands)
    return y, *pull_back(cotangent)


def conv_function(window, groups, lowering, last):
    rank, options = len(window[0]), dict(zip(["stride", "padding", "dilation"], window[1:]))
    conv = getattr(J, f"conv{rank}d")
    return channel_first(
        functools.partial(conv, **options, groups=groups, lowering=lowering), rank, last
    )


def check_conv(x, weight, window, groups, lowering, last=False, tolerance=1e-5):
    conv, rest = conv_function(window, groups, lowering, last), window[1:]
    assume_suited(conv, x, weight)
    y = reference.conv(x, weight, *rest, groups)
    cotangent = random(*y.shape, seed=1, dtype=x.dtype)
    got = value_and_gradients(conv, cotangent, x, weight)
    assert_close(got[0], y, tolerance)
    assert_close(
        got[1], reference.conv_transpose(cotangent, weight, x.shape[2:], *rest, groups), tolerance
    )
    assert_close(got[2], reference.conv_weight_grad(x, cotangent, *window, groups), tolerance)


def draw_conv(rng, lowering):
    sizes, window = draw_window(rng, int(rng.integers(1, 4)), plain=lowering == "fft")
    if lowering == "toeplitz":  # A kernel that is about as large as the map.
        kernel, stride = window[:2]
        sizes, pads = rng.integers(1, np.add(kernel, 2)).tolist(), [[k // 2, k - 1] for k in kernel]
        window = [kernel, stride, pads, [1] * len(sizes)]
    batch, groups, channels, filters = rng.integers(1, [6, 4, 4, 4]).tolist()
    x, weight = (
        random(batch, groups * channels, *sizes),
        random(groups * filters, channels, *window[0]),
    )
    return x, weight, window, groups, lowering, rng.random() < 0.4


@each_lowering(Conv)
@generated(0.6)
def test_convolutions(lowering, rng):
    check_conv(*draw_conv(rng, lowering))


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("lowering", ["lax", "nhwc"])
def test_padding_that_the_transpose_must_crop(lowering, last):
    window = [(3, 1), (1, 1), [(3, 1), (1, 3)], (1, 1)]
    check_conv(random(2, 3, 7, 2), random(3, 3, 3, 1), window, 1, lowering, last)


@pytest.mark.parametrize("lowering", ["matmul", "winograd", "fft"])
@generated()
@pytest.mark.thorough
def test_convolutions_in_pieces(lowering, pieces, rng):
    x, weight, *rest = draw_conv(rng, lowering)
    pieces.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "CPU_BUDGET", int(x.nbytes * 2 ** rng.uniform(-6, 1)) + 1)
        patch.setattr(tuning, "ACCELERATOR_BUDGET", tuning.CPU_BUDGET)
        patch.setattr(tuning, "LEAST_TILES", 1)
        check_conv(x, weight, *rest)
    assume(pieces)  # Only examples that were cut count.


@each_lowering(Patches)
@generated()
def test_unfold_and_fold(lowering, rng):
    check_patches(rng, lowering)


def check_patches(rng, lowering=None):
    sizes, window = draw_window(rng, 2)
    x = random(2, 3, *sizes)
    options = dict(
        zip(["kernel_sizes", "strides", "paddings", "dilations"], window), lowering=lowering
    )
    unfold = channel_first(functools.partial(J.unfold, **options), 2, rng.random() < 0.4)
    if lowering == "halide":  # The others must take every geometry.
        assume_suited(unfold, x)
    want = reference.patches(x, *window)
    columns = random(*want.shape)
    got = value_and_gradients(unfold, columns.reshape(2, 3 * want.shape[2], -1), x)
    np.testing.assert_array_equal(got[0].reshape(want.shape), want)
    assert_close(got[1], reference.overlap_add(columns, sizes, *window))


def draw_pool(rng, reduction, regular, lowering):
    """A pool, its input's sizes, and the cells of its windows."""
    rank = int(rng.integers(1, 4))
    sizes, (kernel, stride, pads, dilation) = draw_window(rng, rank)
    if (
        lowering in ("slices", "gather") and rng.random() < 0.3
    ):  # Long enough to be built from runs.
        i = rng.integers(rank)
        kernel[i] += int(rng.integers(20, 90))
        sizes[i] += kernel[i] * dilation[i]
    if lowering == "reshape":
        stride, dilation, pads = kernel, [1] * rank, (np.array(pads) // 2).tolist()
        sizes = np.add(sizes, kernel).tolist()
    if regular:
        name, ceil_mode = f"{reduction}_pool{rank}d", bool(rng.random() < 0.5)
        dilation = dilation if reduction == "max" else [1] * rank
        options = {"kernel_size": kernel, "stride": stride, "padding": pads, "ceil_mode": ceil_mode}
        options |= {"dilation": dilation} if reduction == "max" else {}
        windows = [
            reference.regular_windows(*axis, ceil_mode)
            for axis in zip(sizes, kernel, stride, pads, dilation)
        ]
    elif rank == 1 or rng.random() < 0.3:
        outs = rng.integers(1, np.add(sizes, 3)).tolist()
        name, options = f"adaptive_{reduction}_pool{rank}d", {"output_size": outs}
        windows = list(map(reference.adaptive_windows, sizes, outs))
    else:
        sizes, u = np.add(sizes, kernel).tolist(), rng.random()
        outs = rng.integers(1, np.subtract(sizes, kernel) + 1).tolist()
        kernel = kernel if rng.random() < 0.6 else None
        name = f"fractional_{reduction}_pool{rank}d"
        options = {
            "output_size": outs,
            "kernel_size": kernel,
            "random_u": jnp.float32(u) if rng.random() < 0.5 else u,
        }
        windows = [
            reference.fractional_windows(*axis, u)
            for axis in zip(sizes, outs, kernel or [None] * rank)
        ]
    return functools.partial(getattr(J, name), **options), sizes, windows


POOL_LOWERINGS = [
    ("lax", True),
    ("lax", False),
    ("slices", True),
    ("reshape", True),
    ("stack", True),
    ("stack", False),
    ("gather", False),
    *[("halide", True), ("halide", False)] * installed("halide"),
]


def test_every_pool_lowering_is_listed():
    assert {name for name, _ in POOL_LOWERINGS} | {"halide"} == {
        each.name for each in FAMILIES[Pool]
    }


@pytest.mark.parametrize(("lowering", "regular"), POOL_LOWERINGS)
@generated(0.6)
def test_max_pools(lowering, regular, rng):
    check_max_pool(rng, *draw_pool(rng, "max", regular, lowering), lowering)


def check_max_pool(rng, function, sizes, windows, lowering=None, ties=True):
    function = functools.partial(function, lowering=lowering, return_mask=True)
    pool = channel_first(function, len(sizes), rng.random() < 0.4)
    # Ties, infinities and NaN, so that the winner matters.
    odds = rng.dirichlet([0.2, 0.2, 2, 1, 1, 1])
    x = rng.choice(np.float32([np.nan, np.inf, -np.inf, -1, 0, 2]), (2, 3, *sizes), p=odds)
    x = x if ties else np.float32(rng.permutation(x.size).reshape(x.shape))
    assume_suited(pool, x)
    values, mask = reference.max_pool(x, windows)
    cotangent, tangent = random(*mask.shape), random(*x.shape)

    @jax.jit
    def everything(x):
        _, pull_back = jax.vjp(lambda x: pool(x)[0], x)
        return *pool(x), pull_back(cotangent)[0], jax.jvp(pool, (x,), (tangent,))[1][0]

    got = everything(x)
    np.testing.assert_array_equal(got[0], values)
    np.testing.assert_array_equal(got[1], mask)
    assert_close(got[2], reference.max_pool_grad(x, mask, cotangent))
    picked = np.take_along_axis(tangent.reshape(2, 3, -1), mask.reshape(2, 3, -1), 2)
    np.testing.assert_array_equal(got[3], picked.reshape(mask.shape))


@pytest.mark.parametrize(("lowering", "regular"), POOL_LOWERINGS)
@generated(0.6)
def test_average_pools(lowering, regular, rng):
    check_average_pool(rng, *draw_pool(rng, "avg", regular, lowering), lowering)


def check_average_pool(rng, function, sizes, windows, lowering=None):
    pool = channel_first(
        functools.partial(function, lowering=lowering), len(sizes), rng.random() < 0.4
    )
    x = random(2, 3, *sizes)
    assume_suited(pool, x)
    want = reference.avg_pool(x, windows)
    cotangent = random(*want.shape, seed=1)
    got = value_and_gradients(pool, cotangent, x)
    assert_close(got[0], want)
    assert_close(got[1], reference.avg_pool_grad(x, windows, cotangent))
