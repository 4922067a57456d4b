"""The columns and tables of pandas, Polars and Arrow, whose nulls NumPy's conversion would lose.

They are recognised by their public methods, so that none of those libraries is imported.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_] | None

# The methods that find a column's nulls and that leave them out: pandas', Polars' and Arrow's.
_NULL_METHODS = (("isna", "dropna"), ("is_null", "drop_nulls"), ("is_null", "drop_null"))


def is_table(array: Any) -> bool:
    kind = type(array)
    return hasattr(kind, "columns") and any(
        hasattr(kind, method) for method in ("items", "iter_columns", "itercolumns")
    )


def require_table_axes(x: Any, axes: Any, kernel: Any) -> None:
    """Refuse to pool a table's columns into each other, unless `axes` asks for that."""
    keeps_columns_apart = isinstance(kernel, tuple) and kernel[1:] == (1,)
    if axes is None and not keeps_columns_apart and is_table(x):
        raise ValueError(
            f"x is a table ({type(x).__name__}), whose columns would be pooled into each other: "
            "pass axes=0 to pool each column by itself, or axes=(0, 1) to pool across them too"
        )


def with_nulls(name: str, array: Any) -> tuple[NDArray[Any], Mask] | None:
    """The cells of a column or a table, and where it has nulls.

    It gives None for any other object, and for one that NumPy converts as it should.
    """
    return _of_table(name, array) if is_table(array) else _of_column(array)


def _of_column(column: Any) -> tuple[NDArray[Any], Mask] | None:
    kind = type(column)
    methods = next((pair for pair in _NULL_METHODS if all(hasattr(kind, m) for m in pair)), None)
    # A pandas column of a NumPy type has no nulls. Its NaN is a NaN, as in any array.
    if methods is None or isinstance(getattr(column, "dtype", None), np.dtype):
        return None
    if hasattr(kind, "type") and hasattr(column.type, "index_type"):  # Arrow's dictionaries
        column = column.cast(column.type.value_type)
    find, drop = methods
    nulls = np.asarray(getattr(column, find)())
    if not nulls.any():
        return np.asarray(column), None
    # Without its nulls, a column converts to its own type, and so integers stay exact.
    present = np.asarray(getattr(column, drop)())
    cells = np.zeros((len(nulls), *present.shape[1:]), present.dtype)
    cells[~nulls] = present
    return cells, np.broadcast_to(nulls, cells.shape[::-1]).T


def _columns(table: Any) -> list[Any]:
    if hasattr(type(table), "items"):
        return [column for _, column in table.items()]
    return list(table.iter_columns() if hasattr(table, "iter_columns") else table.itercolumns())


def _of_table(name: str, table: Any) -> tuple[NDArray[Any], Mask] | None:
    dtypes = set(getattr(table, "dtypes", [None]))
    if table.shape[1] == 0 or (len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)):
        return None
    columns = [_of_column(column) or (np.asarray(column), None) for column in _columns(table)]
    dtype = _common_dtype(name, [cells for cells, _ in columns])
    cells = np.stack([cells for cells, _ in columns], dtype=dtype).T
    if all(nulls is None for _, nulls in columns):
        return cells, None
    no_nulls = np.zeros(len(cells), bool)
    return cells, np.stack([no_nulls if nulls is None else nulls for _, nulls in columns]).T


def _common_dtype(name: str, columns: list[NDArray[Any]]) -> np.dtype[Any]:
    """The type that holds the cells of all the columns."""
    dtypes = {column.dtype for column in columns}
    kinds = {dtype.kind for dtype in dtypes}
    if any(column.ndim > 1 for column in columns) or not (kinds <= set("biufc") or len(kinds) == 1):
        listed = ", ".join(sorted(map(str, dtypes)))
        raise TypeError(f"{name} has columns of the dtypes {listed}: pass only those with numbers")
    dtype = np.result_type(*dtypes)
    for number, column in enumerate(columns):
        rounds = dtype.kind in "fc" and column.dtype.kind in "iu" and column.size > 0
        if rounds and max(int(column.max()), -int(column.min())) > 2**53:
            raise ValueError(
                f"column {number} of {name} has integers beyond 2**53, which the table's common "
                f"dtype {dtype} would round: pool that column by itself"
            )
    return dtype
