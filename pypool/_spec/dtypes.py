"""The element types that pypool takes, and the types of its results."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

DType = np.dtype[Any]

# In the order of the type numbers in pyx/cells.h. Going by name needs no import of ml_dtypes.
NAMES = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
)
_SIGNIFICAND_BITS = {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}

UINT8, UINT16, INT32, INT64, FLOAT64 = map(np.dtype, ("u1", "u2", "i4", "i8", "f8"))


@lru_cache(maxsize=256)
def supported(name: str, dtype: DType) -> DType:
    """`dtype` in native byte order, if pypool takes it."""
    if dtype.name not in NAMES:
        raise TypeError(f"{name} has dtype {dtype}; pypool takes {', '.join(NAMES)}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def numeric(name: str, value: Any) -> DType:
    """The integer or floating type that an argument spells."""
    try:
        dtype = np.dtype(value)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a NumPy data type, not {value!r}") from None
    return _numeric(name, dtype)


@lru_cache(maxsize=256)
def _numeric(name: str, dtype: DType) -> DType:
    if dtype.name not in NAMES[1:]:
        raise TypeError(f"{name} must be one of {', '.join(NAMES[1:])}, not {dtype}")
    return supported(name, dtype)


@lru_cache(maxsize=256)
def is_floating(dtype: DType) -> bool:
    return dtype.name in _SIGNIFICAND_BITS


def floating(dtype: DType) -> DType:
    """The type of an average or another computed result, as in ``numpy.mean``."""
    return dtype if is_floating(dtype) else FLOAT64


def require_floating(name: str, dtype: DType) -> None:
    if not is_floating(dtype):
        raise TypeError(f"{name} has dtype {dtype}, but gradients need a floating type")


def exposed_mask(cells: int, requested: DType | None, needs_minus_one: bool) -> DType:
    """The type of a mask that holds indices below `cells`."""
    if requested is None:
        return INT32 if cells <= 2**31 else INT64
    if is_floating(requested):
        largest = 2 ** _SIGNIFICAND_BITS[requested.name]
    else:
        largest = int(np.iinfo(requested).max)
    if cells - 1 > largest:
        raise ValueError(
            f"mask_dtype {requested} holds indices up to {largest}, but they reach {cells - 1}"
        )
    if needs_minus_one and requested.kind == "u":
        raise ValueError(f"mask_dtype {requested} cannot hold the -1 of a window of only NaN")
    return requested


def compact_mask(taps: int) -> DType | None:
    """The type of a mask of tap numbers, or None where indices would be no larger."""
    return UINT8 if taps <= 0xFF else UINT16 if taps <= 0xFFFF else None
