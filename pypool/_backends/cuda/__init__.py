"""Run jobs on an NVIDIA GPU, with the kernels in ``cuda/``. PyCUDA is imported on first use.

The files here are the two back ends and the device array. A call goes from a back end to
`programs`, which has ``planning/`` choose the kernels once, and ``launch/`` pack their arguments
and launch them on each run. Beneath both, ``runtime/`` talks to the driver.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..placement import is_on_cuda
from .array import DeviceArray
from .device_backend import DeviceBackend
from .exchange import imported
from .host_backend import HostBackend
from .runtime.compiler import describe_compilers, has_compiler
from .runtime.context import context_for, release_memory
from .runtime.driver import driver, missing_package

__all__ = [
    "DeviceArray",
    "DeviceBackend",
    "HostBackend",
    "backend_for",
    "describe",
    "imported",
    "is_installed",
    "release_memory",
]


def backend_for(device: str | None, arrays: Sequence[object]) -> DeviceBackend | HostBackend:
    """The back end for one call. `device` is None only if one of the `arrays` is on a device."""
    ordinal = None if device is None or device == "cuda" else int(device.removeprefix("cuda:"))
    if device is None or any(map(is_on_cuda, arrays)):
        return DeviceBackend(ordinal)
    return HostBackend(context_for(ordinal))


def is_installed() -> bool:
    """Whether the Python packages and a compiler are. It does not start the driver."""
    return missing_package() is None and has_compiler()


def describe() -> str:
    """One line on the state of CUDA. It does not start the driver, so forking stays safe."""
    if package := missing_package():
        return f"{package} is not installed"
    started = "in use" if driver.cache_info().currsize else "not used yet"
    return f"PyCUDA is installed and {started}; {describe_compilers()}"
