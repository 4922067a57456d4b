"""Bring the rows of each group together, and list the windows of time within the groups."""

from __future__ import annotations

from typing import NamedTuple

import narwhals as nw
import numpy as np

from .._spec.dtypes import INT64, HostArray
from .._spec.ranges import Ranges, adopted, offsets_of_runs
from .._spec.times import UnsortedError, trailing_bounds
from ._table import Frame, Table

_MOST_SMALL_NUMBERS = 2**16  # NumPy sorts those in linear time


class Groups(NamedTuple):
    order: HostArray | None  # the rows, group by group; None if they come like that
    offsets: HostArray  # where each group starts in that order, and then the number of rows

    def gathered(self, cells: HostArray) -> HostArray:
        return cells if self.order is None else cells.take(self.order, -1)

    def rows_at(self, places: HostArray) -> HostArray:
        return places if self.order is None else self.order[places]


def groups_of(table: Table) -> Groups:
    rows = len(table.frame)
    if not (table.by and rows):
        return Groups(None, np.array([0, rows], INT64))
    numbers = _group_numbers(table.frame.select(table.by))
    if (numbers[1:] >= numbers[:-1]).all():
        return Groups(None, offsets_of_runs(numbers))
    if numbers.max() < _MOST_SMALL_NUMBERS:
        numbers = numbers.astype(np.uint16)
    order = np.argsort(numbers, kind="stable")
    return Groups(order, offsets_of_runs(numbers.take(order)))


def _group_numbers(keys: Frame) -> HostArray:
    """A number from 0 up for each row, which is the same in the rows of a group."""
    first = keys.get_column(keys.columns[0])
    if len(keys.columns) == 1 and first.dtype.is_integer() and not first.null_count():
        numbers: HostArray = first.to_numpy()
        if numbers.min() >= 0 and numbers.max() < _MOST_SMALL_NUMBERS:
            return numbers
    row = nw.generate_temporary_column_name(8, keys.columns)
    firsts = keys.with_row_index(row).select(nw.col(row).min().over(keys.columns))[row].to_numpy()
    ranks: HostArray = np.cumsum(firsts == np.arange(len(firsts))) - 1
    return ranks[firsts]


def trailing_ranges(table: Table, groups: Groups, span: object, closed: str) -> Ranges:
    """The windows of the rows in the groups' order. It refuses times that are null or unsorted."""
    column, subject = table.times, table.described(table.times.name)
    times = column.to_numpy()
    try:
        return adopted(
            *trailing_bounds("times", groups.gathered(times), span, closed, groups.offsets)
        )
    except UnsortedError as error:
        earlier, row = groups.rows_at(np.array([error.position - 1, error.position])).tolist()
        raise ValueError(
            f"{subject} must be sorted{' within each group' if table.by else ''}, but row {row} "
            f"has {column[row]}, which is before the {column[earlier]} of row {earlier}"
        ) from None
