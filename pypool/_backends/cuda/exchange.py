"""Take in other libraries' device arrays, and hand results back, without copying."""

from __future__ import annotations

import importlib
import sys
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ..._spec.dtypes import DType, supported
from ..._spec.plan import Shape
from ..layout import dense_strides
from .array import DeviceArray
from .context import DEFAULT_STREAM, Context, context_for
from .driver import driver


def imported(name: str, array: Any) -> DeviceArray:
    """A view of anything that has ``__cuda_array_interface__``. Errors call it `name`."""
    if type(array) is DeviceArray:
        if array.streams:  # a layer may have kept this view since that stream was destroyed
            array.streams = _streams(array.base.__cuda_array_interface__)
        return array
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface is None:
        raise ValueError(
            f"{name} is a {type(array).__name__} on the host, but another array of this call is on "
            "a CUDA device: put them all on one device"
        )
    if interface.get("mask") is not None:
        raise TypeError(f"{name} has a mask, which pypool would ignore: fill it with NaN instead")
    address, read_only = interface["data"]
    shape, given_strides = tuple(interface["shape"]), interface.get("strides")
    dtype = _dtype(name, array, interface["typestr"])
    strides = _checked_strides(name, shape, given_strides and tuple(given_strides), dtype)
    if address % dtype.itemsize:
        raise ValueError(f"{name} is not aligned to its {dtype.itemsize}-byte elements: copy it")
    context = context_for(None) if 0 in shape else _owner(name, address)
    streams = _streams(interface)
    return DeviceArray(context, address, shape, strides, dtype, array, streams, not read_only)


def like(original: Any, array: DeviceArray) -> Any:
    """`array` as a GPUArray if `original` is one. Others could not count on a current context."""
    gpuarray = sys.modules.get("pycuda.gpuarray")
    if gpuarray is None or not isinstance(original, gpuarray.GPUArray):
        return array
    pointer = _pointer_holder()(array) if array.size else None
    with array.context.current():
        return gpuarray.GPUArray(array.shape, array.dtype, gpudata=pointer, strides=array.strides)


@cache
def _pointer_holder() -> Any:
    """The class of a GPUArray's `gpudata` that keeps one of pypool's arrays alive."""
    base: Any = driver().pycuda.PointerHolderBase

    class Pointer(base):  # type: ignore[misc]
        def __init__(self, array: DeviceArray) -> None:
            super().__init__()
            self._array = array

        def get_pointer(self) -> int:
            return self._array.address

    return Pointer


def _streams(interface: dict[str, Any]) -> tuple[int, ...]:
    stream = interface.get("stream") or DEFAULT_STREAM
    return () if stream == DEFAULT_STREAM else (stream,)


def _dtype(name: str, array: Any, typestr: str) -> DType:
    # The interface has no spelling for bfloat16, which shows there as two opaque bytes.
    if typestr[1:] == "V2" and str(getattr(array, "dtype", "")).endswith("bfloat16"):
        try:
            importlib.import_module("ml_dtypes")
        except ImportError:
            raise TypeError(f"{name} is bfloat16, which needs `pip install ml_dtypes`") from None
        return np.dtype("bfloat16")
    dtype = np.dtype(typestr)
    if supported(name, dtype) != dtype:
        raise TypeError(f"{name} has dtype {dtype}, but a device array needs native byte order")
    return dtype


@lru_cache(maxsize=1024)
def _checked_strides(name: str, shape: Shape, strides: Shape | None, dtype: DType) -> Shape:
    if not strides:
        return dense_strides(shape, dtype.itemsize, tuple(range(len(shape))))
    if len(strides) != len(shape) or any(stride % dtype.itemsize for stride in strides):
        raise ValueError(
            f"{name} has strides {strides} for shape {shape}, but a device array needs a multiple "
            f"of its {dtype.itemsize}-byte elements for each axis: copy it"
        )
    return strides


def _owner(name: str, address: int) -> Context:
    residence = driver().residence(address)
    if residence is None:
        raise ValueError(f"{name} points to {address:#x}, which is not memory that CUDA knows")
    context = context_for(residence.ordinal, residence.context)
    if residence.context not in (0, context.handle):
        raise ValueError(
            f"{name} belongs to a CUDA context that is not current in this thread: push it first"
        )
    return context
