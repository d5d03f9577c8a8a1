"""The clock, and one process per library so that their thread pools never meet."""

import functools
import importlib
import multiprocessing
import os
import signal
import time

import numpy as np

MODULES = {"jaxconv": "on_jax", "lax": "on_jax", "torch": "on_torch", "paddle": "on_paddle"}


def sample(step, seconds):
    """Milliseconds of each call, for at least one call and about this long."""
    times, deadline = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def _serve(library, pipe):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The libraries share one GPU.
    module = importlib.import_module(f"benchmarks.libraries.{MODULES[library]}")
    prepare = functools.partial(module.prepare, lax=True) if library == "lax" else module.prepare
    pipe.send(module.describe())
    while True:
        request = pipe.recv()
        if isinstance(request, tuple):
            step, results = prepare(*request)
            pipe.send([np.ravel(x)[:: max(x.size // 4093, 1) | 1] for x in results(step())])
        else:
            if sample(step, min(request, 0.02))[0] > 1e3 * 10 * request:
                request = 0  # The first calls after a pause are cold. Slow ones need only one more.
            pipe.send(sample(step, request))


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

    def time(self, seconds):
        return self._ask(seconds, None)

    def close(self):
        self._process.kill()
        self._process.join()
