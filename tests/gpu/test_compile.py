"""XLA's CUDA compiler, for A100s that are not there. It shows failures and memory, but no time.

CONTRIBUTING.md has the command.
"""

import dataclasses
import functools
import importlib.util
import itertools
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import jaxconv as J
from benchmarks import cases
from benchmarks.cases import Case
from benchmarks.libraries import on_jax, plain_lax

pytestmark = pytest.mark.usefixtures("optimised")

NAMES = [
    *["resnet 3x3 64", "mobilenet depthwise", "convnext depthwise", "resnext"],
    *["wav2vec2 positional", "dcgan 256", "bigvgan depthwise up", "vit patches", "volo fold"],
    "mamba depthwise",
    *["resnet max", "poolformer avg", "fmp disjoint"],
    *["unet nearest", "unet bilinear", "espcn shuffle", "reflection pad"],
]
CASES = {
    case.name: case.scaled(0, 16) for case in cases.workloads() + cases.PORTS if case.name in NAMES
} | {
    "global mean": Case("", "", "adaptive_avg_pool2d", [128, 64, 112, 112], {"output_size": 1}),
    "adaptive mean": Case("", "", "adaptive_avg_pool2d", [64, 512, 14, 14], {"output_size": 3}),
}
# lax has no form of these to compare with.
VARIANTS_OF_OPS = {
    "wrapped depthwise": ("mobilenet depthwise", {"padding_mode": "circular"}),
    "reflected max": ("resnet max", {"padding_mode": "reflect"}),
    "replicated 7x7": ("convnext depthwise", {"padding_mode": "replicate"}),
    "graham": (
        "fmp disjoint",
        {"random_u": None, "key": np.zeros(2, np.uint32), "pseudo_random": False},
    ),
}

# What these may store in float32 whatever lax does, as a share of the input: partial sums, which
# buy speed, and the scaled cotangent.
STORED = {"convnext depthwise": 0.02, "adaptive mean": 0.05}

# The dtype, whether channel-last, and the number of GPUs.
USUAL = [("float32", False, 1), ("bfloat16", True, 4)]
VARIANTS = [
    pytest.param(*variant, marks=[pytest.mark.thorough] * (variant not in USUAL))
    for variant in itertools.product(["float32", "bfloat16", "float16"], [False, True], [1, 4])
]


@functools.cache
def gpus():
    jax.devices()  # Loads the plugin.
    description = Path(__file__).with_name("a100.txtpb").read_text()
    return topologies.get_topology_desc(
        platform="cuda", target_config=description, topology="1x1x4"
    ).devices


def compiled(function, case, count, train):
    mesh = Mesh(np.array(gpus()[:count]), ("data",))

    def spec(shape, *names):
        return jax.ShapeDtypeStruct(shape, case.dtype, sharding=NamedSharding(mesh, P(*names)))

    batch, channels, *sizes = case.input
    operands = [spec([batch, *sizes, channels] if case.channel_last else case.input, "data")]
    operands += [spec(case.weight)] if case.weight else []
    if train:
        operands.insert(0, spec(jax.eval_shape(function, *operands).shape, "data"))
    (toolkit,) = importlib.util.find_spec("nvidia.cuda_nvcc").submodule_search_locations
    step = jax.jit(on_jax.train_step(function) if train else function).lower(*operands)
    return step.compile({"xla_gpu_cuda_data_dir": toolkit, "xla_gpu_autotune_level": 0})


def temporaries(module):
    return module.memory_analysis().temp_size_in_bytes


@pytest.mark.parametrize(("dtype", "last", "count"), VARIANTS)
@pytest.mark.parametrize("name", [*NAMES, *(name for name in CASES if name not in NAMES)])
def test_no_worse_than_lax(name, dtype, last, count):
    case = dataclasses.replace(CASES[name], dtype=dtype, channel_last=last)
    for train in (False, True):
        ours = compiled(on_jax.layer(case), case, count, train)
        assert "all-gather" not in ours.as_text()
        assert " scatter(" not in ours.as_text()
        share = STORED.get(name, 0) * (dtype == "float32") * 4 * np.prod(case.input) / count
        # An index table is not worth comparing.
        if temporaries(ours) > 2**17 + share:
            theirs = compiled(plain_lax.function(case), case, count, train)
            assert temporaries(ours) <= 1.25 * temporaries(theirs)


@pytest.mark.parametrize("name", VARIANTS_OF_OPS)
def test_variants_store_at_most_two_padded_copies(name):
    plain, options = CASES[VARIANTS_OF_OPS[name][0]], VARIANTS_OF_OPS[name][1]
    case = dataclasses.replace(plain, args=plain.args | options, channel_last=True)
    module = compiled(on_jax.layer(case), case, 4, train=True)
    assert "all-gather" not in module.as_text()
    assert temporaries(module) <= 2.5 * np.prod(case.input)  # Four bytes each, on four GPUs.


@pytest.mark.parametrize("name", ["resnet 3x3 64", "mobilenet depthwise", "dcgan 256"])
def test_integer_convolutions_compile(name):
    case = dataclasses.replace(CASES[name], dtype="int8")
    exact = functools.partial(on_jax.layer(case), preferred_element_type="int32")
    module = compiled(exact, case, 4, train=False)
    assert module.out_info.dtype == np.int32 and "all-gather" not in module.as_text()


@pytest.mark.parametrize(("dtype", "last", "count"), VARIANTS)
def test_power_pools_and_unpools_compile(dtype, last, count):
    case = Case("", "", "", [128, 64, 56, 56], dtype=dtype, channel_last=last)
    options = {"kernel_size": 2, "data_format": "NHWC" if last else "NCHW"}

    def both(x):
        restored = J.max_unpool2d(*J.max_pool2d(x, return_mask=True, **options), **options)
        return J.lp_pool2d(restored, 2, **options)

    assert "all-gather" not in compiled(both, case, count, train=True).as_text()


@pytest.mark.parametrize("last", [False, True])
def test_patches_as_a_product_store_at_most_three_inputs(last):
    (case,) = (case.scaled(0, 16) for case in cases.workloads() if case.name == "vit patchify")
    case = dataclasses.replace(case, channel_last=last)
    module = compiled(on_jax.layer(case), case, 1, train=True)
    assert "convolution_kind" not in module.as_text()
    assert temporaries(module) <= 3 * 4 * np.prod(case.input)


def test_winners_of_int4_compile():
    case = Case("", "", "", [1, 2, 7, 7], dtype="int4")
    options = {"stride": 3, "padding": 1, "return_mask": True, "lowering": "reshape"}
    module = compiled(functools.partial(J.max_pool2d, kernel_size=3, **options), case, 1, False)
    assert module.out_info[0].dtype.name == "int4"


def test_frames_of_audio_compile():
    case = Case("", "", "unfold1d", [64, 1, 160000], {"kernel_sizes": 400, "strides": 160})
    assert " scatter(" not in compiled(on_jax.layer(case), case, 4, train=True).as_text()


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("name", ["resnet 3x3 64", "mobilenet depthwise", "dcgan 256"])
def test_convolutions_go_to_cudnn(name, count):
    module = compiled(on_jax.layer(CASES[name]), CASES[name], count, train=True)
    assert module.as_text().count("convolution_kind=") == 3


def test_xla_passes_on_the_dilation_that_rules_out_transforms():
    case = CASES["resnet 3x3 64"]
    module = compiled(functools.partial(on_jax.layer(case), precision="highest"), case, 1, True)
    calls = re.findall(r"(\w+)=2x1x1.*__cudnn.conv(\w+)", module.as_text())
    assert sorted(calls) == [*[("rhs_dilate", "Forward")] * 2, ("stride", "BackwardFilter")]


def test_a_max_pools_gradient_stores_only_the_winners():
    case = CASES["resnet max"]
    module = compiled(on_jax.layer(case), case, 1, train=True)
    assert temporaries(module) <= 1.1 * np.prod(case.input) / 4


@pytest.mark.parametrize("lowering", ["shift", "matmul", "nhwc", "fft"])
def test_forced_lowerings_compile(lowering):
    case = dataclasses.replace(CASES["mobilenet depthwise"], dtype="bfloat16", channel_last=True)
    module = compiled(functools.partial(on_jax.layer(case), lowering=lowering), case, 4, True)
    assert module.out_info[2].shape == tuple(case.weight)
