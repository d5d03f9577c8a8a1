"""Temporaries stay within four times the operands and result, plus 32 MB. Nothing here is run."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume

import jaxconv as J
from tests.unit.lowerings.test_conformance import channel_first, generated


def check_memory(function, *shapes):
    def train(cotangent, *operands):
        y, pull_back = jax.vjp(function, *operands)
        return y, pull_back(cotangent)

    operands = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    result = jax.eval_shape(function, *operands)
    for step, arguments in [(function, operands), (train, [result, *operands])]:
        # An export holds only plain XLA, whose temporaries the compiler can count.
        for program in (step, jax.export.export(jax.jit(step))(*arguments).call):
            sizes = jax.jit(program).lower(*arguments).compile().memory_analysis()
            fixed = sizes.argument_size_in_bytes + sizes.output_size_in_bytes
            assert sizes.temp_size_in_bytes <= 4 * fixed + 32e6, (function, shapes)


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(1, 1, 1, 10**6), (1, 1, 1, 513)], {"stride": (1, 2)}),
        ([(1, 3, 4, 1080, 1920), (16, 3, 3, 7, 7)], {}),
        ([(64, 512, 1, 1), (1, 512, 100, 100)], {"padding": 99}),
        ([(64, 4096, 23, 23), (4096, 4096, 1, 1)], {}),
        ([(1, 1, 10**6), (1, 1, 10**5)], {}),
    ],
    ids=str,
)
@pytest.mark.thorough
def test_convolutions(shapes, options):
    check_memory(functools.partial(getattr(J, f"conv{len(shapes[0]) - 2}d"), **options), *shapes)


def draw_shape(rng, rank, cells):
    """Sizes with about this product, shared out unevenly."""
    return [max(round(cells**share), 1) for share in rng.dirichlet([0.5] * rank)]


def draw_window(rng, sizes):
    kernel = draw_shape(rng, len(sizes), 2 ** rng.uniform(0, 11))
    stride = [int(rng.choice([1, 1, 2, 3, k, max(k // 2, 1)])) for k in kernel]
    padding = [
        max(int(rng.integers(0, k // 2 + 1)), (k - n + 1) // 2) for k, n in zip(kernel, sizes)
    ]
    return kernel, {"stride": stride, "padding": padding}


@pytest.mark.thorough
@generated(0.7)
def test_generated_convolutions(rng):
    rank = int(rng.integers(1, 4))
    batch, groups, channels, *sizes = draw_shape(rng, rank + 3, 2**23)
    kernel, options = draw_window(rng, sizes)
    weight = (groups * int(2 ** rng.uniform(0, 8)), channels, *kernel)
    assume(math.prod(weight) < 2**28)
    conv = functools.partial(getattr(J, f"conv{rank}d"), **options, groups=groups)
    conv = channel_first(conv, rank, rng.random() < 0.5)
    check_memory(conv, (batch, groups * channels, *sizes), weight)


@pytest.mark.thorough
@generated()
def test_generated_pools_and_patches(rng):
    name = rng.choice(["max", "avg", "adaptive_max", "adaptive_avg", "fractional_max", "unfold"])
    rank = 2 if name == "unfold" else int(rng.integers(1 + (name == "fractional_max"), 4))
    batch, channels, *sizes = draw_shape(rng, rank + 2, 2**23)
    kernel, options = draw_window(rng, sizes)
    outs = [max(round(n ** rng.random()), 1) for n in sizes]
    if name == "unfold":
        options = {"kernel_sizes": kernel} | {f"{key}s": value for key, value in options.items()}
    elif name == "fractional_max":
        sizes = np.add(sizes, kernel).tolist()
        assume(batch * channels * math.prod(sizes) < 2**28)
        options = {"output_size": outs, "kernel_size": kernel, "random_u": 0.3}
    else:
        options = {"output_size": outs} if "adaptive" in name else options | {"kernel_size": kernel}
    function = functools.partial(
        getattr(J, name if name == "unfold" else f"{name}_pool{rank}d"), **options
    )
    check_memory(channel_first(function, rank, rng.random() < 0.5), (batch, channels, *sizes))
