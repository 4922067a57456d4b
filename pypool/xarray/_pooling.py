"""Pool the NumPy or Dask array of one variable, marking windows with too few cells as NaN."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypedDict

import numpy as np
import xarray as xr

from .. import count_pool
from .._execute.marked import Marked, with_fill_values
from .._spec.dtypes import DType, has_nan, native
from .._spec.numbers import Scalar
from .._spec.plan import Shape
from ._metadata import fill_values_of
from ._statistics import FUNCTIONS, Data, Statistic


class Window(NamedTuple):
    """The windows along one dimension. Padded positions hold no cell, and are not counted."""

    kernel: int
    stride: int
    before: int = 0
    after: int = 0

    def outputs(self, length: int) -> int:
        return (length + self.before + self.after - self.kernel) // self.stride + 1


class _Geometry(TypedDict):
    """The keywords that describe the windows to a pooling function."""

    kernel: Shape
    stride: Shape
    padding: tuple[tuple[int, int], ...]
    axes: Shape


def pool(
    variable: xr.Variable,
    windows: Mapping[Hashable, Window],
    statistic: Statistic,
    skipna: bool,
    min_count: int,
    dtype: DType,
) -> Data:
    """Give the array of the result. `dtype` must have a NaN if `min_count` is above 1.

    If the variable declares fill values, a statistic that picks a cell keeps the variable's type,
    and marks its gaps with the first of those.
    """
    data: Data = variable.data
    order = list(range(variable.ndim))
    # The kernels are quickest with the axes in memory order. Only a mode's first tie depends on it.
    if isinstance(data, np.ndarray) and statistic.parameters.get("ties") != "first":
        order.sort(key=lambda axis: -abs(data.strides[axis]))
    by_axis = dict(sorted((order.index(variable.get_axis_num(d)), w) for d, w in windows.items()))
    fills = fill_values_of(variable)
    if fills and statistic.picks_a_cell:
        dtype = native(variable.dtype)
    if fills and not skipna and statistic.name != "count":  # a missing cell spoils its windows
        min_count = max(min_count, math.prod(window.kernel for window in windows.values()))
    result = _pool_axes(data.transpose(order), fills, by_axis, statistic, skipna, min_count, dtype)
    restored: Data = result.transpose(np.argsort(order).tolist())
    return restored


def _pool_axes(
    data: Data,
    fills: list[Scalar],
    by_axis: Mapping[int, Window],
    statistic: Statistic,
    skipna: bool,
    min_count: int,
    dtype: DType,
) -> Data:
    """Call the statistic's pooling function. Cells that equal one of the `fills` are missing."""
    if data.size == 0:
        outputs = {axis: slice(w.outputs(data.shape[axis])) for axis, w in by_axis.items()}
        return np.zeros_like(data[_index(data, outputs, slice(None))], dtype)

    geometry: _Geometry = {
        "kernel": tuple(window.kernel for window in by_axis.values()),
        "stride": tuple(window.stride for window in by_axis.values()),
        "padding": tuple((window.before, window.after) for window in by_axis.values()),
        "axes": tuple(by_axis),
    }
    cells = math.prod(geometry["kernel"])
    min_count = min(min_count, cells + 1)
    source = with_fill_values(Marked(data), fills) if fills else data
    if statistic.name == "count":
        counts: Data = count_pool(source, **geometry, dtype=dtype)
        return _nan_where(counts < min_count, counts) if min_count else counts

    function = FUNCTIONS[statistic.name]
    options: dict[str, object] = {**geometry, **statistic.parameters}
    options["nan_policy"] = "omit" if skipna else "propagate"
    if fills:
        options["fill"] = fills[0] if statistic.picks_a_cell else np.array(np.nan).astype(dtype)
    if not statistic.picks_a_cell:
        typed = {} if dtype.kind in "mM" else {"dtype": dtype}
        return function(source, **options, **typed, min_count=min_count)
    if fills or has_nan(data.dtype):
        return function(source, **options, min_count=min_count)

    values: Data = function(data, **options).astype(dtype, copy=False)
    if min_count <= 1:
        return values
    # Integers have no gaps, so one plane tells which windows reach too far past the ends.
    plane = data[_index(data, dict.fromkeys(by_axis, slice(None)), slice(1))]
    counts = count_pool(np.ones_like(plane, bool), **geometry, dtype=np.min_scalar_type(cells + 1))
    return _nan_where(counts < min_count, values)


def _index(data: Data, slices: Mapping[int, slice], elsewhere: slice) -> tuple[slice, ...]:
    """An index that has these slices for some axes, and the slice `elsewhere` for the others."""
    return tuple(slices.get(axis, elsewhere) for axis in range(data.ndim))


def _nan_where(gaps: Data, values: Data) -> Data:
    """Give the values with NaN at the gaps. A NumPy array is overwritten."""
    if not isinstance(values, np.ndarray):
        return np.where(gaps, values.dtype.type(np.nan), values)
    np.copyto(values, np.nan, where=gaps)
    return values
