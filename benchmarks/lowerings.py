"""Time every suitable lowering in every role: the source of the costs in `tuning.py`.

`python -m benchmarks.lowerings` marks the chooser's pick with a star.
"""

import argparse
import functools
import statistics

import jax
import jax.numpy as jnp

from benchmarks import cases
from benchmarks.libraries.on_jax import function_and_operands, train_step
from benchmarks.timing import sample
from jaxconv._engine.choose import choose, suitable
from jaxconv._engine.primitive import apply, window_p
from jaxconv._ops.target import Target


def steps(case):
    """Each op, role and operands in a training step of the case."""
    function, operands = function_and_operands(case)
    found, original = [], window_p.impl

    def record(*operands, op, role):
        found.append((op, role, operands))
        return original(*operands, op=op, role=role)

    cotangent = jnp.asarray(cases.data(jax.eval_shape(function, *operands).shape, 9), case.dtype)
    window_p.def_impl(record)
    with jax.disable_jit():
        train_step(function)(cotangent, *operands)
    window_p.def_impl(original)
    return found


def compare(ops, role, operands):
    """Median milliseconds, from turns taken in rotation."""
    steps = [jax.jit(functools.partial(apply, op, role)).lower(*operands).compile() for op in ops]
    times = [[] for _ in ops]
    for _ in range(3):
        for step, taken in zip(steps, times):
            if sum(taken) < 300:
                taken += sample(lambda step=step: step(*operands).block_until_ready(), 0.04)
    return map(statistics.median, times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cases.add_selection_options(parser)
    parser.add_argument("--skip", nargs="+", default=[], help="lowerings that would take too long")
    options = parser.parse_args()
    target = Target(jax.default_backend())
    for case in cases.selected(options):
        print(case.name, case.input, case.weight or "")
        for op, role, operands in steps(case):
            pick = choose(op, role, target).name
            names = [
                name for name in suitable(op, role) if name == pick or name not in options.skip
            ]
            times = compare([op.replace(lowering=name) for name in names], role, operands)
            cells = [f"{'*' * (name == pick)}{name} {ms:.3g}" for name, ms in zip(names, times)]
            print(f"  {role:17}", *(cell.ljust(16) for cell in cells), flush=True)


if __name__ == "__main__":
    main()
