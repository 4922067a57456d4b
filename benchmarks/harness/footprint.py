"""Measure the memory that a call takes at its peak, to the page. It needs Linux and glibc."""

from __future__ import annotations

import ctypes
import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness.timing import Call

_PR_SET_THP_DISABLE = 41
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def peak_bytes(prepare: Callable[[], Call]) -> int:
    """What the call that `prepare` returns adds to a new process: heap, stacks and caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, prepare).result()


def _measure(prepare: Callable[[], Call]) -> int:
    # With one heap that never shrinks, what is resident afterwards is the peak.
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
        libc.mallopt(setting, value)
    call = prepare()
    libc.malloc_trim(ctypes.c_size_t(0))  # or else the call could hide in pages that were freed
    before = _resident()
    call()
    return _resident() - before


def _resident() -> int:
    [kib] = re.findall(r"^Anonymous: +(\d+) kB", Path("/proc/self/smaps_rollup").read_text(), re.M)
    return 1024 * int(kib)
