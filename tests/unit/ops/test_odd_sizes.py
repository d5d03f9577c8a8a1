"""Padding, strides, dilations and kernels far larger than the input still give the right values."""

import functools
import itertools

import jax
import numpy as np
import pytest

import jaxconv as J
from jaxconv._functional.pool_windows import _always_meets_input
from jaxconv._geometry import Axis
from tests import reference
from tests.reference import assert_close, random
from tests.unit.lowerings.test_conformance import channel_first, check_conv, generated
from tests.unit.ops.test_boundaries import IN_NUMPY


def draw_axis(rng, longest_kernel):
    """A size, kernel, stride, padding and dilation with a few windows, mostly in the padding."""
    while True:
        size, kernel = rng.integers(1, [8, longest_kernel + 1]).tolist()
        stride, dilation = (int(rng.choice([1, 2, 39, 40, 81])) for _ in "sd")
        pads = (rng.choice([0, 40, 80, dilation * (kernel - 1)], 2) - rng.integers(0, 3, 2)).clip(0)
        if 1 <= Axis(size, kernel, stride, dilation, *pads).out <= 90:
            return size, kernel, stride, pads.tolist(), dilation


def draw_window(rng, rank):
    return map(list, zip(*(draw_axis(rng, 4) for _ in range(rank))))


@generated(0.5)
def test_convolutions(rng):
    sizes, *window = draw_window(rng, int(rng.integers(1, 3)))
    x, weight = random(2, 4, *sizes), random(2, 2, *window[0])
    check_conv(x, weight, window, 2, None, rng.random() < 0.4)


@generated(0.5)
def test_transposed_convolutions_and_fold(rng):
    sizes, kernel, stride, pads, dilation = draw_window(rng, 2)
    rest, last = (stride, pads, dilation), rng.random() < 0.4
    x, weight = random(2, 3, *sizes), random(2, 3, *kernel)
    columns = reference.patches(x, kernel, *rest)
    y, flat = random(2, 2, *columns.shape[3:]), columns.reshape(2, 3 * columns.shape[2], -1)
    options = {"stride": stride, "padding": pads, "dilation": dilation, "output_size": sizes}
    transposed = channel_first(functools.partial(J.conv2d_transpose, **options), 2, last)
    got, pull_back = jax.vjp(transposed, y, weight)
    assert_close(got, reference.conv_transpose(y, weight, sizes, *rest))
    assert_close(pull_back(x)[1], reference.conv_weight_grad(x, y, kernel, *rest))
    np.testing.assert_array_equal(channel_first(J.unfold, 2, last)(x, kernel, *rest), flat)
    folded = channel_first(J.fold, 2, last)(np.float32(flat), sizes, kernel, *rest)
    assert_close(folded, reference.overlap_add(columns, sizes, kernel, *rest))


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize(
    ("sizes", "stride", "pads"), [((3, 5), 1, [(7, 9), (2, 0)]), ((1, 4), 41, [(90, 3), (45, 80)])]
)
def test_padding_modes_wider_than_the_input(mode, sizes, stride, pads):
    x, weight = random(2, 2, *sizes), random(3, 2, 2, 3)
    padded = np.pad(x, [(0, 0), (0, 0), *pads], IN_NUMPY[mode])
    want = reference.conv(padded, weight, [stride] * 2, [(0, 0)] * 2, [1, 1])
    conv = functools.partial(J.conv2d, stride=stride, padding=pads, padding_mode=mode)
    for last in (False, True):
        assert_close(channel_first(conv, 2, last)(x, weight), want)


def draw_pool_axis(rng, dilated):
    while True:
        size, kernel, stride, pads, dilation = draw_axis(rng, int(rng.choice([3, 100])))
        windows = reference.regular_windows(size, kernel, stride, pads, dilation)
        if all(windows) and (dilated or dilation == 1):
            return size, kernel, stride, pads, dilation, windows


@generated(0.5)
def test_max_pools(rng):
    sizes, kernel, stride, pads, dilation, windows = zip(*(draw_pool_axis(rng, True) for _ in "hw"))
    x = rng.choice(np.float32([-np.inf, 0, 1, 2]), (1, 2, *sizes))
    pool = functools.partial(J.max_pool2d, return_mask=True, dilation=dilation)
    pool = channel_first(pool, 2, rng.random() < 0.4)
    values, pull_back, mask = jax.vjp(lambda x: pool(x, kernel, stride, pads), x, has_aux=True)
    np.testing.assert_equal(jax.device_get((values, mask)), reference.max_pool(x, windows))
    y = random(*mask.shape) + 1
    assert_close(pull_back(y)[0], reference.max_pool_grad(x, np.asarray(mask), y))


@generated(0.5)
def test_average_pools(rng):
    sizes, kernel, stride, pads, _, windows = zip(*(draw_pool_axis(rng, False) for _ in "hw"))
    x, pool = random(1, 2, *sizes) + 1, channel_first(J.avg_pool2d, 2, rng.random() < 0.4)
    y, pull_back = jax.vjp(lambda x: pool(x, kernel, stride, pads), x)
    assert_close(y, reference.avg_pool(x, windows))
    assert_close(pull_back(y)[0], reference.avg_pool_grad(x, windows, np.asarray(y)))


def test_windows_of_only_padding_are_found_without_listing_them():
    for n, k, s, d, before, after in itertools.product(
        (1, 2, 5), (1, 2, 4), (1, 2, 3, 6), (1, 3, 4, 7), range(0, 22), (0, 5, 20)
    ):
        axis = Axis(n, k, s, d, before, after)
        if axis.out > 0:
            windows = reference.regular_windows(n, k, s, (before, after), d)
            assert _always_meets_input(axis) == all(windows), axis


def test_ordinary_geometry_is_left_alone():
    x, weight = random(1, 2, 33, 33), random(2, 2, 3, 3)
    for call in (
        lambda x: J.conv2d(x, weight, padding=36, dilation=36),
        lambda x: J.conv2d(x, weight, padding=1, padding_mode="reflect"),
        lambda x: J.conv2d_transpose(x, weight, stride=64),
        lambda x: J.max_pool2d(x[..., :1, :1], 13, 1, 6),
    ):
        program = str(jax.make_jaxpr(call)(x))
        assert " gather[" not in program and " scatter" not in program and "Regions" not in program
