"""The bounds of windows that reach back in time from each cell."""

from __future__ import annotations

import datetime
import math
import numbers
from fractions import Fraction
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .arguments import Real, choice, real
from .conversion import unmasked
from .dtypes import INT32, INT64, HostArray, is_time

Closed = Literal["right", "both", "left", "neither"]
Span = Real | datetime.timedelta | np.timedelta64

_LARGEST_INTEGER = 2**63 - 1
# The length of each of NumPy's units that has one, in attoseconds.
_UNITS = {
    **{name: 1000**power for power, name in enumerate(("as", "fs", "ps", "ns", "us", "ms", "s"))},
    **{name: 10**18 * s for name, s in {"m": 60, "h": 3600, "D": 86400, "W": 604800}.items()},
}
_MONTHS = {"M": 1, "Y": 12}


class UnsortedError(ValueError):
    """It keeps the position of the first time that is out of order or missing."""

    position: int


def trailing_bounds(
    name: str, times: object, span: object, closed: str, groups: NDArray[np.int64] | None = None
) -> tuple[HostArray, HostArray]:
    """The starts and stops for ``Ranges.trailing``. No window crosses the offsets in `groups`."""
    side = choice("closed", closed, get_args(Closed))
    given = _without_zone(name, times)
    if given.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {given.shape}")
    ticks = _ticks(name, given)
    reach = _reach(_span_in_ticks(span, given.dtype), ticks, side in ("both", "left"))
    offsets = np.array([0, len(ticks)], INT64) if groups is None else groups
    dtype = INT32 if len(ticks) < 2**31 else INT64
    starts, stops = (_core.allocate(ticks.shape, dtype, None) for _ in range(2))
    bad = _core.list_trailing(ticks, offsets, reach, side in ("right", "both"), starts, stops)
    # NaT is the least time, and NaN is in no order, so only a group's first can have slipped by.
    firsts = offsets[:-1][offsets[:-1] < len(ticks)]
    if len(missing := firsts[given[firsts] != given[firsts]]):
        bad = int(missing[0])
    if bad >= 0:
        raise _unsorted(name, given, bad)
    return starts, stops


def _unsorted(name: str, times: HostArray, position: int) -> UnsortedError:
    problem = f"{name} must be sorted, but {name}[{position}] is {times[position]}"
    if times[position] == times[position]:
        problem += f", which is before {times[position - 1]}"
    error = UnsortedError(problem)
    error.position = position
    return error


def _without_zone(name: str, times: Any) -> HostArray:
    """The times as an array. NumPy would make objects of pandas' times with a zone."""
    if getattr(getattr(times, "dtype", None), "tz", None) is not None:
        return np.asarray(times, f"datetime64[{times.dtype.unit}]")
    return unmasked(name, times)


def _ticks(name: str, times: HostArray) -> HostArray:
    """The times as dense int64 or float64, with the same differences."""
    if times.dtype.kind not in "iufmM":
        raise TypeError(f"{name} must be numbers or datetime64, not of dtype {times.dtype}")
    if times.dtype.kind == "f":
        return np.require(times, np.float64, ("C", "A"))
    if is_time(times.dtype):
        return np.require(times.view(INT64.newbyteorder(times.dtype.byteorder)), INT64, ("C", "A"))
    if times.dtype.kind == "u" and times.itemsize == 8:
        return (times ^ np.uint64(2**63)).view(INT64)
    return np.require(times, INT64, ("C", "A"))


def _span_in_ticks(span: Any, dtype: np.dtype[Any]) -> Fraction:
    is_duration = isinstance(span, (datetime.timedelta, np.timedelta64))
    if is_time(dtype) != is_duration:
        wanted = "a timedelta, such as numpy.timedelta64(5, 'm')" if is_time(dtype) else "a number"
        raise TypeError(f"span must be {wanted} for times of dtype {dtype}, not {span!r}")
    if is_duration:
        ticks = _duration_in_ticks(span, dtype)
    else:
        ticks = Fraction(int(span) if isinstance(span, numbers.Integral) else real("span", span))
    if ticks <= 0:
        raise ValueError(f"span must be above 0, not {span!r}")
    return ticks


def _duration_in_ticks(span: Any, dtype: np.dtype[Any]) -> Fraction:
    """It uses Python's integers, since NumPy's change of unit can overflow or round."""
    duration = span.to_timedelta64() if hasattr(span, "to_timedelta64") else np.timedelta64(span)
    unit, count = np.datetime_data(duration.dtype)
    tick, tick_count = np.datetime_data(dtype)
    lengths = _MONTHS if unit in _MONTHS else _UNITS
    if unit not in lengths or tick not in lengths:
        raise ValueError(f"span is {span!r}, which has no fixed length in times of dtype {dtype}")
    return Fraction(int(duration.view(INT64)) * count * lengths[unit], tick_count * lengths[tick])


def _reach(span: Fraction, ticks: HostArray, includes_end: bool) -> float:
    """The greatest difference of times within a window."""
    if ticks.dtype.kind == "f":
        return float(span) if includes_end else math.nextafter(float(span), 0)
    return min(math.floor(span) if includes_end else math.ceil(span) - 1, _LARGEST_INTEGER)
