"""Bins of time, as in xarray's `resample`. xarray makes the bins and their labels."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike
from xarray.groupers import TimeResampler

from .. import Ranges
from .._spec.arguments import Int, choice
from .._spec.dtypes import INT64, has_nan, native
from .._windowed.statistic import Statistic, checked
from ._arguments import windows_by_dim
from ._metadata import fill_values_of
from ._pooling import Window, pool, with_gaps
from ._statistics import Data, average_dtype, promoted, reduced_dtype, skips_nan, xarray_keywords
from ._windowed import Labelled, Windowed

Side = Literal["left", "right"]


def resample(
    obj: Labelled,
    indexer: Mapping[Any, object] | None = None,
    *,
    closed: Side | None = None,
    label: Side | None = None,
    **frequency: object,
) -> Resample[Labelled]:
    """Divide a dimension of times into bins, as ``obj.resample(...)`` does.

    A bin without any time gives NaN, even for a sum or a count.

    Parameters
    ----------
    %(obj)s
    indexer : mapping, optional
        One dimension, and the length of its bins. That may be anything that xarray takes, such as
        "MS" or a timedelta. For another origin, give a ``xarray.groupers.TimeResampler``.
    closed : {"left", "right"}, optional
        The end of a bin that belongs to it. The default is xarray's.
    label : {"left", "right"}, optional
        The end of a bin that names it. The default is xarray's.
    **frequency : str or timedelta
        The same as a keyword, in place of `indexer`.

    Returns
    -------
    %(windowed)s

    See Also
    --------
    coarsen : Blocks of a fixed number of cells.
    pypool.Ranges : Such windows for plain arrays.

    Examples
    --------
    >>> days = xr.date_range("2024-01-30", periods=4)
    >>> rain = xr.DataArray([1.0, 2.0, 4.0, 8.0], coords={"time": days})
    >>> pypool.xarray.resample(rain, time="MS").sum().values.tolist()
    [3.0, 12.0]
    """
    given = windows_by_dim(obj, indexer, frequency, KeyError)
    if len(given) != 1:
        raise ValueError(f"resample takes the frequency of exactly one dimension, not {given}")
    length: Any
    [(dim, length)] = given.items()
    for name, side in ("closed", closed), ("label", label):
        if side is not None:
            choice(name, side, ("left", "right"))
            if isinstance(length, TimeResampler):
                raise ValueError(f"give {name} to the TimeResampler, and not beside it")
    if not isinstance(length, TimeResampler):
        length = TimeResampler(length, closed=closed, label=label)
    return Resample(obj, dim, length.reset())


class Resample(Windowed[Labelled]):
    def __init__(self, obj: Labelled, dim: Hashable, resampler: TimeResampler) -> None:
        _require_sorted(obj, dim)
        self._dim, self._resampler = dim, resampler
        self._times = obj[dim].reset_coords(drop=True)
        bins = resampler.factorize(self._times)
        self._labels = bins.full_index.rename(dim)
        offsets = np.searchsorted(bins.codes.values, np.arange(len(self._labels) + 1))
        self._lengths = np.diff(offsets)
        super().__init__(obj, {dim: int(self._lengths.max())})
        # An empty bin takes one cell, so that no type needs a fill. Its result is then replaced.
        starts = np.minimum(offsets[:-1], obj.sizes[dim] - 1)
        ranges = Ranges(starts, np.maximum(offsets[1:], starts + 1))
        self._windows = {dim: Window(self._sizes[dim], 1, ranges=ranges)}

    def sum(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        min_count: Int | None = None,
        dtype: DTypeLike | None = None,
    ) -> Labelled:
        """The sum of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(min_count)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("sum", skipna, dtype, min_count))

    def __repr__(self) -> str:
        bins = f"{self._dim}: {len(self._labels)} bins"
        return f"<pypool Resample of a {type(self._obj).__name__} ({bins})>"

    def _by_pypool(self, variable: xr.Variable, statistic: Statistic) -> Data:
        fills = fill_values_of(variable)
        cells = average_dtype(variable.dtype) if fills else native(variable.dtype)
        skipna, dtype = skips_nan(statistic, cells), reduced_dtype(statistic, cells)
        min_count = 0 if statistic.name in ("sum", "count") else 1
        if statistic.min_count is not None and skipna and (has_nan(cells) or statistic.skipna):
            min_count, dtype = statistic.min_count, promoted(dtype)
        values = pool(
            variable, self._windows, statistic, skipna, min_count, statistic.chosen_dtype(dtype)
        )
        lengths = xr.Variable([self._dim], self._lengths).set_dims(variable.dims).data
        gaps = lengths == 0
        if fills and not skipna and statistic.name != "count":  # a missing cell spoils its bin
            gaps = gaps | (
                pool(variable, self._windows, Statistic("count"), True, 0, INT64) < lengths
            )
        elif not gaps.any():
            return values
        if fills and statistic.picks_a_cell:
            return with_gaps(gaps, values, fills[0])
        return with_gaps(gaps, values.astype(promoted(values.dtype), copy=False))

    def _by_xarray(self, variable: xr.Variable, statistic: Statistic) -> Data:
        array = xr.DataArray(variable, {self._dim: self._times})
        bins = array.resample({self._dim: self._resampler.reset()})
        result = getattr(bins, statistic.name)(**xarray_keywords(statistic))
        data: Data = result.transpose(*variable.dims).data
        return data

    def _assembled(
        self, variables: dict[Hashable, xr.Variable], keep_attrs: bool, skipna: bool | None
    ) -> Labelled:
        """As in xarray, the other coordinates of the times go, and every variable gets the bins."""
        dim, labels = self._dim, xr.Variable([self._dim], self._labels, self._times.attrs)
        for name, variable in variables.items():
            if dim not in variable.dims:
                variables[name] = variable.set_dims({dim: len(labels), **variable.sizes})
        coords = self._obj.coords.to_dataset().drop_dims([dim]).assign_coords({dim: labels}).coords
        return self._labelled(variables, coords, keep_attrs)


def _require_sorted(obj: xr.DataArray | xr.Dataset, dim: Hashable) -> None:
    index = obj.indexes.get(dim)
    if index is None or not (index.dtype.kind in "mM" or isinstance(index, xr.CFTimeIndex)):
        raise TypeError(f"dimension {dim!r} needs a coordinate of dates or of durations")
    if not len(index):
        raise ValueError(f"dimension {dim!r} is empty, so it has no bins")
    if index.hasnans or not index.is_monotonic_increasing:
        at = int(np.argmax(index.isna() | np.append(False, index[1:] < index[:-1])))
        raise ValueError(f"the times of {dim!r} must be sorted, but position {at} has {index[at]}")
