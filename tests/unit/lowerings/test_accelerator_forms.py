"""What GPUs and TPUs get: the exported StableHLO, and its results when this backend runs it."""

import collections
import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxconv as J
from jaxconv._engine import primitive
from jaxconv._ops.target import Target
from tests.lax_calls import lowered
from tests.reference import random
from tests.unit.lowerings.test_conformance import (
    check_average_pool,
    check_conv,
    check_max_pool,
    check_patches,
    draw_conv,
    draw_pool,
    generated,
)

IMAGES = jax.ShapeDtypeStruct((8, 112, 112, 64), jnp.float32)


def module(function, platform="tpu", x=IMAGES, **options):
    """The forward pass and the gradient."""

    def step(x):
        y, back = jax.vjp(functools.partial(function, data_format="NHWC", **options), x)
        return y, back(y)

    return jax.export.export(jax.jit(step), platforms=[platform])(x).mlir_module()


def heavy_steps(text):
    names = "reduce_window|select_and_scatter|scatter|gather|convolution|while"
    return collections.Counter(re.findall(rf'stablehlo\.({names})\b[("]', text))


@pytest.mark.parametrize("window", [(3, 2, 1), (2, 2, 0), (13, 1, 6)])
def test_a_max_pool_on_tpu_is_flaxs(window):
    text = module(J.max_pool2d, **dict(zip(["kernel_size", "stride", "padding"], window)))
    assert heavy_steps(text) == {"reduce_window": 1, "select_and_scatter": 1}


@pytest.mark.parametrize("platform", ["cuda", "rocm"])
def test_a_max_pool_on_gpu_scatters_nothing(platform):
    text = module(J.max_pool2d, platform, kernel_size=3, stride=2, padding=1)
    assert heavy_steps(text) == {"reduce_window": 1}


@pytest.mark.parametrize("lowering", [None, "lax"])
@pytest.mark.parametrize("sizes", ["112, 112", "h + 8, w + 8"])
def test_no_dilated_window_is_variadic(sizes, lowering):
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"8, {sizes}, 64"), jnp.float32)
    text = module(J.max_pool2d, x=x, kernel_size=3, dilation=2, lowering=lowering)
    operands = re.findall(r'"stablehlo.reduce_window"\((.*?)\)', text)
    assert operands and all(each.count("%") == 2 for each in operands)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (J.unfold, {"kernel_sizes": 16, "strides": 16}),
        (J.unfold, {"kernel_sizes": 3, "paddings": 1}),
        (J.adaptive_avg_pool2d, {"output_size": 1}),
        (J.adaptive_avg_pool2d, {"output_size": 7}),
        (J.adaptive_max_pool2d, {"output_size": 1}),
    ],
)
def test_reshapes_and_slices_suffice(function, options, platform):
    assert not heavy_steps(module(function, platform, **options))


def test_fractional_pools_scatter_nothing():
    assert set(heavy_steps(module(J.fractional_max_pool2d, output_size=80, random_u=0.3))) == {
        "gather"
    }


@pytest.mark.parametrize("platform", ["gpu", "cuda", "ROCm", "oneapi", "tpu"])
def test_explain_takes_each_platform(platform):
    (plan,) = J.explain(J.max_pool2d, IMAGES, 3, 2, data_format="NHWC", platform=platform)
    assert plan[2:4] == ("lax", "lax" if platform == "tpu" else "slices")


# The input, the weight, the stride, and a GPU's forms for the call and its two gradients.
CONVOLUTIONS = [
    ((2, 40, 30), (40, 1, 4), 1, ("shift", "shift", "lax")),
    ((2, 40, 30), (40, 1, 9), 2, ("shift", "shift", "shift")),
    ((2, 8, 30), (8, 1, 9), 1, ("lax", "lax", "lax")),
    ((1, 32, 9, 8), (32, 1, 3, 3), 1, ("lax", "lax", "lax")),
    ((1, 32, 9, 8), (32, 1, 3, 3), 2, ("lax", "shift", "lax")),
    ((1, 32, 9, 8), (32, 1, 7, 2), 1, ("lax", "lax", "shift")),
    ((2, 3, 28, 42), (8, 3, 14, 14), 14, ("matmul", "matmul", "matmul")),
    ((2, 3, 8, 8), (8, 3, 2, 2), 2, ("lax", "lax", "lax")),
    ((2, 3, 8, 8), (8, 3, 3, 3), 1, ("lax", "lax", "lax")),
]


@pytest.mark.parametrize(("shape", "weight", "stride", "forms"), CONVOLUTIONS)
def test_only_a_gpu_in_float32_leaves_lax(shape, weight, stride, forms):
    def plan(platform, dtype):
        operands = (jax.ShapeDtypeStruct(s, dtype) for s in (shape, weight))
        options = {"stride": stride, "groups": shape[1] // weight[1], "platform": platform}
        return J.explain(getattr(J, f"conv{len(shape) - 2}d"), *operands, **options)[0][2:]

    assert plan("cuda", "float32") == forms
    assert plan("tpu", "float32") == plan("cuda", "bfloat16") == ("lax",) * 3


def test_accelerate_takes_a_gpus_timed_forms():
    def patchify(x, weight):
        return jax.lax.conv(x, weight, (16, 16), "VALID")

    operands, f = (random(2, 3, 32, 32), random(8, 3, 16, 16)), J.accelerate(patchify)
    assert J.explain(f, *operands, platform="cuda")[0].forward == "matmul"
    assert "convolution" not in lowered(f, "cuda", *operands)
    assert lowered(f, "tpu", *operands) == lowered(patchify, "tpu", *operands)


@pytest.mark.parametrize(
    ("platform", "options", "dilated"),
    [
        ("cuda", {"precision": "highest"}, True),
        ("cuda", {"precision": "default"}, False),
        ("cuda", {"precision": "highest", "lowering": "lax"}, False),
        ("tpu", {"precision": "highest"}, False),
    ],
)
def test_a_dilation_keeps_cudnn_from_transforms(platform, options, dilated):
    step = jax.value_and_grad(lambda *xs: J.conv2d(*xs, **options).sum(), (0, 1))
    text = lowered(step, platform, random(2, 3, 8, 8), random(4, 3, 3, 3))
    assert len(re.findall(r"\[2, 1, 1\]", text)) == 3 * dilated


@pytest.fixture(scope="module", params=["gpu", "tpu"])
def disguised(request):
    """Lower as for a mesh of accelerators, and run the result here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(primitive, "target_of", lambda *_: Target(request.param, partitioned=True))
        jax.clear_caches()
        yield request.param
    jax.clear_caches()


@pytest.mark.parametrize(
    ("shape", "regular"), [(None, True), ("slices", True), ("reshape", True), ("gather", False)]
)
@generated(0.5)
@pytest.mark.thorough
def test_pools(disguised, shape, regular, rng):
    function, sizes, windows = draw_pool(rng, "max", regular, shape)
    # The CPU's `select_and_scatter` keeps to the specified order along one axis only.
    ties = disguised == "gpu" or len(sizes) == 1 or not regular
    check_max_pool(rng, function, sizes, windows, ties=ties)
    check_average_pool(rng, *draw_pool(rng, "avg", regular, shape))


@generated(0.5)
def test_patches_and_convolutions(disguised, rng):
    check_patches(rng)
    check_conv(*draw_conv(rng, None))


@pytest.mark.parametrize(("shape", "weight", "stride"), [row[:3] for row in CONVOLUTIONS])
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.thorough
def test_timed_and_dilated_convolutions(disguised, shape, weight, stride, last):
    rank = len(shape) - 2
    window = [weight[2:], [stride] * rank, [(0, 1)] * rank, [1] * rank]
    with jax.default_matmul_precision("highest"):
        check_conv(random(*shape), random(*weight), window, shape[1] // weight[1], None, last)


@pytest.mark.parametrize("kernel", [2, 40])
def test_nan_and_ties(disguised, kernel):
    x = np.full((3, 2 * kernel), -np.inf, np.float32)
    x[0, 1:], x[1, :4] = 2, [np.inf, np.nan, 5, np.nan]
    gradient = jax.grad(lambda x: J.max_pool1d(x, 2 * kernel + 1, 2, 1)[:, 0].sum())(x)
    np.testing.assert_array_equal(gradient, np.eye(2 * kernel)[[1, 1, 0]])


def test_winners_do_not_rest_on_the_maximum(disguised):
    """An accelerator may round the input differently for the maximum."""
    x = random(1, 2, 8, 8)
    for kernel in (2, 8):
        step = jax.make_jaxpr(lambda x, k=kernel: J.max_pool2d(x, k))(x)
        op = step.eqns[0].params["jaxpr"].eqns[0].params["op"]
        y = primitive.apply(op, "max_pool", x)
        winners = [primitive.apply(op, "max_pool_winner", x, top) for top in (y, y + 1)]
        np.testing.assert_array_equal(*winners)
