"""xarray's rules for a statistic: what it skips, and the type of its result."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._spec.dtypes import (
    FLOAT64,
    INT64,
    DType,
    HostArray,
    has_nan,
    is_complex,
    is_floating,
    is_time,
    native,
)
from .._windowed.statistic import Statistic

if TYPE_CHECKING:  # Dask is optional
    from .._backends.dask.arrays import DaskArray

Data: TypeAlias = "HostArray | DaskArray"  # the array of a variable


def in_xarray(statistic: Statistic) -> bool:
    """Whether xarray's windows have this statistic too."""
    return statistic.name not in ("mode", "quantile")


def xarray_keywords(statistic: Statistic) -> dict[str, object]:
    """The arguments for xarray's own method."""
    given = {"skipna": statistic.skipna, "dtype": statistic.dtype, "min_count": statistic.min_count}
    keywords = {name: value for name, value in given.items() if value is not None}
    return {**keywords, **statistic.parameters}


def has_kernel(statistic: Statistic, dtype: DType) -> bool:
    """Whether pypool can give xarray's result for cells of this type."""
    if dtype.kind == "m" and statistic.name == "median":
        return False  # the kernel rounds half up, where NumPy truncates
    if is_time(dtype):
        return statistic.name not in ("mean", "sum", "var", "std")
    if is_complex(dtype):
        return statistic.name in ("mean", "sum")
    return dtype.kind in "biu" or is_floating(dtype)


def skips_nan(statistic: Statistic, dtype: DType) -> bool:
    """xarray skips NaN by default, but not NaT."""
    return not is_time(dtype) if statistic.skipna is None else statistic.skipna


def promoted(dtype: DType) -> DType:
    """The type to which xarray converts cells so that they can be NaN.

    For booleans that would be `object`, on which nothing is fast.
    """
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return np.dtype(np.float32)
    return average_dtype(dtype)


def average_dtype(dtype: DType) -> DType:
    """The type of a mean of such cells."""
    return native(dtype) if has_nan(dtype) else FLOAT64


def reduced_dtype(statistic: Statistic, cells: DType) -> DType:
    """The type of a statistic of a block or a bin of such cells, as xarray gives it."""
    if statistic.name == "count":
        return INT64
    if statistic.name == "sum" and statistic.weights is None:
        return native(np.empty(0, cells).sum().dtype)
    return cells if statistic.picks_a_cell else average_dtype(cells)
