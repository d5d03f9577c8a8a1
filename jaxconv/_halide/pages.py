"""Asks Linux for huge pages around a kernel's result, as NumPy does for its own large arrays.

XLA takes a large program's temporaries fresh from the system on every call, as one block. Faulting
them in 4 KB at a time can take longer than the arithmetic.
"""

import ctypes
import functools
import mmap
import re
import time
from pathlib import Path

import numpy as np

from jaxconv._halide import tuning

HUGE_PAGE = 2**21
HEAP = 64 * 2**20  # The heaps that malloc keeps for threads start at multiples of this.
MAPS = Path("/proc/self/maps")
AVAILABLE = hasattr(mmap, "MADV_HUGEPAGE") and MAPS.exists()

_ANONYMOUS = re.compile(rb"^(\w+)-(\w+) rw-p 0+ 00:00 0 *$", re.MULTILINE)

if AVAILABLE:
    _signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    _madvise = _signature(("madvise", ctypes.CDLL(None)))


class Hints:
    """For one step of a program. A hint changes no contents, and the system may refuse it."""

    def __init__(self) -> None:
        self._last = 0.0

    def prefer_huge(self, array: np.ndarray) -> None:
        """For the array, one more of its size each way, and any fresh block that holds it.

        XLA lays arrays of one size side by side, and a result's activation is written next.
        """
        if (now := time.monotonic()) < self._last + tuning.HINT_SECONDS:
            return
        self._last, start = now, array.ctypes.data
        first, stop = start - array.nbytes, start + 2 * array.nbytes
        for block in _fresh_blocks(now // tuning.MAPS_SECONDS):
            if start in block:
                first, stop = min(first, block.start), max(stop, block.stop)
        first, stop = first - first % HUGE_PAGE, stop + -stop % HUGE_PAGE
        _madvise(first, stop - first, mmap.MADV_HUGEPAGE)


@functools.lru_cache(maxsize=1)
def _fresh_blocks(_period: float) -> list[range]:
    """A program's block comes back at the same address, so a recent list serves."""
    blocks = [range(0)]
    for start, stop in _ANONYMOUS.findall(MAPS.read_bytes()):
        start, stop = int(start, 16), int(stop, 16)
        joins = blocks[-1].stop == start  # A hint on a part of a mapping splits it.
        blocks.append(range(blocks.pop().start if joins else start, stop))
    return [block for block in blocks if len(block) > tuning.REUSED_BYTES and block.start % HEAP]
