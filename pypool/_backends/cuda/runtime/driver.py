"""Load the CUDA driver on first use, say what is missing, and make the calls that PyCUDA lacks.

PyCUDA takes only streams and events of its own making. Whatever may involve another library's goes
through NVIDIA's ``cuda.bindings``, which takes plain handles.
"""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

_PACKAGES = {"PyCUDA": "pycuda", "cuda-bindings": "cuda.bindings"}  # and their modules


def missing_package() -> str | None:
    """The name of a Python package that CUDA needs and that is not installed."""
    for package, module in _PACKAGES.items():
        try:
            if importlib.util.find_spec(module) is None:
                return package
        except ModuleNotFoundError:  # not even the module's parent is there
            return package
    return None


class Residence(NamedTuple):
    """Where an address lies."""

    context: int  # its handle, or 0 for memory that belongs to no context, as a pool's does
    ordinal: int  # of the card


class Driver:
    """`pycuda` is PyCUDA's driver module. The methods take handles and addresses as integers.

    Those that use a stream, an event or a module need its context to be current.
    """

    def __init__(self) -> None:
        if package := missing_package():
            raise RuntimeError(
                f"CUDA needs {package}: run `pip install {package.lower()}` (the extra [cuda])"
            )
        try:
            ctypes.CDLL("libcuda.so.1")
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
        self._api: Any = importlib.import_module("cuda.bindings.driver")
        attributes = self._api.CUpointer_attribute
        self._residence_attributes = (
            attributes.CU_POINTER_ATTRIBUTE_CONTEXT,
            attributes.CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            attributes.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        )
        self.forked = False
        os.register_at_fork(after_in_child=lambda: setattr(self, "forked", True))

    def require_own_process(self) -> None:
        if self.forked:
            raise RuntimeError(
                "CUDA cannot be used in a process that was forked after CUDA started: "
                "use multiprocessing's 'spawn' or 'forkserver' start method"
            )

    def residence(self, address: int) -> Residence | None:
        """Find the context and the card of an address, or give None if CUDA does not know it."""
        if self.forked:
            self.require_own_process()
        wanted = self._residence_attributes
        (answers,) = checked_call(self._api.cuPointerGetAttributes, len(wanted), wanted, address)
        context, memory_type, ordinal = answers
        return Residence(int(context), ordinal) if memory_type else None

    def context_id(self, handle: int) -> int:
        """A number that no other context of this process has had or will have."""
        (number,) = checked_call(self._api.cuCtxGetId, handle)
        return int(number)

    def has_active_primary_context(self, ordinal: int) -> bool:
        (card,) = checked_call(self._api.cuDeviceGet, ordinal)
        _flags, active = checked_call(self._api.cuDevicePrimaryCtxGetState, card)
        return bool(active)

    def load_function(self, code: bytes, name: str) -> object:
        """Load a module for good, and give its kernel of this name, as `launch` takes it."""
        (module,) = checked_call(self._api.cuModuleLoadData, code)
        (function,) = checked_call(self._api.cuModuleGetFunction, module, name.encode())
        return function

    def launch(
        self, function: object, blocks: int, threads: int, stream: int, argument: bytes
    ) -> None:
        """Launch a kernel that has one `argument`, on a one-dimensional grid."""
        # The driver wants an array with a pointer to each argument. This is such an array, of one.
        pointers = ctypes.c_char_p(argument)
        grid, block, shared_bytes, extra = (blocks, 1, 1), (threads, 1, 1), 0, 0
        arguments = *grid, *block, shared_bytes, stream, ctypes.addressof(pointers), extra
        checked_call(self._api.cuLaunchKernel, function, *arguments)

    def zero(self, address: int, size: int, stream: int) -> None:
        checked_call(self._api.cuMemsetD8Async, address, 0, size, stream)

    def upload(self, address: int, content: bytes, stream: int) -> None:
        """The driver has taken its own copy of pageable memory when this returns."""
        checked_call(self._api.cuMemcpyHtoDAsync, address, content, len(content), stream)

    def download(self, address: int, size: int, stream: int) -> bytearray:
        """Wait for the work on `stream`, and give the bytes that it has left at `address`."""
        content = bytearray(size)
        checked_call(self._api.cuMemcpyDtoHAsync, content, address, size, stream)
        checked_call(self._api.cuStreamSynchronize, stream)
        return content

    def new_event(self) -> object:
        flags = self._api.CUevent_flags.CU_EVENT_DISABLE_TIMING
        (event,) = checked_call(self._api.cuEventCreate, flags)
        return event

    def record(self, event: object, stream: int) -> None:
        checked_call(self._api.cuEventRecord, event, stream)

    def wait(self, stream: int, event: object) -> None:
        """Make `stream` wait for `event`. The host does not wait."""
        checked_call(self._api.cuStreamWaitEvent, stream, event, 0)

    def is_pending(self, event: object) -> bool:
        (status,) = self._api.cuEventQuery(event)
        return bool(status == self._api.CUresult.CUDA_ERROR_NOT_READY)

    def is_capturing(self, stream: int) -> bool:
        (status,) = checked_call(self._api.cuStreamIsCapturing, stream)
        return bool(status != self._api.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE)

    @contextmanager
    def beside_capture(self) -> Iterator[None]:
        """Allow calls such as allocation, which would otherwise spoil any thread's capture."""
        exchange = self._api.cuThreadExchangeStreamCaptureMode
        relaxed = self._api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        (before,) = checked_call(exchange, relaxed)
        try:
            yield
        finally:
            checked_call(exchange, before)


def checked_call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> list[Any]:
    """Call a function of the bindings, check its status, and give its other results."""
    status, *results = function(*arguments)
    if status:
        raise RuntimeError(f"{function.__name__} failed with {status.name}")
    return results


driver = cache(Driver)
