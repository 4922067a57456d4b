"""Durations in each library's spelling, and the truncation of times by their own library."""

from __future__ import annotations

import datetime
import importlib
import re
from typing import Any

import narwhals as nw
import numpy as np

from ._table import Table

_TERM = r"(\d{1,9})(ns|us|ms|s|m|h|d|w)"  # of Polars' spelling, which serves Arrow too
_PANDAS_STARTS = ("MonthBegin", "QuarterBegin", "YearBegin")
_PANDAS_ENDS = ("Week", "MonthEnd", "QuarterEnd", "YearEnd")
DURATIONS = (str, datetime.timedelta, np.timedelta64)


def fixed_duration(name: str, duration: Any, table: Table) -> Any:
    """A day has 24 hours, as in pandas."""
    if not isinstance(duration, str):
        return duration
    problem = f"{name} is {duration!r}, which is no fixed duration in the spelling of"
    if table.is_pandas:
        pandas = nw.get_native_namespace(table.frame)
        try:
            return pandas.Timedelta(pandas.tseries.frequencies.to_offset(duration).nanos)
        except ValueError:
            raise ValueError(f"{problem} pandas, such as '90min' or '7D'") from None
    if not re.fullmatch(f"({_TERM})+", duration):
        raise ValueError(f"{problem} Polars, such as '1h30m' or '7d'")
    units: Any = {"d": "D", "w": "W"}
    terms = [np.timedelta64(int(n), units.get(u, u)) for n, u in re.findall(_TERM, duration)]
    return sum(terms[1:], terms[0])


def bin_starts(table: Table, every: Any) -> nw.Series[Any]:
    """The start of the bin of each row."""
    times = table.times
    if isinstance(times.dtype, nw.Duration):
        raise TypeError(f"{table.described(times.name)} holds durations, but resample needs dates")
    if isinstance(every, np.timedelta64):
        every = every.astype("m8[us]").item()
    if not isinstance(every, str) and every <= datetime.timedelta(0):
        raise ValueError(f"every must be above 0, not {every!r}")
    try:
        if table.is_pandas:
            pandas = nw.get_native_namespace(table.frame)
            starts = _pandas_starts(pandas, times.to_native(), every)
        elif table.frame.implementation.is_polars():
            starts = times.to_native().dt.truncate(every)
        else:
            starts = _arrow_starts(times, every if isinstance(every, str) else _spelled(every))
    except Exception as error:  # each library has classes of its own
        raise ValueError(
            f"every is {every!r}, by which the times cannot be cut: {error}"
        ) from error
    series: nw.Series[Any] = nw.from_native(starts, series_only=True)
    return series.alias(times.name)


def _spelled(duration: datetime.timedelta) -> str:
    whole_seconds = not duration.microseconds
    unit = datetime.timedelta(seconds=1) if whole_seconds else datetime.timedelta(microseconds=1)
    return f"{duration // unit}{'s' if whole_seconds else 'us'}"


def _arrow_starts(times: nw.Series[Any], every: str) -> Any:
    """Arrow refuses to floor a time of day that a zone has twice, so it floors the clock's."""
    zone = getattr(times.dtype, "time_zone", None)
    if zone is None:
        return times.dt.truncate(every).to_native()
    compute = importlib.import_module("pyarrow.compute")
    clock = nw.from_native(compute.local_timestamp(times.to_native()), series_only=True)
    starts = clock.dt.truncate(every).to_native()
    first, second = (
        compute.assume_timezone(starts, zone, ambiguous=which, nonexistent="latest")
        for which in ("earliest", "latest")
    )
    return compute.if_else(compute.less_equal(second, times.to_native()), second, first)


def _pandas_starts(pandas: Any, times: Any, every: object) -> Any:
    """pandas floors only by fixed lengths, and refuses a time of day that a zone has twice."""
    offset, index = pandas.tseries.frequencies.to_offset(every), pandas.DatetimeIndex(times)
    clock, kind = index.tz_localize(None), type(offset).__name__
    if offset.n < 1 or (offset.n > 1 and kind in (*_PANDAS_STARTS, *_PANDAS_ENDS)):
        raise ValueError("it must be a fixed length above 0, or one week, month, quarter or year")
    if kind in _PANDAS_STARTS:
        starts = clock.normalize() + offset - offset
    elif kind in _PANDAS_ENDS:
        day = pandas.Timedelta(days=1)
        starts = clock.normalize() - day + offset - offset + day
    else:
        starts = clock.floor(offset)
    if index.tz is not None:
        first, second = (
            starts.tz_localize(index.tz, np.full(len(starts), is_first), "shift_forward")
            for is_first in (True, False)
        )
        starts = second.where(second <= index, first)
    return pandas.Series(starts.as_unit(index.unit))
