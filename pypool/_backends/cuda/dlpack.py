"""Read and make the capsules of DLPack, whose structs dlpack.h lays out."""

from __future__ import annotations

import ctypes
import importlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._core import TYPE_NAMES
from ..._spec.dtypes import DType, HostArray
from ..._spec.plan import Shape
from ..layout import dense_strides
from ..placement import DLPACK_CUDA

CUDA = DLPACK_CUDA
VERSION = (1, 0)
NO_ORDER = -1  # as a stream

_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
_FAMILIES = {code: family for family, code in _CODES.items()}
_READ_ONLY = 1


class Layout(NamedTuple):
    """How an array lies in memory."""

    shape: Shape
    strides: Shape  # in bytes
    dtype: DType


class Contents(NamedTuple):
    """The array that a capsule describes."""

    address: int
    ordinal: int  # of the card
    layout: Layout
    writable: bool  # False for an unversioned capsule, which cannot say


class _Tensor(ctypes.Structure):
    """DLTensor, with the members of its device and of its type written out."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),  # in elements; null stands for C order
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    """DLManagedTensorVersioned. The unversioned DLManagedTensor starts with its DLTensor."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def read(name: str, capsule: object) -> Contents:
    """Read the description of an array from its capsule. Errors call the array `name`.

    The capsule stays unconsumed, so its own destructor calls the producer's deleter.
    """
    label = _capsule_name(capsule)
    if label == b"dltensor":
        tensor, writable = _Tensor.from_address(_capsule_pointer(capsule, label)), False
    elif label == b"dltensor_versioned":
        managed = _VersionedTensor.from_address(_capsule_pointer(capsule, label))
        if managed.major != VERSION[0]:
            raise TypeError(
                f"{name} has DLPack version {managed.major}, but pypool reads {VERSION[0]}"
            )
        tensor, writable = managed.tensor, not managed.flags & _READ_ONLY
    else:
        raise TypeError(f"{name}.__dlpack__() gave a capsule named {label!r}")
    size = tensor.ndim * ctypes.sizeof(ctypes.c_int64)
    lengths = ctypes.string_at(tensor.shape, size)
    strides = ctypes.string_at(tensor.strides, size) if tensor.strides else None
    layout = _layout(name, lengths, strides, tensor.code, tensor.bits, tensor.lanes)
    return Contents(tensor.data + tensor.byte_offset, tensor.device_id, layout, writable)


@lru_cache(maxsize=1024)
def _layout(
    name: str, lengths: bytes, steps: bytes | None, code: int, bits: int, lanes: int
) -> Layout:
    """Decode a DLTensor's shape, strides and type. `lengths` and `steps` hold 64-bit integers."""
    family = _FAMILIES.get(code, f"DLPack's code {code} of size ")
    type_name = "bool" if (family, bits) == ("bool", 8) else f"{family}{bits}"
    dtype = named_dtype(name, type_name if lanes == 1 else f"{type_name}x{lanes}")
    shape = tuple(np.frombuffer(lengths, np.int64).tolist())
    if steps is None:
        return Layout(shape, dense_strides(shape, dtype.itemsize, tuple(range(len(shape)))), dtype)
    # CuPy divides a negative stride as an unsigned number. A product that wraps undoes that.
    return Layout(shape, tuple((np.frombuffer(steps, np.int64) * dtype.itemsize).tolist()), dtype)


def named_dtype(name: str, type_name: str) -> DType:
    """Give the dtype called `type_name`, or refuse the array `name` if pypool does not take it."""
    if type_name not in TYPE_NAMES:
        raise TypeError(f"{name} has dtype {type_name}; pypool takes {', '.join(TYPE_NAMES)}")
    if type_name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")
        except ImportError:
            raise TypeError(f"{name} is bfloat16, which needs `pip install ml_dtypes`") from None
    return np.dtype(type_name)


def capsule(outline: HostArray, address: int, ordinal: int, dtype: DType) -> object:
    """Make NumPy's capsule of an `outline` of the array, and correct its device and type.

    A consumer may call the deleter from any thread, and while Python ends. NumPy's can take that.
    """
    made = outline.__dlpack__()
    tensor = _Tensor.from_address(_capsule_pointer(made, b"dltensor"))
    tensor.data, tensor.byte_offset = address, 0
    tensor.device_type, tensor.device_id = CUDA, ordinal
    tensor.code = _CODES[dtype.name.rstrip("0123456789")]
    return made
