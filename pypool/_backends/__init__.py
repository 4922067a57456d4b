"""The back ends, and the choice among them."""

from __future__ import annotations

import numpy as np

from .._spec.arguments import device_name
from .._spec.conversion import is_lazy
from .base import AnyBackend
from .cpu import CPU
from .placement import is_on_cuda


def backend_for(device: object, *arrays: object) -> AnyBackend:
    """The back end for one call. `arrays` are its inputs and outputs; None is passed over."""
    device = device_name(device)
    on_device = False
    for array in arrays:
        if array is None or type(array) is np.ndarray:
            continue
        if is_lazy(array):
            from . import dask

            return dask.backend_for(device)
        on_device = on_device or is_on_cuda(array)
    if device is None or device == "cpu":
        if not on_device:
            return CPU
        if device == "cpu":
            raise ValueError("device is 'cpu', but an array is on a CUDA device: copy it over")
    from . import cuda

    return cuda.backend_for(device, arrays)
