"""Check the arrays of a call against what its plan expects."""

from __future__ import annotations

from typing import Any

from .._backends.base import Array, Backend, Result
from .._spec.dtypes import DType, supported
from .._spec.plan import Shape


def checked_input(backend: Backend, name: str, array: Any, shape: Shape | None = None) -> Array:
    view = backend.view(name, array)
    supported(name, view.dtype)
    if shape is not None and view.shape != shape:
        raise ValueError(f"{name} has shape {view.shape}, but must have shape {shape}")
    return view


def checked_mask(backend: Backend, mask: Any, shape: Shape) -> Array:
    if mask is None:
        raise TypeError("mask must be an array of indices, not None")
    view = checked_input(backend, "mask", mask, shape)
    if view.dtype.kind == "b":
        raise TypeError("mask has dtype bool, but must hold indices")
    return view


def checked_result(backend: Backend, name: str, out: Any, shape: Shape, dtype: DType) -> Result:
    if out is None:
        return Result(dtype)
    view = backend.view_out(name, out)
    if view.shape != shape:
        raise ValueError(f"{name} has shape {view.shape}, but the result has shape {shape}")
    if supported(name, view.dtype) != dtype:
        raise TypeError(f"{name} has dtype {view.dtype}, but the result has dtype {dtype}")
    return Result(dtype, view)


def split_out(out: Any, exposes_mask: bool) -> tuple[Any, Any]:
    """The places for the values and for the mask."""
    if not isinstance(out, (tuple, list)):
        return out, None
    if not exposes_mask:
        raise TypeError(f"out must be an array without return_mask, not a {type(out).__name__}")
    if len(out) != 2:
        raise ValueError(f"out must be an array or a (values, mask) pair, not {len(out)} entries")
    return out[0], out[1]


def handed_back(backend: Backend, out: Any, written: Array | None) -> Any:
    """The caller's own `out` object, or else the fresh result."""
    if out is not None or written is None:
        return out
    return backend.export(written)
