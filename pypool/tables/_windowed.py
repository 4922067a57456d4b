"""The walk over a table's columns, which `rolling` and `resample` share."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from .._spec.arguments import flag
from .._spec.dtypes import DType, HostArray
from .._windowed.methods import Methods, Result
from .._windowed.statistic import FUNCTIONS, Statistic, naming
from ._groups import groups_of
from ._table import Block, Table


class Windowed(Methods[Result]):
    _default_ddof = 1
    _keeps_types: bool  # whether a result's type follows its column's

    def __init__(self, table: Table) -> None:
        self._table, self._groups = table, groups_of(table)

    def __repr__(self) -> str:
        return f"<pypool {type(self).__name__} of a table of shape {self._table.frame.shape}>"

    @abstractmethod
    def _pooled(self, cells: HostArray, statistic: Statistic) -> HostArray:
        """Pool some columns, each of which is a row of `cells` in the groups' order."""

    @abstractmethod
    def _assembled(self, blocks: list[Block], keep_attrs: bool) -> Any: ...

    def _reduce(self, keep_attrs: bool | None, statistic: Statistic) -> Result:
        blocks = []
        for names, cells in self._table.blocks(self._keeps_types):
            with naming(f"the {statistic.name} of {self._table.described(names[0])}"):
                blocks.append((names, self._pooled(self._groups.gathered(cells), statistic)))
        result: Result = self._assembled(
            blocks, keep_attrs is None or flag("keep_attrs", keep_attrs)
        )
        return result

    def _quantiles(
        self, keep_attrs: bool | None, statistics: list[Statistic], several: bool
    ) -> Result:
        if several:
            raise TypeError("q must be one number, since a table has a column for each of its own")
        return self._reduce(keep_attrs, statistics[0])


def pooled(
    cells: HostArray, windows: dict[str, Any], statistic: Statistic, min_count: int, dtype: DType
) -> HostArray:
    """Call the statistic's function on the rows of `cells`. Only a floating `dtype` has gaps."""
    dtype, function = statistic.chosen_dtype(dtype), FUNCTIONS[statistic.name]
    if statistic.name == "count":
        counts: HostArray = function(cells, **windows, axes=1, dtype=dtype)
        return counts
    options = {**windows, **statistic.parameters, "axes": 1, "min_count": min_count}
    options["nan_policy"] = "propagate" if statistic.skipna is False else "omit"
    if statistic.picks_a_cell:
        cells = cells if dtype.kind == cells.dtype.kind else cells.astype(dtype)
    else:
        options["dtype"] = dtype
    result: HostArray = function(cells, **options)
    return result.astype(dtype, copy=False)
