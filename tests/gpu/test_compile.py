"""XLA's CUDA compiler, for A100s that are not there. It shows failures and memory, but no time.

CONTRIBUTING.md has the command.
"""

import dataclasses
import functools
import importlib.util
import itertools
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from benchmarks import cases
from benchmarks.cases import Case
from benchmarks.libraries import on_jax, plain_lax

pytestmark = pytest.mark.usefixtures("optimised")

NAMES = [
    *["resnet 3x3 64", "mobilenet depthwise", "convnext depthwise", "resnext"],
    *["wav2vec2 positional", "dcgan 256", "bigvgan depthwise up", "vit patches", "volo fold"],
    *["resnet max", "poolformer avg", "fmp disjoint"],
]
CASES = {case.name: case.scaled(0, 16) for case in cases.workloads() if case.name in NAMES} | {
    "global mean": Case("", "", "adaptive_avg_pool2d", [128, 64, 112, 112], {"output_size": 1}),
    "adaptive mean": Case("", "", "adaptive_avg_pool2d", [64, 512, 14, 14], {"output_size": 3}),
}

# The dtype, whether channel-last, and the number of GPUs.
VARIANTS = list(itertools.product(["float32", "bfloat16", "float16"], [False, True], [1, 4]))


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
        assert "all-gather" not in ours.as_text() and " scatter(" not in ours.as_text()
        # An index table is not worth comparing.
        if temporaries(ours) > 2**17:
            theirs = compiled(plain_lax.function(case), case, count, train)
            assert temporaries(ours) <= 1.25 * temporaries(theirs)


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("name", ["resnet 3x3 64", "mobilenet depthwise", "dcgan 256"])
def test_convolutions_go_to_cudnn(name, count):
    module = compiled(on_jax.layer(CASES[name]), CASES[name], count, train=True)
    assert module.as_text().count('custom_call_target="__cudnn$conv') == 3


def test_a_max_pools_gradient_stores_only_the_winners():
    case = CASES["resnet max"]
    module = compiled(on_jax.layer(case), case, 1, train=True)
    assert temporaries(module) <= 1.1 * np.prod(case.input) / 4


@pytest.mark.parametrize("lowering", ["shift", "matmul", "nhwc", "fft"])
def test_forced_lowerings_compile(lowering):
    case = dataclasses.replace(CASES["mobilenet depthwise"], dtype="bfloat16", channel_last=True)
    module = compiled(functools.partial(on_jax.layer(case), lowering=lowering), case, 4, True)
    assert module.out_info[2].shape == tuple(case.weight)
