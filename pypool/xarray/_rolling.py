"""A window at every cell, as in xarray's `rolling`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from .._spec.arguments import LARGEST_SIZE, Int, choice, flag, integer
from .._spec.dtypes import FLOAT64, DType, native
from .._spec.plan import PAD_MODES
from .._windowed.statistic import Statistic
from ._arguments import window_sizes
from ._pooling import Window, pool
from ._statistics import Data, average_dtype, in_xarray, promoted, skips_nan, xarray_keywords
from ._windowed import Labelled, Windowed

# xarray fills the gaps before it takes these, so `skipna` changes nothing.
_ALWAYS_SKIPPING = ("mean", "sum", "min", "max", "count")


def rolling(
    obj: Labelled,
    dim: Mapping[Any, Int] | None = None,
    min_periods: Int | None = None,
    center: bool | Mapping[Any, bool] = False,
    *,
    pad_mode: str | Mapping[Any, str | None] | None = None,
    **windows: Int,
) -> Rolling[Labelled]:
    """Lay a window at every cell of `obj`, as ``obj.rolling(...)`` does.

    Parameters
    ----------
    %(obj)s
    %(dim)s
    min_periods : int, optional
        A window with fewer present cells gives NaN. By default, it needs all of its cells.
    center : bool or mapping, default False
        Whether a window lies around its cell, or ends there. A centred window of even size has its
        spare cell at the start. A mapping gives a choice for each dimension.
    pad_mode : {"edge", "reflect", "symmetric", "wrap", "constant"} or mapping, optional
        What lies beyond the ends, as in ``numpy.pad``. Without it, those positions are missing. A
        mapping gives a mode for some of the dimensions.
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
    return Rolling(obj, window_sizes(obj, dim, windows, KeyError), min_periods, center, pad_mode)


class Rolling(Windowed[Labelled]):
    def __init__(
        self,
        obj: Labelled,
        sizes: dict[Hashable, int],
        min_periods: Int | None,
        center: object,
        pad_mode: object,
    ) -> None:
        super().__init__(obj, sizes)
        if not sizes:
            raise ValueError("rolling needs a window: give one in dim, or as a keyword")
        if min_periods is not None:
            min_periods = integer("min_periods", min_periods, 1, LARGEST_SIZE)
        self._min_periods = min_periods
        centers = center if isinstance(center, Mapping) else dict.fromkeys(sizes, center)
        self._centers = {dim: flag("center", centers.get(dim, False)) for dim in sizes}
        modes = pad_mode if isinstance(pad_mode, Mapping) else dict.fromkeys(sizes, pad_mode)
        if unknown := [dim for dim in modes if dim not in sizes]:
            raise ValueError(f"pad_mode names {unknown[0]!r}, but the windows are {sizes}")
        names = tuple(name for name in PAD_MODES if name)
        self._pad_modes = {
            dim: choice("pad_mode", mode, names) for dim, mode in modes.items() if mode is not None
        }

    def _by_pypool(self, variable: xr.Variable, statistic: Statistic) -> Data:
        sizes, windows = self._sizes_in(variable), {}
        for dim, size in sizes.items():
            before = size // 2 if self._centers[dim] else size - 1
            reach = max(variable.sizes[dim] - 1, 0)  # a longer window would only add padding
            if dim in self._pad_modes:
                reach = size
            before, after = min(before, reach), min(size - 1 - before, reach)
            windows[dim] = Window(before + 1 + after, 1, before, after, self._pad_modes.get(dim))

        whole = math.prod(sizes.values())
        min_count = self._min_periods or whole
        skipna = statistic.name in _ALWAYS_SKIPPING or skips_nan(statistic, variable.dtype)
        if not skipna:  # xarray pads with NaN
            min_count = max(min_count, whole)
        dtype = statistic.chosen_dtype(_result_dtype(statistic, variable.dtype, min_count))
        return pool(variable, windows, statistic, skipna, min_count, dtype)

    def _by_xarray(self, variable: xr.Variable, statistic: Statistic) -> Data:
        if self._pad_modes.keys() & variable.dims:
            raise TypeError("pad_mode needs a type for which pypool has this statistic")
        windows = xr.DataArray(variable).rolling(
            self._sizes_in(variable), self._min_periods, self._centers
        )
        # Bottleneck and numbagg take only real numbers, and xarray does not always check.
        with xr.set_options(use_bottleneck=False, use_numbagg=False):
            data: Data = getattr(windows, statistic.name)(**xarray_keywords(statistic)).data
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
    if statistic.picks_a_cell and not in_xarray(statistic) and min_count == 1:
        return native(cells)  # labels stay labels
    return promoted(cells)
