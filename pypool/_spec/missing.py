"""The options on missing cells: as they are given, and as values of the arrays' types."""

from __future__ import annotations

import datetime
import numbers
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .arguments import LARGEST_SIZE, integer
from .conversion import unmasked
from .dtypes import INT64, DType, has_nan, is_time
from .operations import FIRST_PICKING, Missing, Operation, Options

_TIMES = (np.datetime64, np.timedelta64, datetime.date, datetime.timedelta)


def scalar(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = unmasked(name, value)[()]
    is_number = isinstance(value, np.generic) and value.dtype.kind not in "OSU"
    if not (is_number or isinstance(value, (numbers.Complex, *_TIMES))):
        raise TypeError(f"{name} must be one number, not {value!r}")
    return value


def with_missing(options: Options, nodata: Any, min_count: Any, fill: Any) -> Options:
    nodata = None if nodata is None else scalar("nodata", nodata)
    fill = None if fill is None else scalar("fill", fill)
    least = integer("min_count", min_count, 0, LARGEST_SIZE)
    if options.operation != Operation.SUM:  # nothing else has a value for no cells
        least = max(least, options.ddof + 1)
    if nodata != nodata:
        options, nodata = options._replace(omit_nan=True), None
    return options._replace(missing=Missing(nodata, fill, min_count=least))


class Markings(NamedTuple):
    """How an input marks its missing cells, apart from the options of the call."""

    has_where: bool = False
    where_hides: bool = False  # `where` is true at the missing cells
    masked: bool = False  # the result is to be a masked array
    fill_value: Any = None  # of a masked array, if its user has set one
    nodata: Any = None  # that the container declares, if the call gives no other


def typed(options: Options, source: DType, target: DType, markings: Markings) -> Options:
    """Give the options their values in the types of x and of the result.

    This also chooses the default `fill`, and the value that results must avoid so that they do not
    read as gaps. ``pyx/capi/special_values.pyx`` has the same rules for the C interface.
    """
    given = options.missing
    nodata = markings.nodata if given.nodata is None else given.nodata
    nodata = None if nodata is None else as_cell("nodata", nodata, source, "x")
    marker = _gap_marker(options, source, target, markings)
    fill = marker if given.fill is None else as_cell("fill", given.fill, target, "the result")
    options = options._replace(fill_value=fill if markings.masked else None)
    if fill is None and not has_nan(target) and options.operation != Operation.COUNT:
        if markings.masked:
            fill = 0
        else:
            _require_no_gaps(options, target, markings)
    avoided = marker if _avoids(options, source, target, nodata) else None
    missing = Missing(nodata, fill, avoided, given.min_count, is_time(source), markings.where_hides)
    return options._replace(missing=missing, omit_nan=options.omit_nan and has_nan(source))


def _gap_marker(options: Options, source: DType, target: DType, markings: Markings) -> Any:
    """The value of x's missing cells, in the result's type, if it stands for the result's gaps."""
    given, operation = options.missing, options.operation
    if operation in (Operation.COUNT, Operation.VARIANCE):  # their results are not cells' values
        return None
    nodata = given.nodata
    if nodata is None and given.fill is None:
        nodata = markings.nodata
    if nodata is not None:
        try:
            return as_cell("nodata", nodata, target, "the result")
        except ValueError as error:
            if given.fill is None and not markings.masked:
                raise ValueError(f"{error}: pass a fill for the windows without data") from None
    # A result of another type has NaN for its gaps, or else is a sum, which may have any value.
    inherits = target == source or not (has_nan(target) or operation == Operation.SUM)
    if markings.fill_value is not None and given.fill is None and inherits:
        with suppress(ValueError):
            return as_cell("fill_value", markings.fill_value, target, "the result")
    return None


def _avoids(options: Options, source: DType, target: DType, nodata: Any) -> bool:
    """Whether a result could come to equal the value that marks gaps, and must be kept from it."""
    given, operation = options.missing, options.operation
    if operation == Operation.SUM:
        all_positive = source.kind in "bu" and nodata == 0
        return given.fill is None and given.min_count > 0 and not all_positive
    if operation == Operation.QUANTILE and target == source and options.method >= FIRST_PICKING:
        return False
    return operation in (Operation.AVERAGE, Operation.QUANTILE) and target.kind != "b"


def _require_no_gaps(options: Options, target: DType, markings: Markings) -> None:
    """Refuse at once the options that leave gaps, for an integer result without a fill."""
    min_count = options.missing.min_count
    if min_count > 1 or (markings.has_where and min_count > 0):
        cause = "where" if markings.has_where else "ddof" if options.ddof else "min_count"
        remedy = "fill" if options.operation == Operation.VARIANCE else "fill or nodata"
        raise ValueError(
            f"under {cause} a window may have too few cells, and a result of dtype {target} "
            f"has no NaN to say so: pass {remedy}"
        )


def as_cell(name: str, value: Any, dtype: DType, owner: str) -> Any:
    """The Python number that `value` becomes in `dtype`. A time becomes its count of units."""
    refusal = f"{name} is {value!r}, which {owner} of dtype {dtype} cannot hold"
    if is_time(dtype) and isinstance(value, _TIMES):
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
    if is_time(dtype) or isinstance(value, _TIMES):
        raise TypeError(refusal)
    if dtype.kind != "c" and np.iscomplexobj(value):
        raise TypeError(refusal)
    try:
        if has_nan(dtype):
            number = complex(value) if dtype.kind == "c" else float(value)
            with np.errstate(over="ignore"):
                cell = np.array(number).astype(dtype)
            if np.isfinite(cell) or not np.isfinite(number):
                return type(number)(cell)
        elif int(value) == value:
            low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
            if low <= int(value) <= high:
                return int(value)
    except (OverflowError, ValueError):
        pass
    raise ValueError(refusal)


def next_after(cell: Any, dtype: DType) -> Any:
    """The next greater value of the type, or at its upper end the next smaller."""
    if not has_nan(dtype):
        return cell - 1 if cell == np.iinfo(dtype).max else cell + 1
    with np.errstate(over="ignore", under="ignore"):
        above, below = np.nextafter(np.array(cell, dtype), np.array([np.inf, -np.inf], dtype))
    return float(above if np.isfinite(above) else below)


def bits_of(cell: Any, dtype: DType | None) -> int | None:
    """As ``pyx/core/missing.pxd`` has them."""
    if cell is None or dtype is None:
        return None
    kept = dtype if dtype.kind in "biu" and dtype.itemsize < 8 else f"i{dtype.itemsize}"
    return int(np.array(cell, dtype).view(kept))
