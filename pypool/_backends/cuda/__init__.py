"""Run plans on an NVIDIA GPU, with the kernels in ``cuda/``. PyCUDA is imported on first use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..dense import DenseBackend
from .array import DeviceArray
from .context import context_for
from .device_backend import DeviceBackend
from .driver import describe
from .host_backend import HostBackend

__all__ = ["DeviceArray", "backend_for", "describe"]


def backend_for(device: str | None, arrays: Sequence[Any]) -> DenseBackend:
    """The back end for one call. `device` is None only if one of the `arrays` is on a device."""
    ordinal = None if device is None or device == "cuda" else int(device.removeprefix("cuda:"))
    if device is None or any(hasattr(array, "__cuda_array_interface__") for array in arrays):
        return DeviceBackend(ordinal)
    return HostBackend(context_for(ordinal))
