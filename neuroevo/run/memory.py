"""Keeping glibc from handing each generation's arrays back to the system, which is slow."""

import ctypes
import functools
import os
import platform

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@functools.cache
def keep_freed_memory() -> None:
    """Have the process keep some tens of megabytes for reuse. See mallopt(3)."""
    # glibc keeps twice the largest block that was ever freed.
    np.empty(16_000_000, np.uint8)
    # This variable, which Dask's nanny sets, switches that off. So the same limits are set by hand.
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_TRIM_THRESHOLD, 2**25), (_M_MMAP_THRESHOLD, 2**24)):
            ctypes.CDLL(None).mallopt(option, size)
