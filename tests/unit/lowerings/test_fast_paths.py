"""The chooser's own picks, at sizes that reach each fast lowering."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from jaxconv import __main__ as self_check
from jaxconv._ops import pages
from jaxconv._ops.fusion import unfused
from jaxconv._ops.target import Target, targeting
from tests import reference
from tests.catalog import installed
from tests.reference import random
from tests.unit.lowerings.test_conformance import (
    channel_first,
    check_conv,
    conv_function,
    value_and_gradients,
)

pytestmark = pytest.mark.usefixtures("optimised")

# The input, the weight, and the stride, padding and dilation.
LAYERS = [
    ((2, 48, 28, 28), (48, 1, 3, 3), 2, 1, 1),
    ((2, 32, 30, 30), (32, 1, 7, 7), 1, 3, 1),
    ((2, 32, 20, 20), (32, 4, 3, 3), 1, 1, 1),
    ((3, 64, 28, 28), (32, 64, 1, 1), 1, 0, 1),
    ((2, 3, 64, 64), (32, 3, 16, 16), 16, 0, 1),
    ((5, 3, 160, 160), (8, 3, 7, 7), 2, 3, 1),
    ((1, 32, 4000), (32, 32, 5), 1, 4, 2),
    ((4, 128, 20, 20), (128, 128, 3, 3), 1, 1, 1),
    ((1, 32, 12, 16, 16), (32, 32, 3, 3, 3), 1, 1, 1),
    ((2, 1, 6000), (1, 1, 513), 1, 256, 1),
    ((1, 8, 40, 40), (8, 1, 21, 21), 1, 10, 1),
    ((64, 16, 5, 4), (16, 16, 7, 7), 1, 3, 1),
    ((2, 48, 36, 36), (3, 48, 5, 5), 1, 0, 1),
    ((2, 128, 300), (128, 64, 15), 1, 7, 1),
    ((2, 32, 24, 20), (32, 32, 3, 3), 2, 1, 1),
    ((2, 64, 12, 12, 12), (64, 1, 1, 1, 1), 2, 0, 1),
    ((2, 96, 14, 14), (96, 24, 3, 3), 1, 1, 1),
]


def unpack(shape, weight_shape, stride, padding, dilation):
    rank, groups = len(shape) - 2, shape[1] // weight_shape[1]
    window = [weight_shape[2:], [stride] * rank, [(padding, padding)] * rank, [dilation] * rank]
    conv = functools.partial(
        getattr(J, f"conv{rank}d"), stride=stride, padding=padding, dilation=dilation, groups=groups
    )
    return conv, random(*shape), random(*weight_shape), window, groups


@pytest.mark.parametrize(
    "extra", [True, *[pytest.param(False, marks=pytest.mark.thorough)] * installed("halide")]
)
@pytest.mark.parametrize(
    "layer",
    [pytest.param(x, marks=[pytest.mark.thorough] * (i % 3 != 2)) for i, x in enumerate(LAYERS)],
    ids=str,
)
def test_choice_and_accuracy(layer, extra, request):
    if not extra:
        request.getfixturevalue("without_halide")
    conv, x, weight, window, groups = unpack(*layer)
    (plan,) = J.explain(conv, x, weight, platform="cpu")
    assert not {"lax", "winograd", "fft"} & set(plan[2:])
    for last in (False, True):
        check_conv(x, weight, window, groups, None, last)


@pytest.mark.parametrize(
    ("layer", "lowering"),
    [*((layer, None) for layer in LAYERS), (LAYERS[7], "winograd"), (LAYERS[9], "fft")],
    ids=str,
)
@pytest.mark.thorough
def test_nan_and_inf_stay_in_their_windows(layer, lowering):
    conv, x, weight, window, groups = unpack(*layer)
    conv = functools.partial(conv, lowering=lowering)
    cotangent = random(*jax.eval_shape(conv, x, weight).shape)
    for array in (x, cotangent):
        array.ravel()[[0, array.size // 3, -1]] = np.nan, np.inf, -np.inf
    y, dx = jax.jit(lambda x: (conv(x, weight), *jax.vjp(conv, x, weight)[1](cotangent)[:1]))(x)
    with np.errstate(invalid="ignore"):
        want = reference.conv(x, weight, *window[1:], groups)
        want_dx = reference.conv_transpose(cotangent, weight, x.shape[2:], *window[1:], groups)
    np.testing.assert_allclose(y, want, atol=1e-3)
    np.testing.assert_allclose(dx, want_dx, atol=1e-3)


@pytest.mark.parametrize("padding", [0, 1])
def test_nan_reaches_only_the_weights_that_meet_it(padding):
    """With few filters, the columns are those of the output's gradient, which is padded."""
    conv, x, weight, window, groups = unpack((2, 32, 12, 12), (2, 32, 3, 3), 1, padding, 1)
    cotangent = random(*jax.eval_shape(conv, x, weight).shape)
    pull_back = jax.jit(
        lambda x: jax.vjp(lambda w: conv(x, w, lowering="matmul"), weight)[1](cotangent)
    )
    for corner in (1, np.nan, np.inf):
        x[0, 0, 0, 0] = corner
        want = reference.conv_weight_grad(x, cotangent, *window, groups)
        np.testing.assert_allclose(*pull_back(x), want, atol=1e-4)
    assert np.isfinite(want[:, 0, 2]).all()


def test_few_channels_avoid_xlas_own_convolution(without_halide):
    sobel = functools.partial(J.conv2d, padding=1, data_format="NHWC")
    (plan,) = J.explain(sobel, random(8, 128, 128, 1), random(2, 1, 3, 3), platform="cpu")
    assert "nhwc" not in plan[2:]


@pytest.mark.parametrize("lowering", ["winograd", "fft"])
def test_values_near_overflow_stay_finite(lowering):
    x, weight = random(1, 2, 64) * np.float32(3e38), random(2, 2, 5) / 16
    want = reference.conv(x, weight, [1], [(0, 0)], [1])
    reference.assert_close(J.conv1d(x, weight, lowering=lowering), want)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.thorough
def test_winograd_in_blocks_of_filters(stride, monkeypatch):
    monkeypatch.setattr("jaxconv._ops.tuning.CPU_BUDGET", 4096)
    window = [(4, 4), (stride, stride), [(1, 1)] * 2, (1, 1)]
    for last in (False, True):
        check_conv(random(2, 12, 13, 11), random(24, 12, 4, 4), window, 1, "winograd", last)


def test_winograd_stays_accurate_with_many_channels():
    window = [(3, 3), (1, 1), [(1, 1)] * 2, (1, 1)]
    check_conv(random(1, 2048, 12, 12), random(8, 2048, 3, 3), window, 1, "winograd")


def test_weight_gradient_stays_accurate_over_many_cells():
    x, weight = random(8, 2, 512, 512) + 1, jnp.zeros((2, 1, 3, 3))
    got = jax.grad(lambda w: (J.conv2d(x, w, padding=1, groups=2) * x).sum())(weight)
    want = reference.conv_weight_grad(x, x, (3, 3), (1, 1), [(1, 1)] * 2, (1, 1), 2)
    reference.assert_close(got, want)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("outs", [1, 2, 3])
def test_averages_stay_accurate_over_many_cells(outs, last):
    pool = channel_first(functools.partial(J.adaptive_avg_pool2d, output_size=outs), 2, last)
    np.testing.assert_allclose(pool(jnp.full((1, 8, 1024, 1000), 0.1)), 0.1, rtol=2e-5)


def test_max_pool_of_a_large_batch():
    x, windows = random(4, 96, 100, 100), [reference.regular_windows(100, 3, 2, (1, 1))] * 2
    got = J.max_pool2d(x, 3, 2, 1, return_mask=True)
    np.testing.assert_equal(jax.device_get(got), reference.max_pool(x, windows))


def test_matmul_weight_gradient_in_blocks_of_channels(monkeypatch):
    monkeypatch.setattr("jaxconv._ops.tuning.CPU_BUDGET", 8192)
    window = [(3, 3), (1, 1), [(1, 1)] * 2, (1, 1)]
    for last in (False, True):
        check_conv(random(2, 12, 5, 6), random(7, 12, 3, 3), window, 1, "matmul", last)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    "window",
    [
        [(130,), (32,), [(7, 3)], (1,)],
        [(5,), (12,), [(0, 0)], (1,)],
        [(83,), (3,), [(9, 1)], (2,)],
        [(20, 9), (10, 2), [(3, 0), (1, 2)], (1, 1)],
    ],
)
@pytest.mark.thorough
def test_long_kernels_and_strides_overlap_add(window, last):
    sizes = [301] if len(window[0]) == 1 else [53, 20]
    check_conv(random(2, 2, *sizes), random(6, 2, *window[0]), window, 1, "matmul", last)


@pytest.mark.parametrize(
    ("sizes", "window", "channels"),
    [
        ([700], [(131,), (1,), [(65, 3)], (1,)], 1),  # Primes leave a shorter last run.
        ([403], [(67,), (3,), [(0, 9)], (2,)], 2),
        ([90], [(5,), (1,), [(2, 2)], (19,)], 1),  # Taps lie further apart than a run is long.
        ([37, 41], [(11, 13), (1, 2), [(5, 0), (6, 6)], (2, 1)], 1),
        ([3, 80], [(2, 71), (1, 1), [(1, 0), (0, 30)], (1, 1)], 1),
        ([7, 19, 18], [(5, 4, 5), (1, 1, 1), [(2, 2)] * 3, (1, 1, 1)], 3),
    ],
)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.thorough
def test_loops_over_blocks_of_taps(sizes, window, channels, last, monkeypatch):
    monkeypatch.setattr("jaxconv._ops.tuning.MOVED", np.inf)  # The layout stays.
    x, weight = random(2, 2 * channels, *sizes), random(4, channels, *window[0])
    check_conv(x, weight, window, 2, "loop", last)


@pytest.mark.parametrize("last", [False, True])
def test_an_infinity_reaches_only_the_taps_that_read_it(last):
    x, y = random(1, 8, 37, 37), 1 + random(1, 8, 35, 35) ** 2
    x[0, 3, -1, 0] = np.inf
    conv = conv_function([(3, 3), (1, 1), [(0, 0)] * 2, (1, 1)], 8, "loop", last)
    got = value_and_gradients(conv, y, x, random(8, 1, 3, 3))[2]
    assert np.argwhere(~np.isfinite(got)).tolist() == [[3, 0, 2, 0]] and got[3, 0, 2, 0] == np.inf


@pytest.mark.parametrize("last", [False, True])
def test_products_with_a_matrix_past_the_cache(last):
    window = [(3, 3), (1, 1), [(1, 1)] * 2, (1, 1)]
    check_conv(random(2, 128, 9, 9), random(128, 128, 3, 3), window, 1, "matmul", last)


@pytest.mark.skipif(not pages.AVAILABLE or jax.default_backend() != "cpu", reason="Linux's CPU")
def test_only_large_training_steps_ask_for_huge_pages(without_halide, monkeypatch):
    def loss(weight, x):
        return J.conv1d(x, weight).sum()

    weight, x, advised = random(2, 8, 1), random(1, 8, 2**16), []
    monkeypatch.setattr(pages, "_madvise", lambda start, size, _: advised.append(size))
    step = jax.jit(jax.grad(loss))
    reference.assert_close(step(weight, x), np.stack([x[0].sum(1, float, keepdims=True)] * 2))
    assert len(advised) == 1 and advised[0] >= x.nbytes
    plain = jax.jit(loss).lower(weight, x).as_text(), step.lower(weight, x[..., :99]).as_text()
    for program in *plain, jax.export.export(step)(weight, x).mlir_module():
        assert "callback" not in program


@pytest.mark.parametrize(("kernel", "stride"), [(400, 160), (30, 12), (100, 1)])
def test_long_average_gradient(kernel, stride):
    x, windows = random(1, 2, 1000), [reference.regular_windows(1000, kernel, stride, (5, 5))]
    y, pull_back = jax.vjp(lambda x: J.avg_pool1d(x, kernel, stride, 5), x)
    reference.assert_close(pull_back(y)[0], reference.avg_pool_grad(x, windows, y))


@pytest.mark.parametrize("name", ["adaptive_max_pool1d", "adaptive_avg_pool1d"])
def test_irregular_windows_in_runs_of_runs(name):
    x, windows = np.round(9 * random(2, 3, 1000)), [reference.adaptive_windows(1000, 3)]
    y, pull_back = jax.vjp(lambda x: getattr(J, name)(x, 3, lowering="gather"), x)
    if "max" in name:
        want, mask = reference.max_pool(x, windows)
        np.testing.assert_equal(
            (np.asarray(y), *jax.device_get(pull_back(y))),
            (want, reference.max_pool_grad(x, mask, want)),
        )
    else:
        reference.assert_close(y, reference.avg_pool(x, windows))


def test_xla_does_not_fuse_across_unfused():
    def fusions(wrap):
        with targeting(Target("cpu")):
            step = jax.jit(lambda x: wrap(jnp.tanh, x * x) * x).lower(random(64, 64))
        return step.compile().as_text().split("\n}")

    def together(body):
        return "tanh(" in body and "multiply(" in body

    assert any(map(together, fusions(lambda function, x: function(x))))
    assert not any(map(together, fusions(unfused)))


def test_explain_reports_each_op_and_platform(without_halide):
    def network(x, weight):
        return J.max_pool2d(J.conv2d_transpose(x, weight, stride=2), 2, return_mask=True)

    operands = jax.ShapeDtypeStruct((8, 64, 16, 16), jnp.float32), random(64, 8, 2, 2)
    assert J.explain(network, *operands, platform="cpu") == [
        J.Plan("conv_transpose", (8, 64, 16, 16), "matmul", "matmul", "matmul"),
        J.Plan("max_pool", (8, 8, 32, 32), "slices", "reshape", None),
    ]
    assert {plan[2:4] for plan in J.explain(network, *operands, platform="tpu")} == {("lax", "lax")}
    with pytest.raises(ValueError, match=r"explain\(\): platform must be one of"):
        J.explain(network, *operands, platform="abacus")


def test_self_check_fails_on_a_mismatch(monkeypatch, capsys):
    def broken(x, lowering=None):
        return J.avg_pool1d(x, 2, lowering=lowering) + float(lowering is None)

    monkeypatch.setattr(
        self_check, "CASES", [("pool", J.avg_pool1d, {"kernel_size": 2}, [(1, 2, 8)])]
    )
    assert self_check.main() == 0
    monkeypatch.setattr(self_check, "CASES", [("pool", broken, {}, [(1, 2, 8)])])
    assert self_check.main() == 1
    assert "MISMATCH in: pool" in capsys.readouterr().out


@pytest.mark.parametrize(("sizes", "last"), [((70, 52), True), ((23, 20, 26), False)])
def test_winners_of_wide_windows(sizes, last):
    x = np.round(random(2, 3, *sizes))  # With ties.
    x[0, 0], x[1, 2, 11, 13:15] = -np.inf, np.nan
    pool = getattr(J, f"adaptive_max_pool{len(sizes)}d")
    pool = functools.partial(pool, output_size=3, return_mask=True, lowering="gather")
    want = reference.max_pool(x, [reference.adaptive_windows(n, 3) for n in sizes])
    np.testing.assert_equal(jax.device_get(channel_first(pool, len(sizes), last)(x)), want)
