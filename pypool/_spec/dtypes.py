"""The element types that pypool takes, and the types of its results."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._core import TYPE_NAMES

DType = np.dtype[Any]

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


def type_number(dtype: DType | None) -> int:
    """The binding's."""
    return -1 if dtype is None else TYPE_NAMES.index(dtype.name)


def _is_supported(dtype: DType) -> bool:
    # Going by name needs no import of ml_dtypes.
    return dtype.type in _BUILT_IN or dtype.type.__name__ in TYPE_NAMES


def supported(name: str, dtype: DType) -> DType:
    """`dtype` in native byte order, if pypool takes it."""
    if not _is_supported(dtype):
        raise TypeError(f"{name} has dtype {dtype}; pypool takes {', '.join(TYPE_NAMES)}")
    return native(dtype)


def numeric(name: str, value: Any, or_complex: bool = False) -> DType:
    """The integer or floating type that an argument spells."""
    try:
        dtype = np.dtype(value)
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


def exposed_mask(cells: int, requested: DType | None, needs_minus_one: bool) -> DType:
    """The type of a mask that holds indices below `cells`."""
    if requested is None:
        return np.dtype(TYPE_NAMES[_core.index_mask_type(cells)])
    largest = _core.largest_index(type_number(requested))
    if cells - 1 > largest:
        raise ValueError(
            f"mask_dtype {requested} holds indices up to {largest}, but they reach {cells - 1}"
        )
    if needs_minus_one and requested.kind == "u":
        raise ValueError(f"mask_dtype {requested} cannot hold the -1 of a window without a winner")
    return requested


def compact_mask(taps: int) -> DType | None:
    """The type of a mask of tap numbers, or None where indices would be no larger."""
    number = _core.compact_mask_type(taps)
    return None if number < 0 else np.dtype(TYPE_NAMES[number])
