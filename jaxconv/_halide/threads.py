"""Keeps Halide's workers off the core of the thread that calls a kernel, on Linux.

After each of its own steps, one of XLA's threads spins for a while. A worker that wakes then finds
no idle core and queues behind its caller, where it stays long after the spinning has ended.
"""

import contextlib
import ctypes
import os
import threading
from pathlib import Path

import halide as hl
import numpy as np

NAME = b"jaxconv-halide"
OWN_NAME = Path("/proc/thread-self/comm")
AVAILABLE = hasattr(os, "sched_setaffinity") and os.access(OWN_NAME, os.W_OK)

if AVAILABLE:
    _own_core = ctypes.PYFUNCTYPE(ctypes.c_int)(("sched_getcpu", ctypes.CDLL(None)))


class Workers:
    """Halide's threads. If the program has started them already, they are left alone."""

    def __init__(self) -> None:
        task, nothing = hl.Var(), hl.Func()
        nothing[task] = 0
        self._nothing = nothing.parallel(task).compile_to_callable([])
        self._starting = threading.Lock()
        self._avoided: set[int] = set()
        self.ids: list[int] | None = None

    def _start(self) -> list[int]:
        """On one of XLA's threads, from which they also inherit to flush subnormal numbers."""
        own = OWN_NAME.read_bytes().removesuffix(b"\n")
        OWN_NAME.write_bytes(NAME)  # New threads inherit it, which tells them from all others.
        try:
            self._nothing(np.empty(2, np.int32))
        finally:
            OWN_NAME.write_bytes(own)
        return [int(id) for id in os.listdir("/proc/self/task") if _name(id) == NAME]

    def make_way(self) -> None:
        with self._starting:
            if self.ids is None:
                self.ids = self._start()
        if (core := {_own_core()}) == self._avoided:
            return
        earlier, self._avoided = self._avoided, core
        for worker in self.ids:
            with contextlib.suppress(OSError):  # It may have no other core.
                os.sched_setaffinity(worker, (os.sched_getaffinity(worker) | earlier) - core)


def _name(thread: str) -> bytes | None:
    with contextlib.suppress(OSError):  # It may have ended.
        return Path("/proc/self/task", thread, "comm").read_bytes().strip()
