"""Time jaxconv beside its peers, each at its best: `python -m benchmarks`."""

import argparse
import dataclasses
import json
import os
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks import cases, report
from benchmarks.timing import KEPT_HEAP, LIBRARIES, Worker


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    cases.add_selection_options(parser)
    parser.add_argument("--inside", choices=["scan", "vmap"], help="against plain lax alone")
    parser.add_argument("--peers", nargs="+", choices=list(LIBRARIES)[1:])
    parser.add_argument("--rounds", type=int, default=3, help="turns that each library gets")
    parser.add_argument("--seconds", type=float, default=0.05, help="length of a turn")
    parser.add_argument("--cap", type=float, default=3, help="seconds for a peer's first step")
    parser.add_argument("--json", type=Path, help="where to save the times")
    parser.add_argument("--chart", type=Path, help="where to save a chart")
    return parser.parse_args()


PORTED = ("resample", "moves")  # These are timed against PyTorch and lax.


def default_peers(options):
    if options.inside:
        return ["lax"]
    if options.dtype != "float32":
        return ["torch", "lax"]
    last = "compiled" if options.family == ["network"] else "paddle"
    return ["no halide", "torch", "onnxruntime", last, "lax"]


def can_run(library, case, train):
    if library == "onnxruntime":
        uneven = "adaptive" in case.op or "fractional" in case.op  # ONNX has no such windows.
        return not (train or uneven or case.family in PORTED or case.args.get("batch_statistics"))
    return library != "paddle" or case.family not in ("network", "cliff", *PORTED)


def measure(workers, case, train, options):
    """Each library's median milliseconds in each layout, and its distance from our results."""
    results = {}
    for worker in filter(lambda worker: can_run(worker.library, case, train), workers):
        capped = worker.library in ("lax", "paddle")  # They can take minutes.
        patience = options.cap * (20 if case.family == "network" else 1) if capped else None
        layouts = LIBRARIES[worker.library].layouts
        for last in [case.channel_last] if options.layout and len(layouts) > 1 else layouts:
            found = worker.prepare(dataclasses.replace(case, channel_last=last), train, patience)
            if found is None:  # The worker has been restarted, and has lost its other layout.
                if results.pop((worker, not last), None):
                    other = dataclasses.replace(case, channel_last=not last)
                    results[worker, not last] = worker.prepare(other, train, None)
            else:
                results[worker, last] = found
    times = {entrant: [] for entrant in results}
    for _ in range(options.rounds):
        fastest = min((min(taken) for taken in times.values() if taken), default=np.inf)
        for (worker, last), taken in times.items():
            if not taken or min(taken) < max(2 * fastest, 1e3 * options.seconds):
                taken += worker.time(dataclasses.replace(case, channel_last=last), options.seconds)

    ms, distance = {worker.library: {} for worker in workers}, {}
    ours = next(iter(results.values()))
    for (worker, last), taken in times.items():
        ms[worker.library]["last" if last else "first"] = float(np.median(taken))
        if case.same_in(worker.library):
            pairs = zip(results[worker, last], ours)
            error = max(np.linalg.norm(a - b) / (np.linalg.norm(a) or 1) for a, b in pairs)
            distance[worker.library] = max(float(error), distance.get(worker.library, 0))
    mode = "train" if train else "forward"
    return {"family": case.family, "name": case.name, "mode": mode, "ms": ms, "distance": distance}


def main():
    options = parse()
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow a peer's BLAS.
        os.environ.pop(name, None)
    if options.family != ["network"]:  # Networks get the default allocator, as users' do.
        os.environ.update(KEPT_HEAP)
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
            if options.json:
                options.json.write_text(json.dumps(rows, indent=1))
    finally:
        for worker in workers:
            worker.close()
    print(report.summary(rows, 0.05 if options.dtype == "bfloat16" else 5e-3))
    if options.chart:
        report.chart(rows, options.chart)


if __name__ == "__main__":
    main()
