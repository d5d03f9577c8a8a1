"""The clock, and one process per library so that their thread pools never meet."""

import importlib
import multiprocessing
import os
import signal
import sys
import time
from typing import NamedTuple

import numpy as np


class Library(NamedTuple):
    module: str
    options: tuple = ()
    layouts: tuple = (False, True)  # Whether channel-last.


LIBRARIES = {
    "jaxconv": Library("on_jax"),
    "no halide": Library("on_jax"),  # jaxconv, as installed without the extra.
    "torch": Library("on_torch"),
    "compiled": Library("on_torch", (True,), (True,)),  # It turns convolutions channel-last anyway.
    "onnxruntime": Library("on_onnxruntime", layouts=(False,)),
    "paddle": Library("on_paddle", layouts=(False,)),
    "lax": Library("on_jax", (True,)),
}


# Without this, page faults slow a single layer by up to 30 times, and most of all the peers'.
KEPT_HEAP = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    "MALLOC_ARENA_MAX": "1",
}


def sample(step, seconds):
    """Milliseconds of each call, for at least one call and about this long."""
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def warm_up(step):
    """A kept heap takes a few calls to stop growing, and until then each touches fresh pages."""
    deadline = time.perf_counter() + 1
    for _ in range(6):
        if time.perf_counter() < deadline:
            step()


def _serve(library, pipe):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The libraries share one GPU.
    if library == "no halide":
        sys.modules["halide"] = None
    module = importlib.import_module(f"benchmarks.libraries.{LIBRARIES[library].module}")
    pipe.send(module.describe())
    steps, cold = {}, set()
    while True:
        case, request = pipe.recv()
        if isinstance(request, bool):
            steps[case.channel_last], results = module.prepare(
                case, request, *LIBRARIES[library].options
            )
            found = results(steps[case.channel_last]())
            pipe.send([np.ravel(x)[:: max(x.size // 4093, 1) | 1].astype(float) for x in found])
            del found
            cold.add(case.channel_last)
        else:
            if case.channel_last in cold:
                warm_up(steps[case.channel_last])
                cold.remove(case.channel_last)
            sample(steps[case.channel_last], min(request, 0.02))  # Calls after a pause are cold.
            pipe.send(sample(steps[case.channel_last], request))


class Worker:
    """A library's process. It is stopped between requests, so no idle thread can spin."""

    def __init__(self, library):
        self.library = library
        self._start()

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(self.library, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self.description = self._pipe.recv()
        os.kill(self._process.pid, signal.SIGSTOP)

    def _ask(self, request, patience):
        if not self._process.is_alive():
            raise RuntimeError(f"{self.library} died, with exit code {self._process.exitcode}")
        os.kill(self._process.pid, signal.SIGCONT)
        self._pipe.send(request)
        if not self._pipe.poll(patience):
            self.close()
            self._start()
            return None
        reply = self._pipe.recv()
        os.kill(self._process.pid, signal.SIGSTOP)
        return reply

    def prepare(self, case, train, patience):
        """Compile and run once. Returns a sample of each result, or None if out of patience."""
        return self._ask((case, train), patience)

    def time(self, case, seconds):
        return self._ask((case, seconds), None)

    def close(self):
        self._process.kill()
        self._process.join()
