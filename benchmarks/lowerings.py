"""Time every suitable lowering in every role: the source of the costs in `tuning.py`.

`python -m benchmarks.lowerings` prints milliseconds, with each estimate in brackets. A star marks
the chooser's pick, whose time over the best one's comes first.
"""

import argparse
import functools
import math
import statistics

import jax
import jax.numpy as jnp

from benchmarks import cases
from benchmarks.libraries.on_jax import function_and_operands, train_step
from benchmarks.timing import sample
from jaxconv._engine.choose import choose, suitable
from jaxconv._engine.primitive import apply, window_p
from jaxconv._ops.target import Target, targeting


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
    parser.add_argument("--within", type=float, default=8, help="times the least estimate")
    options = parser.parse_args()
    target, regrets = Target(jax.default_backend()), []
    for case in cases.selected(options):
        print(case.name, case.input, case.weight or "")
        for op, role, operands in steps(case):
            with targeting(target):
                pick, found = choose(op, role, target).name, suitable(op, role, not target.cpu)
                costs = {name: x.cost(op, role) / 1e6 for name, x in found.items() if x.cost}
            most = options.within * costs[pick] if target.cpu else math.inf  # They are a CPU's.
            names = [name for name in costs if name == pick or costs[name] < most]
            ops = [op.replace(lowering=name) for name in names]
            times = dict(zip(names, compare(ops, role, operands)))
            regrets.append(times[pick] / min(times.values()))
            cells = [f"{'*' * (n == pick)}{n} {ms:.3g} ({costs[n]:.2g})" for n, ms in times.items()]
            print(f"  {role:17}{regrets[-1]:5.2f}x ", *(c.ljust(22) for c in cells), flush=True)
    print(f"The picks take {statistics.geometric_mean(regrets):.2f}x the best times.")


if __name__ == "__main__":
    main()
