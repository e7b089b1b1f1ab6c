"""A server's memory: little of it held back by malloc, and no long pause to collect garbage."""

import ctypes
import gc
import sys

from linewarden.parallel import cpu_count

_M_ARENA_MAX = -8  # of glibc's malloc.h


def share_heaps() -> None:
    """Before threads start. Each would get a heap of its own, and keep what it had freed there."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, cpu_count())


def settle_in() -> None:
    """After loading. A full collection of all that would stop every thread for 100 ms."""
    gc.freeze()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)  # what compiling the models took and freed
