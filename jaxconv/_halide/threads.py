"""Keeps Halide's workers off the core of the thread that calls a kernel, on Linux.

After each of its own steps, one of XLA's threads spins for a while. A worker that wakes then finds
no idle core and queues behind its caller, where it stays long after the spinning has ended.
"""

import contextlib
import ctypes
import os
from pathlib import Path

import halide as hl

NAME = b"jaxconv-halide"
OWN_NAME = Path("/proc/thread-self/comm")
AVAILABLE = hasattr(os, "sched_setaffinity") and os.access(OWN_NAME, os.W_OK)

if AVAILABLE:
    _own_core = ctypes.PYFUNCTYPE(ctypes.c_int)(("sched_getcpu", ctypes.CDLL(None)))


class Workers:
    """Starts Halide's threads. If the program has done so already, they are left alone."""

    def __init__(self) -> None:
        task, nothing, own = hl.Var(), hl.Func(), OWN_NAME.read_bytes().removesuffix(b"\n")
        nothing[task] = 0
        OWN_NAME.write_bytes(NAME)  # New threads inherit it, which tells them from all others.
        try:
            nothing.parallel(task).realize([2])
        finally:
            OWN_NAME.write_bytes(own)
        self.ids = [int(id) for id in os.listdir("/proc/self/task") if _name(id) == NAME]
        self._avoided: set[int] = set()

    def make_way(self) -> None:
        if (core := {_own_core()}) == self._avoided:
            return
        earlier, self._avoided = self._avoided, core
        for worker in self.ids:
            with contextlib.suppress(OSError):  # It may have no other core.
                os.sched_setaffinity(worker, (os.sched_getaffinity(worker) | earlier) - core)


def _name(thread: str) -> bytes | None:
    with contextlib.suppress(OSError):  # It may have ended.
        return Path("/proc/self/task", thread, "comm").read_bytes().strip()
