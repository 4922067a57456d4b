"""A window at every cell, as in xarray's `rolling`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr
from numpy.typing import DTypeLike

from .._spec.arguments import LARGEST_SIZE, Int, flag, integer
from .._spec.dtypes import FLOAT64, DType, native
from ._arguments import window_sizes
from ._pooling import Window, pool
from ._statistics import Data, Statistic, average_dtype, promoted
from ._windowed import Labelled, Windowed, checked

# xarray fills the gaps before it takes these, so `skipna` changes nothing.
_ALWAYS_SKIPPING = ("mean", "sum", "min", "max", "count")


def rolling(
    obj: Labelled,
    dim: Mapping[Any, Int] | None = None,
    min_periods: Int | None = None,
    center: bool | Mapping[Any, bool] = False,
    **windows: Int,
) -> Rolling[Labelled]:
    """Lay a window at every cell of `obj`, as ``obj.rolling(...)`` does.

    Parameters
    ----------
    %(obj)s
    min_periods : int, optional
        A window with fewer present cells gives NaN. By default, it needs all of its cells.
    center : bool or mapping, default False
        Whether a window lies around its cell, or ends there. A centred window of even size has its
        spare cell at the start. A mapping gives a choice for each dimension.
    %(windows)s

    Returns
    -------
    %(windowed)s

    See Also
    --------
    coarsen : Blocks that lie side by side.
    pypool.avg_pool : Moving means of plain arrays, with ``stride=1``.

    Examples
    --------
    >>> level = xr.DataArray([1.0, 9.0, 2.0, 3.0], dims="time")
    >>> pypool.xarray.rolling(level, time=3, center=True).median().values.tolist()
    [nan, 2.0, 3.0, nan]
    """
    return Rolling(obj, window_sizes(obj, dim, windows, KeyError), min_periods, center)


class Rolling(Windowed[Labelled]):
    def __init__(
        self, obj: Labelled, sizes: dict[Hashable, int], min_periods: Int | None, center: object
    ) -> None:
        super().__init__(obj, sizes)
        if not sizes:
            raise ValueError("rolling needs a window: give one in dim, or as a keyword")
        if min_periods is not None:
            min_periods = integer("min_periods", min_periods, 1, LARGEST_SIZE)
        self._min_periods = min_periods
        centers = center if isinstance(center, Mapping) else dict.fromkeys(sizes, center)
        self._centers = {dim: flag("center", centers.get(dim, False)) for dim in sizes}

    def sum(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Labelled:
        """The sum of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("sum", skipna, dtype))

    def _by_pypool(self, variable: xr.Variable, statistic: Statistic) -> Data:
        sizes, windows = self._sizes_in(variable), {}
        for dim, size in sizes.items():
            before = size // 2 if self._centers[dim] else size - 1
            reach = max(variable.sizes[dim] - 1, 0)  # a longer window would only add padding
            before, after = min(before, reach), min(size - 1 - before, reach)
            windows[dim] = Window(before + 1 + after, 1, before, after)

        whole = math.prod(sizes.values())
        min_count = self._min_periods or whole
        skipna = statistic.name in _ALWAYS_SKIPPING or statistic.skips_nan(variable.dtype)
        if not skipna:  # xarray pads with NaN
            min_count = max(min_count, whole)
        dtype = statistic.chosen_dtype(_result_dtype(statistic, variable.dtype, min_count))
        return pool(variable, windows, statistic, skipna, min_count, dtype)

    def _by_xarray(self, variable: xr.Variable, statistic: Statistic) -> Data:
        windows = xr.DataArray(variable).rolling(
            self._sizes_in(variable), self._min_periods, self._centers
        )
        # Bottleneck and numbagg take only real numbers, and xarray does not always check.
        with xr.set_options(use_bottleneck=False, use_numbagg=False):
            data: Data = getattr(windows, statistic.name)(**statistic.xarray_keywords()).data
        return data

    def _assembled(
        self, variables: dict[Hashable, xr.Variable], keep_attrs: bool, skipna: bool | None
    ) -> Labelled:
        for name, old in self._data_variables().items():
            # Chunks smaller than a window were merged, but must agree with the coordinates' chunks.
            if old.chunks:
                variables[name] = variables[name].chunk(dict(old.chunksizes))
        return self._labelled(variables, self._obj.coords, keep_attrs)


def _result_dtype(statistic: Statistic, cells: DType, min_count: int) -> DType:
    """The type of a rolling statistic, which is the one that xarray gives."""
    if statistic.name == "count":
        return FLOAT64
    if statistic.name in ("mean", "sum"):
        return average_dtype(cells)
    if statistic.picks_a_cell and not statistic.in_xarray and min_count == 1:
        return native(cells)  # labels stay labels
    return promoted(cells)
