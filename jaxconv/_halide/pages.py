"""Asks Linux for huge pages around a kernel's result, as NumPy does for its own large arrays.

XLA takes a large program's temporaries fresh from the system on every call. Faulting them in 4 KB
at a time can take longer than the arithmetic.
"""

import ctypes
import mmap

import numpy as np

HUGE_PAGE = 2**21
AVAILABLE = hasattr(mmap, "MADV_HUGEPAGE")

if AVAILABLE:
    _signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    _madvise = _signature(("madvise", ctypes.CDLL(None)))


def prefer_huge(array: np.ndarray) -> None:
    """A hint, which changes no contents, and which the system is free to refuse.

    It reaches one array further each way, since XLA lays arrays of one size side by side, and a
    result's activation is the next to be written.
    """
    start = array.ctypes.data
    first, stop = start - array.nbytes, start + 2 * array.nbytes
    first, stop = first - first % HUGE_PAGE, stop + -stop % HUGE_PAGE
    _madvise(first, stop - first, mmap.MADV_HUGEPAGE)
