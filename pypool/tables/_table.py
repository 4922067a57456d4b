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
# For many short columns, one copy of them all is quicker than a call for each.
_MANY_COLUMNS, _MOST_COPIED_ROWS = 8, 20_000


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
        is_wide = frame.shape[1] >= _MANY_COLUMNS and len(frame) <= _MOST_COPIED_ROWS
        are_alike = len(dtypes) == 1 or not keeps_types
        is_floating = dtypes <= {nw.Float32, nw.Float64}
        cells = frame.to_numpy() if is_wide and are_alike and is_floating else None
        if cells is not None and cells.dtype.kind == "f":  # nullable columns may become objects
            yield frame.columns, cells.T
            return
        for column in frame.iter_columns():
            yield [column.name], _cells(column, keeps_types)[None]

    def assembled(self, keys: Frame, blocks: list[Block], keep_attrs: bool, same_rows: bool) -> Any:
        """Make the caller's kind of table from the columns `on` and `by`, and from the results."""
        parts = [self._native_of(*block) for block in blocks]
        if keys.columns or not parts:
            parts.append(keys.to_native())
        if self.is_pandas:  # Narwhals would compare the indexes cell by cell
            frame = _frame(nw.get_native_namespace(keys).concat(parts, axis=1))
        else:
            frame = nw.concat(map(_frame, parts), how="horizontal")
        names = list(self._labels)
        result = (frame if frame.columns == names else frame[:, names]).to_native()
        if not self.is_pandas:
            return result.to_series() if self._is_series else result
        result.columns = self._pandas_columns
        if same_rows:
            result.index = self._native.index
        elif self._times_are_index:
            result.index = keys[_INDEX].to_native().rename(self._native.index.name)
        result.attrs = dict(self._native.attrs) if keep_attrs else {}
        return result.iloc[:, 0].rename(self._native.name) if self._is_series else result

    def _native_of(self, names: list[str], results: HostArray) -> Any:
        """A gap becomes null, or NaN in pandas. Where it can, the library shares the memory."""
        library, gaps = nw.get_native_namespace(self.frame), np.ma.getmask(results)
        cells = np.ma.filled(results, np.nan if results.dtype.kind == "f" else 0)
        has_nulls = cells.dtype.kind != "f" and gaps.any()  # only ever in a single column
        if self.is_pandas:
            table = library.DataFrame(cells.T, columns=names, copy=False)
            return table.convert_dtypes().mask(gaps.T) if has_nulls else table
        if self.frame.implementation.is_polars():
            flat, rows = library.Series(cells.ravel(), nan_to_null=True), cells.shape[1]
            if has_nulls:
                flat = flat.scatter(np.flatnonzero(gaps), None)
            return library.DataFrame([flat.slice(n * rows, rows) for n in range(len(names))], names)
        columns = results if has_nulls else cells
        arrays = [library.array(own, from_pandas=not has_nulls) for own in columns]
        return library.table(arrays, names)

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
