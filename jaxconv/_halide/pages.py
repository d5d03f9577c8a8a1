"""Asks Linux for huge pages under a kernel's result, as NumPy does for its own large arrays.

XLA takes a large program's temporaries fresh from the system on every call. Faulting them in 4 KB at
a time can take longer than the arithmetic.
"""

import ctypes
import mmap

import numpy as np

HUGE_PAGE = 2**21


def prefer_huge(array: np.ndarray) -> None:
    """A hint, which changes no contents. It covers whole pages, or it would have no effect."""
    if hasattr(mmap, "MADV_HUGEPAGE"):
        start = array.ctypes.data
        first, stop = start - start % HUGE_PAGE, start + array.nbytes
        _madvise(first, stop + -stop % HUGE_PAGE - first, mmap.MADV_HUGEPAGE)


if hasattr(mmap, "MADV_HUGEPAGE"):
    signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    _madvise = signature(("madvise", ctypes.CDLL(None)))
