"""A caller's table as NumPy arrays, and the way back to its own library."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dtypes import DType

from .._spec.dtypes import HostArray

Frame = nw.DataFrame[Any]
Keys = Hashable | Sequence[Hashable] | None
Block = tuple[list[str], HostArray]  # the names of some columns, and a row of cells for each

_INDEX = "the index"  # the name of the column that a pandas index of times becomes
# For short columns, one copy of them all is quicker than a call for each.
_MOST_COPIED_ROWS = 20_000


class Table:
    """Its `frame` names the columns by strings, which pandas' labels need not be."""

    def __init__(self, native: Any, on: Hashable | None, by: Keys, needs_times: bool) -> None:
        self._native, self._is_series = native, hasattr(native, "to_frame")
        table = native.to_frame() if self._is_series else native
        self.is_pandas = nw.dependencies.is_pandas_dataframe(table)
        if self.is_pandas:
            self._pandas_columns = table.columns
            table = table.set_axis(list(map(str, range(table.shape[1]))), axis=1)
            table = table.reset_index(drop=True)
        self.frame = _frame(table)
        names = self.frame.columns
        labels = self._pandas_columns if self.is_pandas else names
        self._labels = dict(zip(names, labels, strict=True))

        keys = [] if by is None else by if isinstance(by, (list, tuple)) else [by]
        self.by = list(dict.fromkeys(self._name_of("by", key) for key in keys))
        self.on = None if on is None else self._name_of("on", on)
        if self.on in self.by:
            raise ValueError(f"column {on!r} cannot be both on and by")
        self.carried = self.by if self.on is None else [*self.by, self.on]
        self._values = self.frame.drop(self.carried) if self.carried else self.frame
        self._dtypes = self._numeric_types()
        self._times_are_index = needs_times and on is None
        if self._times_are_index:
            if not self.is_pandas:
                raise ValueError("pass on, with the name of the column of times")
            self.on, self.frame = _INDEX, _frame(table.assign(**{_INDEX: native.index}))

    def described(self, name: str) -> str:
        return f"column {self._labels[name]!r}" if name in self._labels else name

    @cached_property
    def times(self) -> nw.Series[Any]:
        """The column `on`, which must hold times and no null."""
        assert self.on is not None
        column, subject = self.frame.get_column(self.on), self.described(self.on)
        if self.is_pandas and column.dtype in (nw.Object, nw.Date):  # such as Python's dates
            pandas, native = nw.get_native_namespace(column), column.to_native()
            if pandas.api.types.infer_dtype(native.astype(object)) in ("date", "datetime"):
                column = nw.from_native(pandas.to_datetime(native.astype(object)), series_only=True)
        if not isinstance(column.dtype, (nw.Datetime, nw.Date, nw.Duration)):
            raise TypeError(f"{subject} has the type {column.dtype}, but must hold times")
        if column.null_count():
            raise ValueError(f"{subject} has no time in row {column.is_null().arg_true()[0]}")
        return column

    def blocks(self, keeps_types: bool) -> Iterator[Block]:
        """The columns to pool. A null becomes NaN, or a masked integer if it `keeps_types`."""
        frame, dtypes = self._values, self._dtypes
        is_short = frame.shape[1] > 1 and len(frame) <= _MOST_COPIED_ROWS
        are_alike = len(dtypes) == 1 or not keeps_types
        is_floating = dtypes <= {nw.Float32, nw.Float64}
        cells = frame.to_numpy() if is_short and are_alike and is_floating else None
        if cells is not None and cells.dtype.kind == "f":  # nullable columns may become objects
            yield frame.columns, cells.T
            return
        for column in frame.iter_columns():
            yield [column.name], _cells(column, keeps_types)[None]

    def assembled(self, keys: Frame, blocks: list[Block], keep_attrs: bool, same_rows: bool) -> Any:
        """Make the caller's kind of table from the columns `on` and `by`, and from the results."""
        library, names = nw.get_native_namespace(self.frame), list(self._labels)
        if not self.is_pandas:
            columns = {name: keys[name].to_native() for name in keys.columns}
            for own, results in blocks:
                columns.update(zip(own, self._columns_of(results), strict=True))
            make = library.DataFrame if self.frame.implementation.is_polars() else library.table
            result = make([columns[name] for name in names], names)
            return result.to_series() if self._is_series else result
        parts = [_pandas_table(library, *block) for block in blocks]
        if keys.columns or not parts:
            parts.append(keys.to_native())
        result = library.concat(parts, axis=1) if len(parts) > 1 else parts[0]
        if list(result.columns) != names:
            result = result[names]
        result.columns = self._pandas_columns
        if same_rows:
            result.index = self._native.index
        elif self._times_are_index:
            result.index = keys[_INDEX].to_native().rename(self._native.index.name)
        result.attrs = dict(self._native.attrs) if keep_attrs else {}
        return result.iloc[:, 0].rename(self._native.name) if self._is_series else result

    def _columns_of(self, results: HostArray) -> list[Any]:
        """Columns of Polars or Arrow, in which a gap is null. They share memory where they can."""
        library, (cells, nulls) = nw.get_native_namespace(self.frame), _cells_and_nulls(results)
        if not self.frame.implementation.is_polars():
            columns = cells if nulls is None else results
            return [library.array(own, from_pandas=nulls is None) for own in columns]
        flat, (count, rows) = library.Series(cells.ravel(), nan_to_null=True), cells.shape
        if nulls is not None:
            flat = flat.scatter(np.flatnonzero(nulls), None)
        return [flat.slice(n * rows, rows) for n in range(count)]

    def _name_of(self, argument: str, label: object) -> str:
        names = [name for name, own in self._labels.items() if own == label]
        if len(names) != 1:
            raise ValueError(f"{argument} is {label!r}, but {len(names)} columns have that name")
        return names[0]

    def _numeric_types(self) -> set[type[DType]]:
        """The types of the columns to pool, which must be numbers or booleans."""
        schema = self._values.collect_schema()
        dtypes = {type(dtype) for dtype in schema.values()}
        if refused := [kind for kind in dtypes if not (kind.is_numeric() or kind is nw.Boolean)]:
            name = next(name for name, dtype in schema.items() if type(dtype) in refused)
            raise TypeError(
                f"{self.described(name)} has the type {schema[name]}, which is not numeric: name "
                "it in on or by, or leave it out"
            )
        return dtypes


def _pandas_table(pandas: Any, names: list[str], results: HostArray) -> Any:
    cells, nulls = _cells_and_nulls(results)
    table = pandas.DataFrame(cells.T, columns=names, copy=False)
    return table if nulls is None else table.convert_dtypes().mask(nulls.T)


def _cells_and_nulls(results: HostArray) -> tuple[HostArray, HostArray | None]:
    """A floating gap holds NaN. Other gaps, which only a single column has, are the nulls."""
    is_floating, gaps = results.dtype.kind == "f", np.ma.getmask(results)
    cells = np.ma.filled(results, np.nan if is_floating else 0)
    return cells, np.asarray(gaps) if not is_floating and gaps.any() else None


def _frame(native: Any) -> Frame:
    frame = nw.from_native(native, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(
            f"table must be an eager table of pandas, Polars or Arrow, not {type(native).__name__}"
        )
    return frame


def _cells(column: nw.Series[Any], keeps_type: bool) -> HostArray:
    if column.dtype.is_float():
        return column.to_numpy()
    is_whole = column.dtype.is_integer() or column.dtype == nw.Boolean
    if is_whole and not column.null_count():
        return column.to_numpy()
    if is_whole and keeps_type:
        zero = False if column.dtype == nw.Boolean else 0
        return np.ma.MaskedArray(column.fill_null(zero).to_numpy(), column.is_null().to_numpy())
    return column.cast(nw.Float64).to_numpy()
