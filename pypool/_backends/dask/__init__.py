"""Run jobs lazily on Dask arrays: each task runs the CPU back end on one block."""

from __future__ import annotations

import dask.array as da

from ..._spec.planning import Job
from ..base import Backend
from .arrays import DaskArray
from .backend import DaskBackend


def backend_for(device: str | None) -> Backend[DaskArray, Job]:
    if device not in (None, "cpu"):
        raise ValueError(f"device is {device!r}, but Dask arrays are pooled on the CPU only")
    if da.Array is not da.core.Array:
        raise TypeError(
            "pypool does not take the Dask arrays of the setting array.query-planning: "
            "turn it off before dask.array is imported"
        )
    return DaskBackend()
