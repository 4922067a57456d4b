"""Parse the special values: nodata, fill and pad_value."""

from __future__ import annotations

import datetime
import numbers
from typing import SupportsComplex, SupportsFloat, cast

import numpy as np

from .conversion import unmasked
from .dtypes import INT64, DType, has_nan, is_time

# One value as a caller may give it.
Scalar = complex | np.generic | datetime.date | datetime.timedelta

_TIMES = (np.datetime64, np.timedelta64, datetime.date, datetime.timedelta)


def scalar(name: str, value: object) -> Scalar:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = unmasked(name, value)[()]
    is_number = isinstance(value, np.generic) and value.dtype.kind not in "OSU"
    if not (is_number or isinstance(value, (numbers.Complex, *_TIMES))):
        raise TypeError(f"{name} must be one number, not {value!r}")
    return cast(Scalar, value)


def cannot_hold(name: str, value: object, owner: str, dtype: DType) -> str:
    """The message for a special value that is not one of the `owner` array's type."""
    return f"{name} is {value!r}, which {owner} of dtype {dtype} cannot hold"


def as_number(name: str, value: Scalar, owner: str, dtype: DType) -> complex:
    """The Python number that stands for `value` in an array of `dtype`.

    A time becomes its count of units. The planner decides whether the type can hold the number.
    """
    refusal = cannot_hold(name, value, owner, dtype)
    if is_time(dtype) != isinstance(value, _TIMES):
        raise TypeError(refusal)
    if is_time(dtype):
        return _count_of_units(value, dtype, refusal)
    if dtype.kind != "c" and np.iscomplexobj(np.asarray(value)):
        raise TypeError(refusal)
    try:
        if dtype.kind == "c":
            return complex(cast(SupportsComplex, value))
        real = float(cast(SupportsFloat, value))
    except OverflowError:
        raise ValueError(refusal) from None
    # A float may have rounded a large integer. It stays for 0, which has a sign.
    if real and real.is_integer() and abs(whole := int(cast(int, value))) < 2**64:
        return whole
    return real


def _count_of_units(value: Scalar, dtype: DType, refusal: str) -> int:
    try:
        time = dtype.type(value)
        cell = time.astype(dtype)
    except (TypeError, ValueError):
        raise TypeError(refusal) from None
    if isinstance(value, np.generic) and value.dtype.kind != dtype.kind:
        raise TypeError(refusal)
    if cell != time and not np.isnat(time):
        raise ValueError(refusal)
    return int(cell.view(INT64))


def next_after(cell: float, dtype: DType) -> float:
    """The next greater value of the type, or at its upper end the next smaller."""
    if not has_nan(dtype):
        return cell - 1 if cell == np.iinfo(dtype).max else cell + 1
    with np.errstate(over="ignore", under="ignore"):
        above, below = np.nextafter(np.array(cell, dtype), np.array([np.inf, -np.inf], dtype))
    return float(above if np.isfinite(above) else below)
