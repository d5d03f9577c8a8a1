"""Time each padding mode beside the zero-padded call: `python -m benchmarks.boundaries`."""

import argparse
import dataclasses
import statistics

from benchmarks import cases
from benchmarks.libraries import on_jax
from benchmarks.timing import sample


def padded(case):
    return "transpose" not in case.op and case.args.get("padding", case.args.get("paddings"))


def ratio(case, mode, train):
    """The mode's median time over that of zeros, from turns taken in rotation."""
    variants = [dataclasses.replace(case, args=case.args | {"padding_mode": mode}), case]
    steps, times = [on_jax.prepare(variant, train)[0] for variant in variants], ([], [])
    for warm in (False, True, True, True):
        for step, taken in zip(steps, times):
            taken += sample(step, 0.03) * warm
    return statistics.median(times[0]) / statistics.median(times[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    cases.add_selection_options(parser)
    parser.add_argument("--mode", default="reflect")
    options = parser.parse_args()
    print(f"{'time over that of zeros':32}channel-first, train; channel-last, train")
    rows = []
    for case in filter(padded, cases.selected(options)):
        layouts = [dataclasses.replace(case, channel_last=last) for last in (False, True)]
        rows.append([ratio(each, options.mode, train) for each in layouts for train in (0, 1)])
        print(f"{case.name:32}", *(f"{r:8.2f}" for r in rows[-1]), flush=True)
    for name, reduce in [("geometric mean", statistics.geometric_mean), ("worst", max)]:
        print(f"{name:32}", *(f"{reduce(column):8.2f}" for column in zip(*rows)))


if __name__ == "__main__":
    main()
