"""The element types that pypool takes, and the types of its results."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._core import TYPE_NAMES

DType = np.dtype[Any]
HostArray = NDArray[Any]  # a NumPy array of any type

_FLOATING = frozenset(name for name in TYPE_NAMES if "float" in name)
_BUILT_IN = {np.dtype(code).type for code in "?bBhHiIlLqQefd"}  # since `dtype.name` is slow

BOOL, UINT8, INT32, INT64, FLOAT64 = map(np.dtype, ("?", "u1", "i4", "i8", "f8"))


def is_time(dtype: DType) -> bool:
    return dtype.kind in "mM"


def is_complex(dtype: DType) -> bool:
    return dtype.type in (np.complex64, np.complex128)


def has_nan(dtype: DType) -> bool:
    return is_floating(dtype) or dtype.kind in "mMc"


def native(dtype: DType) -> DType:
    return dtype.newbyteorder("=") if is_time(dtype) else np.dtype(dtype.type)


def as_real(dtype: DType) -> DType:
    """The type in which the kernels see a time, or each part of a complex number."""
    if is_complex(dtype):
        return np.finfo(dtype).dtype
    return INT64 if is_time(dtype) else dtype


def type_number(dtype: DType | None) -> int:
    """The number by which the binding knows a type."""
    return -1 if dtype is None else TYPE_NAMES.index(dtype.name)


def numbered(number: int) -> DType:
    return np.dtype(TYPE_NAMES[number])


def _is_supported(dtype: DType) -> bool:
    # Going by name needs no import of ml_dtypes.
    return dtype.type in _BUILT_IN or dtype.type.__name__ in TYPE_NAMES


def supported(name: str, dtype: DType) -> DType:
    """`dtype` in native byte order, if pypool takes it."""
    if not _is_supported(dtype):
        raise TypeError(f"{name} has dtype {dtype}; pypool takes {', '.join(TYPE_NAMES)}")
    return native(dtype)


def numeric(name: str, value: object, or_complex: bool = False) -> DType:
    """The integer or floating type that an argument names."""
    try:
        dtype = np.dtype(cast(DTypeLike, value))
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a NumPy data type, not {value!r}") from None
    if dtype.kind == "b" or not (_is_supported(dtype) or (or_complex and is_complex(dtype))):
        raise TypeError(f"{name} must be one of {', '.join(TYPE_NAMES[1:])}, not {dtype}")
    return native(dtype)


def is_floating(dtype: DType) -> bool:
    return dtype.type.__name__ in _FLOATING


def require_floating(name: str, dtype: DType) -> None:
    if not is_floating(dtype):
        raise TypeError(f"{name} has dtype {dtype}, but gradients need a floating type")
