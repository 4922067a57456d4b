"""The back ends, and the choice among them."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .base import Backend
from .cpu import CPU


def backend_for(device: str | None, *arrays: Any) -> Backend:
    """The back end for one call. `arrays` are its inputs and outputs; None is passed over."""
    if device is not None and not isinstance(device, str):
        raise TypeError(f"device must be None, 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    on_device = False
    for array in arrays:
        if array is None or type(array) is np.ndarray:
            continue
        lazy = sys.modules.get("dask.array")
        if lazy is not None and isinstance(array, lazy.Array):
            from . import dask

            return dask.backend_for(device)
        on_device = on_device or hasattr(array, "__cuda_array_interface__")
    if device is None or device == "cpu":
        if not on_device:
            return CPU
        if device == "cpu":
            raise ValueError("device is 'cpu', but an array is on a CUDA device: copy it over")
    elif device != "cuda" and not (device.startswith("cuda:") and device[5:].isdecimal()):
        raise ValueError(f"device must be None, 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    from . import cuda

    return cuda.backend_for(device, arrays)
