"""Arrays that touch a page that cannot be read, so that a stray access ends the process.

With PYPOOL_TEST_GUARD set to "start" or "end", `checks` puts that side of each input and each
`out` against such a page. pypool itself never reads the variable.
"""

import ctypes
import mmap
import os
import sys

import numpy as np

VARIABLE = "PYPOOL_TEST_GUARD"


def _forbid(address, size):
    place = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if sys.platform == "win32":
        no_access, before = 1, ctypes.c_ulong()
        if not ctypes.windll.kernel32.VirtualProtect(*place, no_access, ctypes.byref(before)):
            raise ctypes.WinError()
    elif ctypes.CDLL(None, use_errno=True).mprotect(*place, 0) != 0:  # 0 is PROT_NONE
        raise OSError(ctypes.get_errno(), "mprotect failed")


def guarded_like(array, side):
    """An array with the shape, type and memory order of `array`, dense and not yet filled."""
    page = mmap.PAGESIZE
    capacity = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, page + capacity + page), np.uint8)
    for offset in (0, page + capacity):
        _forbid(memory.ctypes.data + offset, page)
    first = {"start": page, "end": page + capacity - array.nbytes}[side]
    return np.ndarray(array.shape, array.dtype, memory, first, np.empty_like(array).strides)


def placed(array):
    """`array`, or a copy of it at a guard page if the variable asks for that."""
    side = os.environ.get(VARIABLE)
    if not side:
        return array
    copy = guarded_like(array, side)
    copy[...] = array
    return copy


def view_like(array, rng):
    """A copy in a random layout, whose lowest or highest byte touches a page that faults."""
    rank, size = array.ndim, array.itemsize
    order = [range(rank), reversed(range(rank)), rng.permutation(rank)][rng.integers(3)]
    gaps = rng.choice(["none", "crop", "step"])
    strides, stride = [0] * rank, size + (rng.random() < 0.1)  # as in a packed record
    for axis in reversed(list(order)):
        stride *= int(rng.choice([1, 1, 2, 3])) if gaps == "step" else 1
        strides[axis] = stride
        stride *= array.shape[axis] + (int(rng.integers(3)) if gaps == "crop" else 0)
    span = size + sum((n - 1) * s for n, s in zip(array.shape, strides, strict=True))
    memory = guarded_like(np.empty(span, "u1"), rng.choice(["start", "end"]))
    dtype = array.dtype.newbyteorder() if rng.random() < 0.2 else array.dtype
    view = np.ndarray(array.shape, dtype, memory, 0, strides)
    view = np.flip(view, np.flatnonzero(rng.random(rank) < 0.25).tolist())
    view[...] = array
    return view


def as_views(seed):
    """A function that turns each array that it gets into another kind of view."""
    rng = np.random.default_rng(seed)
    return lambda array: array if array.dtype.kind == "V" else view_like(array, rng)
