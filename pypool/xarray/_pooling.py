"""Pool the NumPy or Dask array of one variable, marking windows with too few cells as NaN."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from .. import Ranges, count_pool
from .._execute.marked import Marked, with_fill_values
from .._spec.dtypes import DType, has_nan, native
from .._spec.numbers import Scalar
from .._windowed.statistic import FUNCTIONS, Statistic
from ._metadata import fill_values_of
from ._statistics import Data


class Window(NamedTuple):
    """The windows along one dimension. Padding holds no cell, unless it has a `pad_mode`."""

    kernel: int
    stride: int
    before: int = 0
    after: int = 0
    pad_mode: str | None = None
    ranges: Ranges | None = None  # if so, `kernel` is the length of the longest

    def outputs(self, length: int) -> int:
        if self.ranges is not None:
            return len(self.ranges)
        return (length + self.before + self.after - self.kernel) // self.stride + 1


def _geometry(by_axis: Mapping[int, Window]) -> dict[str, Any]:
    """The keywords that describe the windows to a pooling function. Ranges come alone."""
    kernel, stride, before, after, pad_mode, ranges = zip(*by_axis.values(), strict=True)
    if ranges[0] is not None:
        return {"kernel": ranges, "axes": tuple(by_axis)}
    padding = tuple(zip(before, after, strict=True))
    return {
        "kernel": kernel,
        "stride": stride,
        "padding": padding,
        "pad_mode": pad_mode,
        "axes": tuple(by_axis),
    }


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
    is_regular = all(window.ranges is None for window in windows.values())
    if fills and is_regular and not skipna and statistic.name != "count":
        # A missing cell spoils its windows.
        min_count = max(min_count, math.prod(window.kernel for window in windows.values()))
    if statistic.weights is not None:
        weights = statistic.weights.set_dims(variable.dims).data
        statistic = replace(statistic, weights=weights.transpose(order))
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

    geometry, cells = _geometry(by_axis), math.prod(window.kernel for window in by_axis.values())
    min_count = min(min_count, cells + 1)
    source = with_fill_values(Marked(data), fills) if fills else data
    if statistic.name == "count":
        counts: Data = count_pool(source, **geometry, dtype=dtype)
        return with_gaps(counts < min_count, counts) if min_count else counts

    function: Callable[..., Data] = FUNCTIONS[statistic.name]
    options: dict[str, object] = {**geometry, **statistic.parameters}
    options["nan_policy"] = "omit" if skipna else "propagate"
    if statistic.weights is not None:
        options["weights"] = statistic.weights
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
    return with_gaps(counts < min_count, values)


def _index(data: Data, slices: Mapping[int, slice], elsewhere: slice) -> tuple[slice, ...]:
    """An index that has these slices for some axes, and the slice `elsewhere` for the others."""
    return tuple(slices.get(axis, elsewhere) for axis in range(data.ndim))


def with_gaps(gaps: Data, values: Data, fill: Scalar = np.nan) -> Data:
    """Give the values with `fill` at the gaps. A NumPy array is overwritten."""
    is_nat = values.dtype.kind in "mM" and fill != fill
    cell = np.array("NaT" if is_nat else fill).astype(values.dtype)
    if not (isinstance(values, np.ndarray) and isinstance(gaps, np.ndarray)):
        return np.where(gaps, cell, values)
    np.copyto(values, cell, where=gaps)
    return values
