"""A self-check on this machine's backend: `python -m jaxconv`.

Each op family runs forward and backward under `jit`, with its chosen lowerings and with lax's.
"""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import jaxconv

TOLERANCE = 1e-4

# The name, the function, its options, and the shapes of its operands.
CASES: list[tuple[str, Callable[..., Any], dict[str, Any], list[tuple[int, ...]]]] = [
    ("dense 3x3", jaxconv.conv2d, {"padding": 1}, [(4, 128, 28, 28), (128, 128, 3, 3)]),
    ("pointwise", jaxconv.conv2d, {}, [(4, 96, 28, 28), (24, 96, 1, 1)]),
    ("depthwise", jaxconv.conv2d, {"padding": 1, "groups": 96}, [(4, 96, 28, 28), (96, 1, 3, 3)]),
    ("long filter", jaxconv.conv1d, {"padding": 256}, [(4, 1, 16000), (1, 1, 513)]),
    ("dense 3-d", jaxconv.conv3d, {"padding": 1}, [(1, 16, 16, 16, 16), (16, 16, 3, 3, 3)]),
    ("transposed", jaxconv.conv2d_transpose, {"stride": 2}, [(4, 64, 16, 16), (64, 16, 4, 4)]),
    ("unfold", jaxconv.unfold, {"kernel_sizes": 3, "paddings": 1}, [(4, 32, 28, 28)]),
    ("fold", jaxconv.fold, {"output_sizes": 30, "kernel_sizes": 3}, [(4, 288, 784)]),
    ("max pool", jaxconv.max_pool2d, {"kernel_size": 3, "stride": 2}, [(4, 64, 57, 57)]),
    ("average pool", jaxconv.avg_pool2d, {"kernel_size": 3, "stride": 1}, [(4, 64, 56, 56)]),
    ("adaptive pool", jaxconv.adaptive_avg_pool2d, {"output_size": 6}, [(4, 64, 65, 65)]),
    ("interpolate", jaxconv.interpolate, {"size": 70, "mode": "bilinear"}, [(4, 64, 28, 28)]),
    (
        "fractional pool",
        jaxconv.fractional_max_pool2d,
        {"output_size": 39, "random_u": 0.4},
        [(4, 64, 56, 56)],
    ),
]


def _train(
    function: Callable[..., Any], operands: list[jax.Array]
) -> tuple[list[jax.Array], float]:
    """The result and the gradients, and the milliseconds that they take."""

    @jax.jit
    def step(*operands: jax.Array) -> list[jax.Array]:
        y, pull_back = jax.vjp(function, *operands)
        return [y, *pull_back(y)]

    results, times = jax.block_until_ready(step(*operands)), []
    while len(times) < 20 and sum(times) < 300:
        start = time.perf_counter()
        jax.block_until_ready(step(*operands))
        times.append(1e3 * (time.perf_counter() - start))
    return results, statistics.median(times)


def main() -> int:
    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}; forward and gradients\n")
    print(f"{'op':16}{'lowerings':28}{'error':>8}{'ms':>9}{'lax ms':>9}{'speed-up':>10}")
    mismatches = []
    for name, op, options, shapes in CASES:
        function = functools.partial(op, **options)
        operands = [jax.random.normal(jax.random.key(i), shape) for i, shape in enumerate(shapes)]
        (plan,) = jaxconv.explain(function, *operands)
        got, ours = _train(function, operands)
        want, theirs = _train(functools.partial(function, lowering="lax"), operands)
        errors = [jnp.linalg.norm(a - b) / jnp.linalg.norm(b) for a, b in zip(got, want)]
        error = float(jnp.array(errors).max())
        lowerings = "/".join(filter(None, (plan.forward, plan.input_grad, plan.weight_grad)))
        print(f"{name:16}{lowerings:28}{error:8.0e}{ours:9.2f}{theirs:9.2f}{theirs / ours:9.1f}x")
        if not error <= TOLERANCE:
            mismatches.append(name)
    print(f"\nMISMATCH in: {', '.join(mismatches)}" if mismatches else "\nAll results match.")
    return bool(mismatches)


if __name__ == "__main__":
    # Accelerators round to TF32 by default, which would hide a real mismatch.
    with jax.default_matmul_precision(None if jax.default_backend() == "cpu" else "highest"):
        sys.exit(main())
