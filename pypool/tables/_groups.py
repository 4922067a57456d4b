"""Bring the rows of each group together, and list the windows of time within the groups."""

from __future__ import annotations

from typing import NamedTuple

import narwhals as nw
import numpy as np

from .._core import sort_by_counting
from .._spec.dtypes import INT64, HostArray
from .._spec.ranges import Ranges, adopted, offsets_of_runs
from .._spec.times import UnsortedError, trailing_bounds
from ._table import Frame, Table


class Groups(NamedTuple):
    places: HostArray | None  # of each row, once they come group by group; None if they do already
    offsets: HostArray  # where each group starts in that order, and then the number of rows

    def gathered(self, cells: HostArray) -> HostArray:
        """Bring the last axis into the groups' order."""
        if self.places is None:
            return cells
        result = np.empty_like(cells, order="C")
        for target, source in zip(*map(np.atleast_2d, (result, cells)), strict=True):
            target[self.places] = source
        return result

    def restored(self, cells: HostArray) -> HostArray:
        return cells if self.places is None else cells.take(self.places, -1, mode="clip")

    def rows_at(self, places: HostArray) -> HostArray:
        return places if self.places is None else self.gathered(np.arange(self.offsets[-1]))[places]


def groups_of(table: Table) -> Groups:
    rows = len(table.frame)
    if not (table.by and rows):
        return Groups(None, np.array([0, rows], INT64))
    numbers = np.require(_group_numbers(table.frame.select(table.by)), INT64, ("C", "A"))
    if (numbers[1:] >= numbers[:-1]).all():
        return Groups(None, offsets_of_runs(numbers))
    places, offsets = sort_by_counting(numbers, numbers.max() + 1)
    return Groups(places, np.unique(offsets))


def _group_numbers(keys: Frame) -> HostArray:
    """A number for each row, which is the same within a group, and below the number of rows."""
    first = keys.get_column(keys.columns[0])
    if len(keys.columns) == 1 and first.dtype.is_integer() and not first.null_count():
        numbers: HostArray = first.to_numpy()
        if numbers.min() >= 0 and numbers.max() < len(numbers):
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
