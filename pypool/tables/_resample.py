"""A row for each bin of time that has any, as in pandas' ``resample``."""

from __future__ import annotations

import datetime
from collections.abc import Hashable
from typing import Any

import narwhals as nw
import numpy as np

from .._spec.dtypes import FLOAT64, INT64, DType, HostArray
from .._spec.ranges import adopted, offsets_of_runs
from .._windowed.methods import Result
from .._windowed.statistic import Statistic
from ._groups import trailing_ranges
from ._table import Block, Keys, Table
from ._times import DURATIONS, bin_starts
from ._windowed import Windowed, pooled


def resample(
    table: Result,
    every: str | datetime.timedelta | np.timedelta64,
    *,
    on: Hashable | None = None,
    by: Keys = None,
) -> Resample[Result]:
    """Divide the rows into bins of time, each of which is labelled by its start.

    The result has a row for each bin that has any, sorted by `by` and then by time.

    Parameters
    ----------
    %(table)s
    every : timedelta or str
        The length of a bin. A string is spelled as pandas does for its tables, such as "5min" or
        "MS", and as Polars does for the others, such as "5m" or "1mo". The table's own library
        truncates the times, in their zone.
    %(on)s
    %(by)s

    Returns
    -------
    %(windowed)s

    See Also
    --------
    rolling : A window at every row.
    pypool.Ranges : Such windows for plain arrays.

    Examples
    --------
    >>> rain = pd.Series([1, 2, 4, 8], pd.date_range("2024-01-30", periods=4))
    >>> pypool.tables.resample(rain, "MS").sum().tolist()
    [3, 12]
    """
    if not isinstance(every, DURATIONS):
        raise TypeError(f"every must be a timedelta or a string, not {every!r}")
    return Resample(Table(table, on, by, True), every)


class Resample(Windowed[Result]):
    _keeps_types = True

    def __init__(self, table: Table, every: object) -> None:
        super().__init__(table)
        groups = self._groups
        trailing_ranges(table, groups, np.timedelta64(1, "ns"), "right")  # it checks the times
        starts = bin_starts(table, every)
        offsets = np.union1d(offsets_of_runs(groups.gathered(starts.to_numpy())), groups.offsets)
        keys = table.frame.select(*table.by, starts)[groups.rows_at(offsets[:-1])]
        place = nw.generate_temporary_column_name(8, keys.columns)
        keys = keys.with_row_index(place).sort(*table.by, place, nulls_last=True)
        order = keys[place].to_numpy()
        self._windows = {"kernel": adopted(offsets[:-1][order], offsets[1:][order])}
        self._keys = nw.maybe_reset_index(keys.drop(place))

    def _pooled(self, cells: HostArray, statistic: Statistic) -> HostArray:
        least = 0 if statistic.name == "sum" else 1
        return pooled(cells, self._windows, statistic, least, _result_dtype(statistic, cells.dtype))

    def _assembled(self, blocks: list[Block], keep_attrs: bool) -> Any:
        return self._table.assembled(self._keys, blocks, keep_attrs, same_rows=False)


def _result_dtype(statistic: Statistic, cells: DType) -> DType:
    if statistic.name == "count":
        return INT64
    if statistic.picks_a_cell or cells.kind == "f":
        return cells
    return np.empty(0, cells).sum().dtype if statistic.name == "sum" else FLOAT64
