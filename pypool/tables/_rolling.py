"""A window at every row, as in pandas' ``rolling``."""

from __future__ import annotations

import datetime
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from .._spec.arguments import LARGEST_SIZE, Int, choice, flag, integer
from .._spec.dtypes import FLOAT64, HostArray
from .._spec.ranges import adopted
from .._spec.times import Closed
from .._windowed.methods import Result
from .._windowed.statistic import Statistic
from ._groups import trailing_ranges
from ._table import Block, Keys, Table
from ._times import DURATIONS, fixed_duration
from ._windowed import Windowed, pooled


def rolling(
    table: Result,
    window: Int | str | datetime.timedelta | np.timedelta64,
    *,
    on: Hashable | None = None,
    by: Keys = None,
    min_periods: Int | None = None,
    center: bool = False,
    closed: Closed = "right",
) -> Rolling[Result]:
    """Lay a window at every row, as pandas' ``rolling`` does.

    The result has the rows and columns of `table` in their order, and its statistics are float64.

    Parameters
    ----------
    %(table)s
    window : int, timedelta or str
        A number of rows, or a fixed duration. A string is spelled as pandas does for its tables,
        such as "5min", and as Polars does for the others, such as "5m". A window of time never
        holds a later row, even one with the same time.
    %(on)s
    %(by)s
    min_periods : int, optional
        A window with fewer values gives NaN in pandas, and null in the others. It defaults to the
        number of rows of `window`, or to 1 for a duration.
    center : bool, default False
        Whether a window of rows lies around its row, or ends there.
    closed : {"right", "both", "left", "neither"}, default "right"
        Which ends a window includes. The right end is its own row.

    Returns
    -------
    %(windowed)s

    See Also
    --------
    resample : A row for each bin of time.
    pypool.Ranges : Such windows for plain arrays.

    Examples
    --------
    >>> times = pd.to_datetime(["2024-05-01 12:00", "2024-05-01 12:02", "2024-05-01 12:06"])
    >>> pypool.tables.rolling(pd.Series([1, 5, 2], times), "5min").max().tolist()
    [1.0, 5.0, 5.0]
    """
    center, side = flag("center", center), choice("closed", closed, get_args(Closed))
    if min_periods is not None:
        min_periods = integer("min_periods", min_periods, 0, LARGEST_SIZE)
    if isinstance(window, DURATIONS) and center:
        raise ValueError(f"center needs a number of rows, but window is the duration {window!r}")
    return Rolling(
        Table(table, on, by, isinstance(window, DURATIONS)), window, min_periods, center, side
    )


class Rolling(Windowed[Result]):
    _keeps_types = False

    def __init__(
        self, table: Table, window: object, min_periods: int | None, center: bool, closed: str
    ) -> None:
        super().__init__(table)
        self._windows: dict[str, Any]
        if isinstance(window, DURATIONS):
            span = fixed_duration("window", window, table)
            self._windows = {"kernel": trailing_ranges(table, self._groups, span, closed)}
            self._min_periods = 1 if min_periods is None else min_periods
            return
        rows = integer("window", window, 1, LARGEST_SIZE)
        self._min_periods = rows if min_periods is None else min_periods
        if self._min_periods > rows:
            raise ValueError(f"min_periods is {min_periods}, but window has only {rows} rows")
        after = (rows - 1) // 2 if center else 0
        before = rows - 1 - after + (closed in ("left", "both"))
        self._windows = self._windows_of_rows(before, after - (closed in ("left", "neither")))

    def _windows_of_rows(self, before: int, after: int) -> dict[str, Any]:
        """Each window reaches so many rows from its own. `after` is -1 if it ends before that."""
        offsets = self._groups.offsets
        count = int(offsets[-1])
        before, after = min(before, count), min(after, count)
        if len(offsets) == 2 and after >= 0 and count:
            return {"kernel": before + 1 + after, "stride": 1, "padding": [(before, after)]}
        offsets = offsets.astype(np.int32 if 2 * count < 2**31 - 1 else np.int64)
        rows, sizes = np.arange(count, dtype=offsets.dtype), np.diff(offsets)
        starts = np.maximum(rows - before, np.repeat(offsets[:-1], sizes))
        stops = rows + (after + 1)
        if after > 0:
            stops = np.minimum(stops, np.repeat(offsets[1:], sizes))
        return {"kernel": adopted(starts, stops)}

    def _pooled(self, cells: HostArray, statistic: Statistic) -> HostArray:
        if statistic.name == "count":  # pandas compares min_periods with the rows, null or not
            cells, statistic = cells == cells, replace(statistic, name="sum")
        least = max(self._min_periods, 0 if statistic.name == "sum" else 1)
        return self._groups.restored(pooled(cells, self._windows, statistic, least, FLOAT64))

    def _assembled(self, blocks: list[Block], keep_attrs: bool) -> Any:
        table = self._table
        return table.assembled(
            table.frame.select(table.carried), blocks, keep_attrs, same_rows=True
        )
