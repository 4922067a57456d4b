"""Load PyCUDA and the CUDA driver on first use, and say what is missing."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import os
import threading
from functools import cache
from typing import Any

_LIBRARY = "libcuda.so.1"
_CONTEXT, _MEMORY_TYPE, _DEVICE_ORDINAL = 1, 2, 9  # of CUpointer_attribute
_POINTER_ATTRIBUTES = (ctypes.c_int * 3)(_CONTEXT, _MEMORY_TYPE, _DEVICE_ORDINAL)
_EVENT_DISABLE_TIMING = 2
_CAPTURE_MODE_RELAXED = 2
_NON_BLOCKING = 1
_NOT_READY = 600
_handle = ctypes.c_void_p
_word_at = ctypes.c_size_t.from_address

# The way from a pycuda.driver.Stream to its handle, in bytes: Boost.Python's instance::objects,
# that holder's pointer to PyCUDA's C++ stream, and the stream's m_stream.
_HOLDER, _HELD, _STREAM_HANDLE = object.__basicsize__ + 24, 16, 32


class _Answers(threading.local):
    """Room for the attributes of a pointer, which takes longer to make than they do to fetch."""

    def __init__(self) -> None:
        values = (ctypes.c_uint64 * 3)()
        first = ctypes.addressof(values)
        self.room = values, (ctypes.c_void_p * 3)(first, first + 8, first + 16)


class _RelaxedCapture:
    __slots__ = ("_exchange", "_mode")

    def __init__(self, exchange: Any) -> None:
        self._exchange, self._mode = exchange, ctypes.byref(ctypes.c_int(_CAPTURE_MODE_RELAXED))

    def __enter__(self, *_: object) -> None:
        if status := self._exchange(self._mode):
            raise _failure("cuThreadExchangeStreamCaptureMode", status)

    __exit__ = __enter__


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
                f"PyCUDA does not load ({error}): put the libraries of the CUDA toolkit that built "
                "it on LD_LIBRARY_PATH, or reinstall it with this machine's toolkit"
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

    def residence(self, address: int) -> tuple[int, int] | None:
        """The context and the card, or None if CUDA does not know the address.

        The context is 0 for memory that belongs to none, as a pool's does.
        """
        if self.forked:
            self.require_own_process()
        values, places = self._answers.room
        ask = self._library.cuPointerGetAttributes
        if status := ask(3, _POINTER_ATTRIBUTES, places, _handle(address)):
            raise _failure("cuPointerGetAttributes", status)
        return (values[0], values[2]) if values[1] else None

    def context_id(self, handle: int) -> int:
        """A number that no other context of this process has had or will have."""
        number = ctypes.c_ulonglong()
        self._call("cuCtxGetId", _handle(handle), ctypes.byref(number))
        return number.value

    def has_active_primary_context(self, ordinal: int) -> bool:
        card, flags, active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
        self._call("cuDeviceGet", ctypes.byref(card), ordinal)
        self._call("cuDevicePrimaryCtxGetState", card, ctypes.byref(flags), ctypes.byref(active))
        return bool(active.value)

    def new_event(self) -> ctypes.c_void_p:
        event = ctypes.c_void_p()
        self._call("cuEventCreate", ctypes.byref(event), _EVENT_DISABLE_TIMING)
        return event

    def record(self, event: ctypes.c_void_p, stream: int) -> None:
        self._call("cuEventRecord", event, _handle(stream))

    def wait(self, stream: int, event: ctypes.c_void_p) -> None:
        """The stream waits. The host does not."""
        self._call("cuStreamWaitEvent", _handle(stream), event, 0)

    def is_pending(self, event: ctypes.c_void_p) -> bool:
        return bool(self._library.cuEventQuery(event) == _NOT_READY)

    def is_capturing(self, stream: int) -> bool:
        status = ctypes.c_int()
        self._call("cuStreamIsCapturing", _handle(stream), ctypes.byref(status))
        return bool(status.value)

    def beside_capture(self) -> _RelaxedCapture:
        """Around calls such as allocation, which would otherwise spoil any thread's capture."""
        return _RelaxedCapture(self._library.cuThreadExchangeStreamCaptureMode)

    def external_stream(self, handle: int) -> Any:
        """Another library's stream as a PyCUDA Stream, which must never be dropped.

        PyCUDA launches only on its own Stream objects, and has no way to make one from a handle.
        So this makes one, and puts the handle in the place of its own.
        """
        stream = self.pycuda.Stream(_NON_BLOCKING)
        own, place = stream.handle, None
        if type(type(stream)).__module__ == "Boost.Python":
            holder = _word_at(id(stream) + _HOLDER).value
            place = _word_at(_word_at(holder + _HELD).value + _STREAM_HANDLE)
        if place is None or place.value != own:
            raise RuntimeError(
                "pypool cannot give this version of PyCUDA another library's stream: "
                "run `pip install pycuda==2026.1`, or call pypool on the default stream"
            )
        self._call("cuStreamDestroy_v2", _handle(own))
        place.value = handle
        return stream

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, name)(*arguments):
            raise _failure(name, status)


def _failure(name: str, status: int) -> RuntimeError:
    return RuntimeError(f"{name} failed with CUDA error {status}")


driver = cache(Driver)
