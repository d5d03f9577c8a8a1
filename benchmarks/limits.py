"""What jaxconv costs apart from speed: `python -m benchmarks.limits`.

For each case's training step: the compile time, the temporary memory over that of its inputs and
outputs, and the error against PyTorch in float64. With --growth, how time and memory grow with ten
times the batch or the length. With --eager, the overhead of calls outside `jit`. With --compile,
the seconds to compile in a new process, beside plain lax's.
"""

import argparse
import dataclasses
import multiprocessing
import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np

import jaxconv
from benchmarks import cases
from benchmarks.libraries import on_jax, on_torch
from benchmarks.timing import sample


def compile_step(case, lax=False):
    """The compiled step, its operands, and the seconds that tracing and compiling took."""
    function, operands = on_jax.function_and_operands(case, lax)
    cotangent = cases.data(jax.eval_shape(function, *operands).shape, 9)
    operands.insert(0, jnp.asarray(cotangent, case.dtype))
    start = time.perf_counter()
    step = jax.jit(on_jax.train_step(function, case.fixed)).lower(*operands).compile()
    return step, operands, time.perf_counter() - start


def milliseconds(call, seconds=0.3):
    jax.block_until_ready(call())
    return statistics.median(sample(lambda: jax.block_until_ready(call()), seconds))


def memory(step):
    """The bytes of temporaries, and of inputs and outputs."""
    sizes = step.memory_analysis()
    return sizes.temp_size_in_bytes, sizes.argument_size_in_bytes + sizes.output_size_in_bytes


def costs(case):
    step, operands, seconds = compile_step(case)
    temporary, fixed = memory(step)
    got = jax.device_get(step(*operands))
    exact = dataclasses.replace(case, dtype="float64")
    run, results = (
        on_torch.prepare(exact, True) if case.in_pytorch else on_jax.prepare(exact, True, lax=True)
    )
    error = max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(got, results(run())))
    return {"compile s": seconds, "memory": temporary / fixed, "error": error}


def growth(case):
    def measure(case):
        step, operands, _ = compile_step(case)
        return np.array([milliseconds(lambda: step(*operands)), sum(memory(step))])

    base, found = measure(case), {}
    sized = "output_size" in case.args or case.op == "fold"  # Its arguments fix its length.
    for name, axis in {"batch": 0, "length": 0 if sized else 2}.items():
        found[f"{name}: time"], found[f"{name}: memory"] = measure(case.scaled(axis, 10)) / base
    return found


def _seconds_to_compile(case, library):
    if library == "no halide":
        jaxconv._halide.INSTALLED = False
    return compile_step(case, library == "lax")[2]


def compilation(case):
    found = {}
    for library in ("lax", "jaxconv", "no halide"):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            found[library] = pool.apply(_seconds_to_compile, (case, library))
    return found


def eager():
    x, key = jnp.asarray(cases.data((4, 6, 16), 0)), jax.random.key(0)
    layer, compat = jaxconv.nn.Conv1D(6, 8, 3, key=key), jaxconv.compat.nn
    for name, function, operands in [
        ("conv1d", jaxconv.conv1d, (x, layer.weight, layer.bias)),
        ("nn.Conv1D", lambda layer, x: layer(x), (layer, x)),
        ("compat conv1d", compat.functional.conv1d, (x, layer.weight, layer.bias)),
        ("compat.nn.Conv1d", lambda layer, x: layer(x), (compat.Conv1d(6, 8, 3, key=key), x)),
        ("max_pool1d", lambda x: jaxconv.max_pool1d(x, 2), (x,)),
        ("compat.nn.AvgPool1d", compat.AvgPool1d(2), (x,)),
        ("unfold", lambda x: jaxconv.unfold(x, [3, 3]), (x,)),
        ("fractional_max_pool2d", lambda x: jaxconv.fractional_max_pool2d(x, 4, None, 0.3), (x,)),
    ]:
        calls = [lambda f=f, operands=operands: f(*operands) for f in (function, jax.jit(function))]
        plain, jitted = (1e3 * milliseconds(call) for call in calls)
        print(f"{name:24} eager {plain:5.1f} us, jitted {jitted:5.1f} us: {plain / jitted:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cases.add_selection_options(parser)
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    if options.eager:
        return eager()
    rows = []
    for case in cases.selected(options):
        rows.append((growth if options.growth else compilation if options.compile else costs)(case))
        print(f"{case.name:30}", *(f"{k} {v:<9.3g}" for k, v in rows[-1].items()), flush=True)
    for reduce in (statistics.median, max):
        print(
            f"{reduce.__name__:30}",
            *(f"{k} {reduce(row[k] for row in rows):<9.3g}" for k in rows[0]),
        )


if __name__ == "__main__":
    main()
