"""Asks Linux for huge pages for a program's temporaries, as NumPy does for its own large arrays.

XLA takes a large program's temporaries fresh from the system on every call, as one block. Faulting
them in 4 KB at a time can take longer than the arithmetic.
"""

import ctypes
import functools
import mmap
import re
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from jaxconv._ops import tuning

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


def hint(x: jax.Array) -> jax.Array:
    """A step that asks for huge pages around `x`, and gives True. XLA runs it once `x` is there."""
    hints = Hints()

    def run(_: Any, out: Any, x: Any) -> None:
        hints.prefer_huge(np.asarray(x))
        np.asarray(out)[...] = True

    return buffer_callback(run, jax.ShapeDtypeStruct((), bool))(x)


@functools.lru_cache(maxsize=1)
def _fresh_blocks(_period: float) -> list[range]:
    """A program's block comes back at the same address, so a recent list serves."""
    blocks = [range(0)]
    for start, stop in _ANONYMOUS.findall(MAPS.read_bytes()):
        start, stop = int(start, 16), int(stop, 16)
        joins = blocks[-1].stop == start  # A hint on a part of a mapping splits it.
        blocks.append(range(blocks.pop().start if joins else start, stop))
    return [block for block in blocks if len(block) > tuning.REUSED_BYTES and block.start % HEAP]
