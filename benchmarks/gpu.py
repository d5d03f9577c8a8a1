"""Time jaxconv beside plain lax and PyTorch on a GPU: `python -m benchmarks.gpu`.

There a step is short and its compilation long. So the programs compile side by side before any is
timed, batches are repeated on the device, and calls are queued as a training loop queues them.
"""

import argparse
import dataclasses
import functools
import itertools
import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import jax
import jax.numpy as jnp
import torch

from benchmarks import cases, report
from benchmarks.libraries import on_jax, on_torch

LIBRARIES = ("jaxconv", "torch", "lax")


def milliseconds(step, finish, seconds=0.01):
    """For each call of a queue that takes about this long."""

    def queued(count):
        start = time.perf_counter()
        for _ in range(count):
            result = step()
        finish(result)
        return (time.perf_counter() - start) / count

    return 1e3 * queued(max(round(seconds / queued(1)), 2))


def jax_entrant(case, scale, lax, compiler):
    """Starts the compilations. Returns them, and a function that gives the two steps."""
    function, (x, *rest) = on_jax.function_and_operands(case, lax)
    whole = jax.ShapeDtypeStruct((scale * len(x), *x.shape[1:]), x.dtype)
    forward = jax.jit(function).lower(whole, *rest)
    train = jax.jit(on_jax.train_step(function, case.fixed)).lower(forward.out_info, whole, *rest)
    programs = [compiler.submit(each.compile) for each in (forward, train)]

    def steps():
        operands = jnp.concatenate([x] * scale), *rest
        forward, train = (program.result() for program in programs)
        y = forward(*operands)  # It serves as the cotangent too.
        return lambda: [forward(*operands)], functools.partial(train, y, *operands)

    return programs, steps


def torch_steps(case, scale):
    function, (x, *rest) = on_torch.function_and_operands(case)
    x = torch.cat([x.movedim(1, -1) if case.channel_last else x] * scale)
    x = x.movedim(-1, 1) if case.channel_last else x
    y, operands = function(x, *rest), [a.detach() for a in (x, *rest)]
    trained = [a.requires_grad_() for a in operands[case.fixed :]]

    def train():
        return torch.autograd.grad(function(*operands), trained, y)

    return lambda: [function(x, *rest)], train


def distance(ours, theirs):
    """Between the norms of two results, which no layout changes."""
    a, b = (float(torch.from_dlpack(x).double().norm()) for x in (ours, theirs))
    return abs(a - b) / a


def measure(case, entrants, rounds):
    """A row for each mode. `entrants` holds the steps of each library in each layout."""
    rows, prepared = [], {key: steps() for key, steps in entrants.items()}
    for i, mode in enumerate(report.MODES):
        times = {key: [] for key in prepared}
        for _, (key, steps) in itertools.product(range(rounds), prepared.items()):
            finish = on_torch.finish if key[0] == "torch" else jax.block_until_ready
            times[key].append(milliseconds(steps[i], finish))
        row = {"family": case.family, "name": case.name, "mode": mode}
        row |= {"ms": {library: {} for library in LIBRARIES}, "distance": {}}
        for (library, last), taken in times.items():
            row["ms"][library]["last" if last else "first"] = statistics.median(taken)
            if library != "jaxconv" and case.same_in(library):
                ours = jax.block_until_ready(prepared["jaxconv", last][i]())
                theirs = jax.block_until_ready(prepared[library, last][i]())
                gap = distance(ours[-1], theirs[-1])
                row["distance"][library] = max(gap, row["distance"].get(library, 0))
        rows.append(row)
    return rows


def in_layout(row, layout):
    kept = {name: {k: ms for k, ms in t.items() if k == layout} for name, t in row["ms"].items()}
    return row | {"ms": kept, "distance": {}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cases.add_selection_options(parser)
    parser.add_argument("--rounds", type=int, default=3, help="turns that each library gets")
    parser.add_argument("--json", type=Path, help="where to save the times")
    parser.set_defaults(scale=16)
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch needs memory too.
    scale, options.scale = options.scale, 1
    layouts = [options.layout] if options.layout else ["first", "last"]

    chosen, compiling, compiler = [], [], ThreadPoolExecutor(os.cpu_count())
    for case in cases.selected(options):
        chosen.append((case, entrants := {}))
        for last in (layout == "last" for layout in layouts):
            laid = dataclasses.replace(case, channel_last=last)
            entrants["torch", last] = functools.partial(torch_steps, laid, scale)
            # lax unfolds by a grouped convolution, for which cuDNN asks for tens of GB.
            for library in ["jaxconv"] if "fold" in case.op else ["jaxconv", "lax"]:
                programs, entrants[library, last] = jax_entrant(
                    laid, scale, library == "lax", compiler
                )
                compiling += programs
    wait(compiling)

    print(f"{on_jax.describe()}, {on_torch.describe()}\n\n{report.header(LIBRARIES)}")
    rows = []
    for case, entrants in chosen:
        rows += measure(case, entrants, options.rounds)
        torch.cuda.empty_cache()
        print(report.line(*rows[-2:]), flush=True)
        if options.json:
            options.json.write_text(json.dumps(rows, indent=1))
    print(report.summary(rows, 0.05 if options.dtype == "bfloat16" else 5e-3))
    for layout in layouts:
        print(f"\nWith every library held to channel-{layout}:")
        print(report.summary([in_layout(row, layout) for row in rows], 0))


if __name__ == "__main__":
    main()
