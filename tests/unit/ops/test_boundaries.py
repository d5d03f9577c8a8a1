"""Padding modes, against NumPy's padding followed by the plain op, and against SciPy."""

import functools
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume
from scipy import ndimage, signal

import jaxconv as J
from jaxconv import compat, nn
from jaxconv._engine import run
from tests import reference
from tests.catalog import installed
from tests.reference import assert_close, random
from tests.unit.lowerings.test_conformance import (
    assume_suited,
    channel_first,
    draw_window,
    generated,
    value_and_gradients,
)

IN_NUMPY = {"reflect": "reflect", "symmetric": "symmetric", "replicate": "edge", "circular": "wrap"}
LAX = pytest.param("lax", marks=pytest.mark.thorough)
LOWERINGS = [None, LAX, *filter(installed, ["halide"])]


class Extension:
    """A drawn call's modes, as a map from each cell of the extended input to its source."""

    def __init__(self, rng, sizes, pads, options=("zeros", *IN_NUMPY, *IN_NUMPY)):
        self.modes = [str(mode) for mode in rng.choice(options, len(sizes))]
        self.sizes, self.tables = (
            sizes,
            [
                np.arange(n) if mode == "zeros" else np.pad(np.arange(n), pair, IN_NUMPY[mode])
                for n, pair, mode in zip(sizes, pads, self.modes)
            ],
        )
        self.zeros = [pair if mode == "zeros" else (0, 0) for pair, mode in zip(pads, self.modes)]
        self.lengths = list(map(len, self.tables))

    def __call__(self, x):
        return x[:, :, *np.ix_(*self.tables)]

    def back(self, whole):
        x = np.zeros((*whole.shape[:2], *self.sizes))
        np.add.at(x, (slice(None), slice(None), *np.ix_(*self.tables)), whole)
        return x


@pytest.mark.parametrize("lowering", LOWERINGS)
@generated()
def test_convolutions(lowering, rng):
    check_convolutions(lowering, rng)


def check_convolutions(lowering, rng):
    rank = int(rng.integers(1, 4))
    sizes, (kernel, stride, pads, dilation) = draw_window(rng, rank)
    groups, channels, filters = rng.choice([(1, 3, 9), (9, 1, 1), (2, 2, 1), (1, 1, 1)]).tolist()
    x, weight = random(2, groups * channels, *sizes), random(groups * filters, channels, *kernel)
    extend = Extension(rng, sizes, pads)
    options = {"stride": stride, "padding": pads, "dilation": dilation, "groups": groups}
    conv = functools.partial(
        getattr(J, f"conv{rank}d"), **options, padding_mode=extend.modes, lowering=lowering
    )
    conv, rest = channel_first(conv, rank, rng.random() < 0.6), (stride, extend.zeros, dilation)
    want = reference.conv(extend(x), weight, *rest, groups)
    y = random(*want.shape, seed=1)
    got = value_and_gradients(conv, y, x, weight)
    assert_close(got[0], want)
    whole = reference.conv_transpose(y, weight, extend.lengths, *rest, groups)
    assert_close(got[1], extend.back(whole))
    assert_close(got[2], reference.conv_weight_grad(extend(x), y, kernel, *rest, groups))


@pytest.mark.parametrize("lowering", LOWERINGS)
@generated(0.5)
def test_circular_transposed_convolutions(lowering, rng):
    check_circular_transposed_convolutions(lowering, rng)


def check_circular_transposed_convolutions(lowering, rng):
    rank = int(rng.integers(1, 3))
    sizes, (kernel, stride, pads, dilation) = draw_window(rng, rank)
    x, weight, bias = random(2, 3, *sizes), random(3, 8, *kernel), random(8)
    extra, modes = (
        rng.integers(0, stride).tolist(),
        ["circular", str(rng.choice(["circular", "zeros"]))],
    )
    options = {"stride": stride, "padding": pads, "output_padding": extra, "dilation": dilation}
    conv = functools.partial(
        getattr(J, f"conv{rank}d_transpose"),
        **options,
        padding_mode=modes[:rank],
        activation=jax.nn.relu,
        lowering=lowering,
    )
    reaches = (np.subtract(sizes, 1) * stride + np.subtract(kernel, 1) * dilation + 1).tolist()
    want = reference.conv_transpose(x, weight, reaches, stride, [(0, 0)] * rank, dilation)
    for dim, (reach, (before, after), n, mode) in enumerate(zip(reaches, pads, extra, modes), 2):
        size, cells = reach - before - after + n, np.arange(reach) - before
        assume(size > 0)
        cells = cells % size if mode == "circular" else cells
        want = np.moveaxis(np.tensordot(cells == np.c_[:size], want, (1, dim)), 0, dim)
    got = channel_first(conv, rank, rng.random() < 0.5)(x, weight, bias)
    assert_close(got, np.maximum(want + bias.reshape(8, *[1] * rank), 0))


@pytest.mark.parametrize("lowering", LOWERINGS)
@generated(0.5)
def test_pools(lowering, rng):
    check_pools(lowering, rng)


def check_pools(lowering, rng):
    rank, ceil_mode = int(rng.integers(1, 4)), bool(rng.random() < 0.5)
    sizes, (kernel, stride, pads, dilation) = draw_window(rng, rank)
    dilation = dilation if rng.random() < 0.3 else [1] * rank
    x, extend = np.float32(rng.integers(0, 4, (2, 9, *sizes))), Extension(rng, sizes, pads)
    options = {"kernel_size": kernel, "stride": stride, "padding": pads, "ceil_mode": ceil_mode}
    options |= {"padding_mode": extend.modes, "lowering": lowering}
    last, windows = rng.random() < 0.6, []
    for n, whole, k, s, pair, zeros, d in zip(
        sizes, extend.lengths, kernel, stride, pads, extend.zeros, dilation
    ):
        out = len(reference.regular_windows(n, k, s, pair, d, ceil_mode))
        windows.append(reference.regular_windows(whole, k, s, (zeros[0], k * d + s), d)[:out])

    pool = functools.partial(getattr(J, f"max_pool{rank}d"), **options, dilation=dilation)
    masked = channel_first(functools.partial(pool, return_mask=True), rank, last)
    assume_suited(masked, x)
    values, mask = reference.max_pool(extend(x), windows)
    mask = extend(np.arange(np.prod(sizes)).reshape(1, 1, *sizes)).ravel()[mask]
    np.testing.assert_equal(jax.device_get(masked(x)), (values, mask))
    y = random(*mask.shape)
    gradient = value_and_gradients(channel_first(pool, rank, last), y, x)[1]
    assert_close(gradient, reference.max_pool_grad(x, mask, y))

    if set(dilation) == {1}:
        pool = functools.partial(getattr(J, f"avg_pool{rank}d"), **options)
        got = value_and_gradients(channel_first(pool, rank, last), y, x)
        assert_close(got[0], reference.avg_pool(extend(x), windows))
        assert_close(got[1], extend.back(reference.avg_pool_grad(extend(x), windows, y)))


@pytest.mark.parametrize("lowering", [None, LAX])
@generated()
def test_unfold_and_fold_at_each_rank(lowering, rng):
    check_unfold_and_fold_at_each_rank(lowering, rng)


def check_unfold_and_fold_at_each_rank(lowering, rng):
    rank = int(rng.integers(1, 4))
    sizes, (kernel, stride, pads, dilation) = draw_window(rng, rank)
    x, extend, last = random(2, 3, *sizes), Extension(rng, sizes, pads), rng.random() < 0.5
    flat = np.ravel(pads, "F" if rank == 2 else "C").tolist()
    options = {"kernel_sizes": kernel, "strides": stride, "paddings": flat, "dilations": dilation}
    options |= {"padding_mode": extend.modes, "lowering": lowering}
    suffix, rest = f"{rank}d" * (rank != 2), (kernel, stride, extend.zeros, dilation)
    unfold = functools.partial(getattr(J, "unfold" + suffix), **options)
    fold = functools.partial(getattr(J, "fold" + suffix), output_sizes=sizes, **options)
    want = reference.patches(extend(x), *rest)
    got = channel_first(unfold, rank, last)(x)
    np.testing.assert_array_equal(got, want.reshape(2, 3 * want.shape[2], -1))
    columns = random(*want.shape)
    assert_close(
        channel_first(fold, rank, last)(columns.reshape(got.shape)),
        extend.back(reference.overlap_add(columns, extend.lengths, *rest)),
    )


@pytest.mark.parametrize(
    "check",
    [
        check_convolutions,
        check_circular_transposed_convolutions,
        check_pools,
        check_unfold_and_fold_at_each_rank,
    ],
)
@generated(0.4)
@pytest.mark.thorough
def test_borders_apart(check, without_halide, rng):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxconv._ops.tuning.BORDER", -1e15)  # As if the arrays were large.
        patch.setattr(run, "borders_apart", spy := mock.Mock(wraps=run.borders_apart))
        check(None, rng)
    assume(spy.called or jax.default_backend() != "cpu")


def test_wide_borders_do_not_lengthen_the_program(without_halide):
    def lines(padding):
        frames = functools.partial(J.unfold1d, kernel_sizes=1024, strides=256, paddings=padding)
        step = jax.grad(lambda x: (frames(x, padding_mode="reflect") ** 2).sum())
        signal = jax.ShapeDtypeStruct((16, 1, 160000), np.float32)
        return jax.jit(step).lower(signal).as_text().count("\n")

    assert lines(512) < 1.2 * lines(64)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.thorough
def test_nan_at_the_borders_of_a_large_max_pool(last, without_halide, optimised, monkeypatch):
    monkeypatch.setattr(run, "borders_apart", spy := mock.Mock(wraps=run.borders_apart))
    x = random(8, 64, 120, 120)
    x[0, 0, 1, 1], x[1, 2, 50, 1], x[2, 3, :3] = np.nan, np.nan, -np.inf
    pool = functools.partial(J.max_pool2d, kernel_size=3, stride=2)
    reflected = channel_first(functools.partial(pool, padding=1, padding_mode="reflect"), 2, last)
    y = np.round(9 * random(8, 64, 60, 60))
    pads = [(0, 0), (0, 0), (1, 1), (1, 1)]
    want = value_and_gradients(lambda x: pool(jnp.pad(x, pads, "reflect")), y, x)
    np.testing.assert_equal(*jax.device_get((value_and_gradients(reflected, y, x), want)))
    roles = {call.args[2] for call in spy.call_args_list}
    assert roles == {"max_pool", "max_pool_grad"} or jax.default_backend() != "cpu"


@pytest.mark.thorough
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("groups", [1, 32])
def test_layers_of_a_real_size(groups, last, optimised):
    x, weight = random(2, 32, 40, 44), random(32, 32 // groups, 5, 5)
    conv = functools.partial(
        J.conv2d, padding=2, groups=groups, padding_mode=["replicate", "circular"]
    )

    def by_hand(x, weight):
        x = jnp.pad(x, [(0, 0), (0, 0), (2, 2), (0, 0)], "edge")
        return J.conv2d(jnp.pad(x, [(0, 0)] * 3 + [(2, 2)], "wrap"), weight, groups=groups)

    got = value_and_gradients(channel_first(conv, 2, last), x, x, weight)
    for a, b in zip(got, value_and_gradients(by_hand, x, x, weight)):
        assert_close(a, b)


@pytest.mark.parametrize("lowering", LOWERINGS)
def test_nan_reaches_the_windows_of_its_copies(lowering):
    x = np.float32([[np.nan, 1, 1, 1, 1, 1]])
    for op, operand in [(J.conv1d, np.ones((1, 1, 3), np.float32)), (J.max_pool1d, 3)]:
        y = op(x, operand, stride=1, padding=1, padding_mode="circular", lowering=lowering)
        assert np.isnan(y).tolist() == [[True, True, False, False, False, True]]


def test_the_way_back_wraps_before_the_activation():
    x, weight = random(1, 2, 5), random(2, 3, 4)
    conv = functools.partial(J.conv1d_transpose, stride=2, padding=1, padding_mode="circular")
    fused = functools.partial(conv, bias=random(3), activation=jax.nn.relu)
    want = np.maximum(conv(x, weight) + random(3)[None, :, None], 0)
    assert_close(J.accelerate(fused, lowering="lax")(x, weight), want)


def test_half_precision_copies_add_up_in_float32():
    gradient = jax.grad(lambda x: J.unfold1d(x, 1, 1, [0, 1023], padding_mode="replicate").sum())
    assert gradient(jnp.ones((1, 1), jnp.bfloat16)) == 1024


def test_layers_and_compat_take_modes():
    x = random(1, 2, 6, 6)
    for ours, theirs, function in [
        (nn.MaxPool2D, compat.nn.MaxPool2d, J.max_pool2d),
        (nn.AvgPool2D, compat.nn.AvgPool2d, J.avg_pool2d),
    ]:
        want = function(J.pad(x, [1] * 4, "circular"), 3, 1)
        for kind in (ours, theirs):
            assert_close(kind(3, 1, 1, padding_mode="circular")(x), want)
        assert theirs(3, 1, "valid", padding_mode="reflect")(x).shape == (1, 2, 4, 4)
        with pytest.raises(TypeError, match="padding must not be 'valid'"):
            ours(3, 1, "valid", padding_mode=["zeros", "reflect"])


BOUNDARIES = {"zeros": "fill", "circular": "wrap", "symmetric": "symm"}
FILTER_MODES = {
    "symmetric": "reflect",
    "reflect": "mirror",
    "replicate": "nearest",
    "circular": "wrap",
}


@pytest.mark.parametrize("mode", BOUNDARIES)
@pytest.mark.parametrize("padding", ["full", "same"])
def test_scipys_convolve2d(padding, mode):
    image, kernel = random(7, 9), random(3, 4)
    rule = "same_lower" if padding == "same" else padding
    got = J.conv2d(image[None], np.flip(kernel)[None, None], padding=rule, padding_mode=mode)
    assert_close(got[0], signal.convolve2d(image, kernel, padding, BOUNDARIES[mode]))


@pytest.mark.parametrize("mode", FILTER_MODES)
def test_scipys_filters(mode):
    image, sigma = random(5, 20), 1.5  # The kernel is wider than the first axis.
    radius = int(4 * sigma + 0.5)
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1, dtype=np.float32) / sigma) ** 2)
    got = image[None]
    for shape in [(1, 1, -1, 1), (1, 1, 1, -1)]:
        got = J.conv2d(got, (bell / bell.sum()).reshape(shape), padding="same", padding_mode=mode)
    assert_close(got[0], ndimage.gaussian_filter(image, sigma, mode=FILTER_MODES[mode]))
    got = J.max_pool2d(image[None], (3, 4), 1, "same_lower", padding_mode=[mode, "circular"])
    want = ndimage.maximum_filter(image, (3, 4), mode=[FILTER_MODES[mode], "wrap"])
    np.testing.assert_array_equal(got[0], want)
