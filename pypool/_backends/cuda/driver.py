"""Load PyCUDA and the CUDA driver on first use, and say what is missing."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import os
import shutil
import threading
from functools import cache
from typing import Any, NamedTuple

_LIBRARY = "libcuda.so.1"
_CONTEXT, _MEMORY_TYPE, _DEVICE_ORDINAL = 1, 2, 9  # of CUpointer_attribute
_POINTER_ATTRIBUTES = (ctypes.c_int * 3)(_CONTEXT, _MEMORY_TYPE, _DEVICE_ORDINAL)
_EVENT_DISABLE_TIMING = 2
_handle = ctypes.c_void_p


class Residence(NamedTuple):
    """Where memory lies. The context is 0 for memory that belongs to none, as a pool's does."""

    context: int
    ordinal: int


class _Answers(threading.local):
    """Room for the attributes of a pointer, which takes longer to make than they do to fetch."""

    def __init__(self) -> None:
        self.values = (ctypes.c_uint64 * 3)()
        first = ctypes.addressof(self.values)
        self.places = (ctypes.c_void_p * 3)(first, first + 8, first + 16)


class Driver:
    """PyCUDA's driver module, and the few calls that it lacks for other libraries' handles."""

    def __init__(self) -> None:
        if importlib.util.find_spec("pycuda") is None:
            raise RuntimeError("CUDA needs PyCUDA: run `pip install pycuda` (the extra [cuda])")
        try:
            self._library = ctypes.CDLL(_LIBRARY)
        except OSError as error:
            raise RuntimeError(
                f"CUDA needs NVIDIA's driver ({error}): install it from your distribution or "
                "https://www.nvidia.com/drivers, or start the container with `--gpus all`"
            ) from None
        try:
            self.pycuda: Any = importlib.import_module("pycuda.driver")
        except ImportError as error:
            raise RuntimeError(
                f"PyCUDA does not load ({error}): reinstall it with this machine's CUDA toolkit"
            ) from error
        try:
            self.pycuda.init()
        except self.pycuda.Error as error:
            raise RuntimeError(
                f"CUDA found no usable card ({error}): check `nvidia-smi` and "
                "CUDA_VISIBLE_DEVICES, and that this process was not forked from one that used CUDA"
            ) from None
        self._answers = _Answers()
        self.forked = False
        os.register_at_fork(after_in_child=lambda: setattr(self, "forked", True))

    def require_own_process(self) -> None:
        if self.forked:
            raise RuntimeError(
                "CUDA cannot be used in a process that was forked after CUDA started: "
                "use multiprocessing's 'spawn' or 'forkserver' start method"
            )

    def residence(self, address: int) -> Residence | None:
        """None if CUDA does not know the address."""
        self.require_own_process()
        asked = self._answers
        self._call("cuPointerGetAttributes", 3, _POINTER_ATTRIBUTES, asked.places, _handle(address))
        context, memory_type, ordinal = asked.values[:]
        return Residence(context, ordinal) if memory_type else None

    def new_event(self) -> ctypes.c_void_p:
        event = ctypes.c_void_p()
        self._call("cuEventCreate", ctypes.byref(event), _EVENT_DISABLE_TIMING)
        return event

    def order(self, event: ctypes.c_void_p, earlier: int, later: int) -> None:
        """Make one stream wait for what another holds now. The host does not wait."""
        self._call("cuEventRecord", event, _handle(earlier))
        self._call("cuStreamWaitEvent", _handle(later), event, 0)

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, name)(*arguments):
            raise RuntimeError(f"{name} failed with CUDA error {status}")


driver = cache(Driver)


def describe() -> str:
    """One line on the state of CUDA. It does not start the driver, so forking stays safe."""
    if importlib.util.find_spec("pycuda") is None:
        return "PyCUDA is not installed"
    nvcc = shutil.which("nvcc")
    started = "in use" if driver.cache_info().currsize else "not used yet"
    return f"PyCUDA is installed and {started}; nvcc is {nvcc or 'not on PATH'}"
