"""Time jaxconv beside PyTorch, Paddle and plain lax: `python -m benchmarks`."""

import argparse
import dataclasses
import json
import os
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks import cases, report
from benchmarks.timing import Worker


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    cases.add_selection_options(parser)
    parser.add_argument("--inside", choices=["scan", "vmap"], help="against plain lax alone")
    parser.add_argument("--peers", nargs="+", choices=["torch", "paddle", "lax"])
    parser.add_argument("--rounds", type=int, default=3, help="turns that each library gets")
    parser.add_argument("--seconds", type=float, default=0.1, help="length of a turn")
    parser.add_argument("--cap", type=float, default=3, help="seconds for a peer's first step")
    parser.add_argument("--json", type=Path, help="where to save the times")
    parser.add_argument("--chart", type=Path, help="where to save a chart")
    return parser.parse_args()


def default_peers(options):
    if options.inside:
        return ["lax"]
    paddle = not options.channel_last and options.dtype != "bfloat16"
    return ["torch", *["paddle"] * (paddle and "network" not in (options.family or ())), "lax"]


def measure(workers, case, train, options):
    """Each library's median milliseconds (None if capped), and its distance from our results."""
    ours, *peers = workers
    patience = options.cap * (20 if case.family == "network" else 1)
    results = {ours: ours.prepare(case, train, None)}
    results |= {peer: peer.prepare(case, train, patience) for peer in peers}
    times = {worker: [] for worker in workers if results[worker] is not None}
    for _ in range(options.rounds):
        for worker, taken in times.items():
            if sum(taken) < 1e3 * options.rounds * options.seconds * 3:
                taken += worker.time(options.seconds)

    comparable = [p for p in peers if p in times and (case.in_pytorch or p.library != "torch")]

    def distance(worker):
        pairs = zip(results[worker], results[ours])
        return max(np.linalg.norm(a - b) / np.linalg.norm(a) for a, b in pairs)

    return {
        "family": case.family,
        "name": case.name,
        "mode": "train" if train else "forward",
        "ms": {w.library: float(np.median(times[w])) if w in times else None for w in workers},
        "distance": {peer.library: float(distance(peer)) for peer in comparable},
    }


def main():
    options = parse()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow a peer's BLAS.
        os.environ.pop(name, None)
    chosen = [dataclasses.replace(case, inside=options.inside) for case in cases.selected(options)]
    workers, rows = [], []
    try:
        for library in ["jaxconv", *(options.peers or default_peers(options))]:
            workers.append(Worker(library))
        print(", ".join(dict.fromkeys(worker.description for worker in workers)), end="\n\n")
        print(report.header([worker.library for worker in workers]))
        for case in tqdm(chosen, unit="case", disable=None):
            rows += [measure(workers, case, train, options) for train in (False, True)]
            tqdm.write(report.line(*rows[-2:]))
    finally:
        for worker in workers:
            worker.close()
    print(report.summary(rows, 0.05 if options.dtype == "bfloat16" else 5e-3))
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    if options.chart:
        report.chart(rows, options.chart)


if __name__ == "__main__":
    main()
