"""Run plans lazily on Dask arrays: each task runs the CPU back end on one block."""

from __future__ import annotations

from ..base import Backend
from .backend import DaskBackend


def backend_for(device: str | None) -> Backend:
    if device not in (None, "cpu"):
        raise ValueError(f"device is {device!r}, but Dask arrays are pooled on the CPU only")
    return DaskBackend()
