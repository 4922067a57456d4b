"""The walk over an object's variables, which every kind of window shares."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np
import xarray as xr

from .._spec.containers import refuse_quantity
from .._windowed.methods import Methods
from .._windowed.statistic import FUNCTIONS, Statistic, naming
from ._arguments import keeps_attrs
from ._metadata import fill_values_of, result_attrs
from ._statistics import Data, has_kernel, in_xarray

Labelled = TypeVar("Labelled", bound=xr.DataArray | xr.Dataset)

_ONLY_IN_XARRAY = ("all", "any", "argmax", "argmin", "construct", "prod", "reduce")


class Windowed(Methods[Labelled]):
    """Each method gives an object of the type of `obj`, and is lazy where that is."""

    _default_ddof = 0

    def __init__(self, obj: Labelled, sizes: dict[Hashable, int]) -> None:
        self._obj: Labelled = obj
        self._sizes = sizes

    def _reduce(self, keep_attrs: bool | None, statistic: Statistic) -> Labelled:
        return self._pool_variables(keep_attrs, [statistic], stacked=False)

    def _quantiles(
        self, keep_attrs: bool | None, statistics: list[Statistic], several: bool
    ) -> Labelled:
        obj = self._obj
        if "quantile" in obj.dims or (isinstance(obj, xr.Dataset) and "quantile" in obj.data_vars):
            raise ValueError("obj already has a dimension or variable 'quantile': rename it")
        result = self._pool_variables(keep_attrs, statistics, stacked=several)
        shares = np.array([statistic.parameters["q"] for statistic in statistics], float)
        return cast(Labelled, result.assign_coords(quantile=shares if several else shares[0]))

    if not TYPE_CHECKING:  # which would take any attribute to exist

        def __getattr__(self, name):
            if name in _ONLY_IN_XARRAY:
                raise AttributeError(
                    f"pypool.xarray has no {name}: use xarray's own. It has {', '.join(FUNCTIONS)}"
                )
            return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        windows = ", ".join(f"{dim}: {size}" for dim, size in self._sizes.items())
        return f"<pypool {type(self).__name__} of a {type(self._obj).__name__} ({windows})>"

    @abstractmethod
    def _by_pypool(self, variable: xr.Variable, statistic: Statistic) -> Data:
        """Give the array of one variable's result, from pypool's kernels."""

    @abstractmethod
    def _by_xarray(self, variable: xr.Variable, statistic: Statistic) -> Data:
        """Have xarray compute the array, for a type on which pypool lacks the statistic."""

    @abstractmethod
    def _assembled(
        self, variables: dict[Hashable, xr.Variable], keep_attrs: bool, skipna: bool | None
    ) -> Labelled:
        """Make the result from its data variables, and give it its coordinates."""

    def _data_variables(self) -> dict[Hashable, xr.Variable]:
        obj: xr.DataArray | xr.Dataset = self._obj
        if isinstance(obj, xr.DataArray):
            return {obj.name: obj.variable}
        return {name: obj.variables[name] for name in obj.data_vars}

    def _sizes_in(self, variable: xr.Variable) -> dict[Hashable, int]:
        return {dim: size for dim, size in self._sizes.items() if dim in variable.dims}

    def _pool_variables(
        self, keep_attrs: bool | None, statistics: list[Statistic], stacked: bool
    ) -> Labelled:
        """Pool every variable that has a dimension of the windows, and copy the others.

        If `stacked`, the statistics go along a new dimension "quantile". Otherwise there is one.
        """
        keep_attrs, variables = keeps_attrs(keep_attrs), {}
        for name, variable in self._data_variables().items():
            subject = "the array" if name is None else f"variable {name!r}"
            with naming(f"the {statistics[0].name} of {subject} ({variable.dtype})"):
                if not self._sizes_in(variable):
                    variables[name] = variable.copy()
                    variables[name].attrs = result_attrs(variable, None, keep_attrs)
                    continue
                attrs = result_attrs(variable, statistics[0], keep_attrs)
                arrays = [self._pooled(variable, statistic) for statistic in statistics]
            dims = ("quantile", *variable.dims) if stacked else variable.dims
            variables[name] = xr.Variable(dims, np.stack(arrays) if stacked else arrays[0], attrs)
            if "grid_mapping" in variable.encoding:  # it names the coordinate that has the CRS
                variables[name].encoding["grid_mapping"] = variable.encoding["grid_mapping"]
        return self._assembled(variables, keep_attrs, statistics[0].skipna)

    def _pooled(self, variable: xr.Variable, statistic: Statistic) -> Data:
        """Give the array of one variable's result, from pypool if it can, and else from xarray."""
        if not is_numpy_or_dask(variable):
            kind = type(variable.data)
            raise TypeError(
                f"it holds a {kind.__name__}, but pypool.xarray takes only NumPy and Dask arrays, "
                f"and not those of {kind.__module__.partition('.')[0]}"
            )
        refuse_quantity("its data", variable.data)
        if has_kernel(statistic, variable.dtype):
            return self._by_pypool(variable, statistic)
        if statistic.weights is not None:
            raise TypeError("weights need real numbers")
        if not in_xarray(statistic):
            raise TypeError("it needs real numbers, booleans, datetime64 or timedelta64")
        if values := fill_values_of(variable):
            variable = variable.where(~xr.DataArray(variable).isin(values).variable)
        return self._by_xarray(variable, statistic)

    def _labelled(
        self, variables: dict[Hashable, xr.Variable], coords: xr.Coordinates, keep_attrs: bool
    ) -> Labelled:
        """Make an object of the input's kind from these variables and coordinates."""
        obj: xr.DataArray | xr.Dataset = self._obj
        if isinstance(obj, xr.Dataset):
            return cast(Labelled, xr.Dataset(variables, coords, obj.attrs if keep_attrs else {}))
        # DataArray's own constructor would copy every coordinate.
        key = object()
        result = xr.Dataset({key: variables[obj.name]}, coords)[key]
        result.name = obj.name
        return cast(Labelled, result)


def is_numpy_or_dask(variable: xr.Variable) -> bool:
    """Any other array is refused, as converting it could drop units or copy from a device."""
    data = variable.data
    return isinstance(data, np.ndarray) or type(data).__module__.startswith("dask.array")
