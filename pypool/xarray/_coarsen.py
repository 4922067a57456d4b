"""Windows that tile each dimension, as in xarray's `coarsen`."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from .._spec.arguments import Int, choice
from .._spec.dtypes import has_nan, native
from .._windowed.statistic import FUNCTIONS, Statistic, checked, naming
from ._arguments import window_sizes
from ._metadata import Blocks, fill_values_of, result_attrs, with_coarser_grid, without_packing
from ._pooling import Window, pool
from ._statistics import (
    Data,
    average_dtype,
    in_xarray,
    promoted,
    reduced_dtype,
    skips_nan,
    xarray_keywords,
)
from ._windowed import Labelled, Windowed, is_numpy_or_dask

Boundary = Literal["exact", "trim", "pad"]
Side = Literal["left", "right"]
CoordFunc = str | Callable[..., object]


def coarsen(
    obj: Labelled,
    dim: Mapping[Any, Int] | None = None,
    boundary: Boundary | Mapping[Any, Boundary] = "exact",
    side: Side | Mapping[Any, Side] = "left",
    coord_func: CoordFunc | Mapping[Any, CoordFunc] = "mean",
    **windows: Int,
) -> Coarsen[Labelled]:
    """Divide `obj` into blocks, as ``obj.coarsen(...)`` does.

    Parameters
    ----------
    %(obj)s
    %(dim)s
    boundary : {"exact", "trim", "pad"} or mapping, default "exact"
        Whether cells that do not fill a window are an error, are dropped, or get a window. A
        mapping gives a rule for each dimension.
    side : {"left", "right"} or mapping, default "left"
        The end at which the whole windows start. A mapping gives a side for each dimension.
    coord_func : str, callable or mapping, default "mean"
        The name of a statistic, or a function of ``(array, axis)``, for the coordinates of the
        dimensions. A mapping may name any coordinate, and those that it does not name take the
        mean.
    %(windows)s

    Returns
    -------
    %(windowed)s

    See Also
    --------
    rolling : A window at every cell.
    pypool.avg_pool : Block means of plain arrays.

    Examples
    --------
    >>> cover = xr.DataArray([4, 4, 7, 2, 2], dims="x")
    >>> pypool.xarray.coarsen(cover, x=3, boundary="pad").mode().values.tolist()
    [4, 2]
    """
    return Coarsen(obj, window_sizes(obj, dim, windows, ValueError), boundary, side, coord_func)


class Coarsen(Windowed[Labelled]):
    def __init__(
        self,
        obj: Labelled,
        sizes: dict[Hashable, int],
        boundary: object,
        side: object,
        coord_func: object,
    ) -> None:
        super().__init__(obj, sizes)
        self._coord_funcs = _checked_coord_funcs(coord_func, obj)
        self._boundaries: dict[Hashable, str] = {}
        self._sides: dict[Hashable, str] = {}
        for dim, size in sizes.items():
            rule = _entry("boundary", boundary, dim, "exact", "trim", "pad")
            length = obj.sizes[dim]
            if rule == "exact" and length % size:
                raise ValueError(
                    f"dimension {dim!r} has length {length}, which windows of {size} do not tile: "
                    "pass boundary='trim' or 'pad'"
                )
            # Some versions of xarray make integers floating even where "pad" adds nothing.
            self._boundaries[dim] = rule if length % size else "exact"
            unused = not length % size and isinstance(side, Mapping) and dim not in side
            self._sides[dim] = "left" if unused else _entry("side", side, dim, "left", "right")

    def mean(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        dtype: DTypeLike | None = None,
        weights: xr.DataArray | None = None,
    ) -> Labelled:
        """The mean of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(dtype)s
        %(weights)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, self._weighted(checked("mean", skipna, dtype), weights))

    def sum(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        min_count: Int | None = None,
        dtype: DTypeLike | None = None,
        weights: xr.DataArray | None = None,
    ) -> Labelled:
        """The sum of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(min_count)s
        %(dtype)s
        %(weights)s

        Returns
        -------
        %(result)s
        """
        statistic = checked("sum", skipna, dtype, min_count)
        return self._reduce(keep_attrs, self._weighted(statistic, weights))

    def _weighted(self, statistic: Statistic, weights: object) -> Statistic:
        if weights is None:
            return statistic
        if not isinstance(weights, xr.DataArray):
            raise TypeError(f"weights must be a DataArray, not {type(weights).__name__}")
        with naming("these weights"):
            xr.align(self._obj, weights, join="exact", copy=False)
        return replace(statistic, weights=weights.variable.to_base_variable())

    def _by_pypool(self, variable: xr.Variable, statistic: Statistic) -> Data:
        sizes, windows, padded = self._sizes_in(variable), {}, False
        weights = statistic.weights
        if weights is not None and not set(weights.dims) <= set(variable.dims):
            raise ValueError(f"it has the dimensions {variable.dims}, but weights {weights.dims}")
        for dim, size in sizes.items():
            length, left = variable.sizes[dim], self._sides[dim] == "left"
            excess = length % size
            windows[dim] = Window(size, size)
            if excess and self._boundaries[dim] == "trim":
                kept = {dim: slice(length - excess) if left else slice(excess, None)}
                variable = variable.isel(kept)
                if weights is not None:
                    weights = weights.isel(kept, missing_dims="ignore")
            elif excess:
                padded = True
                kernel = min(size, length)  # a longer window would only add padding
                padding = -length % kernel
                windows[dim] = Window(kernel, kernel, *((0, padding) if left else (padding, 0)))

        # xarray pads with NaN, which changes the type, and spoils a window unless it is skipped.
        cells = promoted(variable.dtype) if padded else native(variable.dtype)
        if fill_values_of(variable):  # those cells count as NaN
            cells = average_dtype(variable.dtype)
        skipna = skips_nan(statistic, cells)
        dtype = reduced_dtype(statistic, cells)
        min_count = 0 if statistic.name in ("sum", "count") else 1
        if padded and not skipna and statistic.name != "count":
            min_count = math.prod(sizes.values())
        elif statistic.min_count is not None and skipna and (has_nan(cells) or statistic.skipna):
            min_count, dtype = statistic.min_count, promoted(dtype)
        elif statistic.picks_a_cell and not in_xarray(statistic):
            dtype = native(variable.dtype)  # labels stay labels
        statistic = replace(statistic, weights=weights)
        return pool(variable, windows, statistic, skipna, min_count, statistic.chosen_dtype(dtype))

    def _by_xarray(self, variable: xr.Variable, statistic: Statistic) -> Data:
        return self._coarsened(variable, statistic.name, xarray_keywords(statistic))

    def _coarsened(
        self, variable: xr.Variable, func: CoordFunc, keywords: Mapping[str, object]
    ) -> Data:
        """Have xarray coarsen one variable. A lazy result gets the chunks of pypool's results."""
        own = variable.to_base_variable()
        result: xr.Variable = own.coarsen(
            self._sizes, func, self._boundaries, self._sides, **keywords
        )
        data: Data = result.data
        if variable.chunks is None or result.chunks is None:
            return data
        # xarray wants the chunks of an object's variables to agree, and cuts them otherwise.
        ones = xr.Variable(variable.dims, np.ones_like(variable.data, bool))
        pooled = xr.Variable(variable.dims, self._by_pypool(ones, Statistic("max")))
        data = result.chunk(dict(pooled.chunksizes)).data
        return data

    def _assembled(
        self, variables: dict[Hashable, xr.Variable], keep_attrs: bool, skipna: bool | None
    ) -> Labelled:
        obj, blocks = self._obj, {dim: self._blocks(dim) for dim in self._sizes}
        coords, indexes = dict(obj.coords.variables), dict(obj.xindexes)
        for name, old in coords.items():
            if not self._sizes_in(old):
                coords[name] = with_coarser_grid(old, obj, blocks)
                if isinstance(obj, xr.Dataset) and not keep_attrs:
                    coords[name] = old.copy(deep=False)
                    coords[name].attrs = {}
                continue
            if name in variables and variables[name].dims == old.dims:
                new = variables[name]  # a coordinate that is coarsened as an array of its own
            else:
                new = self._coordinate(name, old, keep_attrs, skipna)
            indexed = xr.Coordinates({name: new}) if new.dims == (name,) else None
            coords[name] = new if indexed is None else indexed.variables[name]
            indexes.pop(name, None)
            indexes.update({} if indexed is None else indexed.xindexes)
        if isinstance(obj, xr.Dataset):
            for name, variable in variables.items():
                if self._sizes_in(obj.variables[name]):
                    variable.encoding = without_packing(obj.variables[name].encoding)
                else:
                    variables[name] = with_coarser_grid(variable, obj, blocks)
        return self._labelled(variables, xr.Coordinates(coords, indexes), keep_attrs)

    def _blocks(self, dim: Hashable) -> Blocks:
        """Where the windows of a dimension lie, for the transform of a raster."""
        size, length = self._sizes[dim], self._obj.sizes[dim]
        if self._sides[dim] == "left":
            return Blocks(size)
        return Blocks(size, length % size if self._boundaries[dim] == "trim" else -(-length % size))

    def _coordinate(
        self, name: Hashable, variable: xr.Variable, keep_attrs: bool, skipna: bool | None
    ) -> xr.Variable:
        """Coarsen one coordinate with its `coord_func`."""
        func = self._coord_funcs.get(name, "mean")
        takes_skipna = skipna is not None and isinstance(func, str) and func != "count"
        with naming(f"coord_func {func!r} of coordinate {name!r} ({variable.dtype})"):
            # Labels must equal xarray's to the bit, or the results of the two would not align.
            # A coordinate of several dimensions is no index, and may be as large as the data.
            statistic = None
            if isinstance(func, str) and func in FUNCTIONS:
                statistic = Statistic(func, skipna if takes_skipna else None)
            is_data = (variable.ndim > 1 or fill_values_of(variable)) and is_numpy_or_dask(variable)
            if is_data and statistic is not None and in_xarray(statistic):
                data = self._pooled(variable, statistic)
            else:
                data = self._coarsened(variable, func, {"skipna": skipna} if takes_skipna else {})
            attrs = result_attrs(variable, statistic, keep_attrs)
        return xr.Variable(variable.dims, data, attrs, without_packing(variable.encoding))


def _entry(name: str, value: object, dim: Hashable, *choices: str) -> str:
    """Give a dimension's choice, from an argument that is one choice or a mapping to them."""
    if not isinstance(value, Mapping):
        return choice(name, value, choices)
    if dim not in value:
        raise ValueError(f"{name} {value} has no entry for dimension {dim!r}")
    return choice(f"{name}[{dim!r}]", value[dim], choices)


def _checked_coord_funcs(coord_func: object, obj: Labelled) -> dict[Hashable, CoordFunc]:
    """Give the function of each coordinate that has one. A single one is for the dimensions."""
    given = coord_func if isinstance(coord_func, Mapping) else dict.fromkeys(obj.dims, coord_func)
    funcs: dict[Hashable, CoordFunc] = {}
    for name, func in given.items():
        if not (isinstance(func, str) or callable(func)):
            raise TypeError(f"coord_func must be a statistic's name or a function, not {func!r}")
        funcs[name] = func
    return funcs
