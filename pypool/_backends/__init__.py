"""The back ends, and the choice among them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from .._spec.arguments import device_name
from .._spec.conversion import is_lazy
from .base import AnyBackend
from .cpu import CPU
from .placement import is_on_cuda


def backend_for(device: object, *arrays: object) -> AnyBackend:
    """The back end for one call. `arrays` are its inputs and outputs; None is passed over."""
    name = None if device is None else device_name(device)
    on_device = False
    for array in arrays:
        if array is None or type(array) is np.ndarray:
            continue
        if is_on_cuda(array):
            on_device = True
        elif is_lazy(array):
            from . import dask

            return dask.backend_for(name)
    if name is None or name == "cpu":
        if not on_device:
            return CPU
        if name == "cpu":
            raise ValueError("device is 'cpu', but an array is on a CUDA device: copy it over")
    return _cuda_chooser()(name, arrays)


@cache
def _cuda_chooser() -> Callable[[str | None, Sequence[object]], AnyBackend]:
    """Import the CUDA back end on first use. An import statement in each call would be slow."""
    from . import cuda

    return cuda.backend_for
