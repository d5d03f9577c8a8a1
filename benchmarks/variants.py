"""Time a variant of each layer over the plain call: `python -m benchmarks.variants reflect`."""

import argparse
import dataclasses
import multiprocessing
import os
import statistics

import numpy as np

from benchmarks import cases
from benchmarks.libraries import on_jax
from benchmarks.timing import KEPT_HEAP, sample, warm_up

MODES = ["reflect", "symmetric", "replicate", "circular"]


def varied(case, variant):
    """The case with a padding mode, integer sums or random windows, if it can have that."""
    if variant == "int8":
        applies, args = case.weight, {"preferred_element_type": "int32"}
        case = dataclasses.replace(case, dtype="int8")
    elif variant == "random":
        key = np.zeros(2, np.uint32)
        applies, args = (
            "random_u" in case.args,
            {"random_u": None, "key": key, "pseudo_random": False},
        )
    else:
        padded, args = (
            case.args.get("padding") or case.args.get("paddings"),
            {"padding_mode": variant},
        )
        applies = padded and ("transpose" not in case.op or variant == "circular")
    return applies and dataclasses.replace(case, args=case.args | args)


def ratio(pair, last, train):
    """The first case's median time over the second's, from turns taken in rotation."""
    steps = [on_jax.prepare(dataclasses.replace(c, channel_last=last), train)[0] for c in pair]
    times = [], []
    for step in steps:
        warm_up(step)
    for _ in range(5):
        for step, taken in zip(steps, times):
            taken += sample(step, 0.03)
    return statistics.median(times[0]) / statistics.median(times[1])


def report(options):
    trains = [False] if options.variant == "int8" else [False, True]
    columns, rows = [(last, train) for last in (True, False) for train in trains], []
    print(
        " " * 32, *(f"{'last' if last else 'first'}{' train' * t}".rjust(12) for last, t in columns)
    )
    for case in cases.selected(options):
        if other := varied(case, options.variant):
            rows.append([ratio([other, case], *column) for column in columns])
            print(f"{case.name:32}", *(f"{r:12.2f}" for r in rows[-1]), flush=True)
    for name, reduce in [("geometric mean", statistics.geometric_mean), ("worst", max)]:
        print(f"{name:32}", *(f"{reduce(column):12.2f}" for column in zip(*rows)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variant", choices=[*MODES, "int8", "random"])
    cases.add_selection_options(parser)
    os.environ.update(KEPT_HEAP)  # It takes a new process.
    worker = multiprocessing.get_context("spawn").Process(target=report, args=[parser.parse_args()])
    worker.start()
    worker.join()
    raise SystemExit(worker.exitcode)
