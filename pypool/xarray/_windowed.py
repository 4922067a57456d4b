"""The methods that coarsened and rolling objects share, and their walk over the variables."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Generic, TypeVar, cast

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from .._spec.arguments import LARGEST_SIZE, Int, Real, flag, integer, is_sequence
from .._spec.containers import refuse_quantity
from .._spec.dtypes import HostArray, numeric
from .._spec.options import Method, Ties, mode_options, quantile_options
from ._arguments import keeps_attrs
from ._metadata import fill_values_of, result_attrs
from ._statistics import FUNCTIONS, Data, Parameters, Statistic

Labelled = TypeVar("Labelled", bound=xr.DataArray | xr.Dataset)

_ONLY_IN_XARRAY = ("all", "any", "argmax", "argmin", "construct", "prod", "reduce")


class Windowed(ABC, Generic[Labelled]):
    """Each method gives an object of the type of `obj`, and is lazy where that is."""

    def __init__(self, obj: Labelled, sizes: dict[Hashable, int]) -> None:
        self._obj: Labelled = obj
        self._sizes = sizes

    def mean(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Labelled:
        """The mean of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("mean", skipna, dtype))

    def min(self, keep_attrs: bool | None = None, *, skipna: bool | None = None) -> Labelled:
        """The smallest value of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("min", skipna))

    def max(self, keep_attrs: bool | None = None, *, skipna: bool | None = None) -> Labelled:
        """The largest value of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("max", skipna))

    def var(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        ddof: Int = 0,
        dtype: DTypeLike | None = None,
    ) -> Labelled:
        """The variance of each window, whose divisor is the count less `ddof`.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(ddof)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        ddof = integer("ddof", ddof, 0)
        return self._reduce(keep_attrs, checked("var", skipna, dtype, parameters={"ddof": ddof}))

    def std(
        self,
        keep_attrs: bool | None = None,
        *,
        skipna: bool | None = None,
        ddof: Int = 0,
        dtype: DTypeLike | None = None,
    ) -> Labelled:
        """The standard deviation of each window: the root of `var`.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        %(ddof)s
        %(dtype)s

        Returns
        -------
        %(result)s
        """
        ddof = integer("ddof", ddof, 0)
        return self._reduce(keep_attrs, checked("std", skipna, dtype, parameters={"ddof": ddof}))

    def median(self, keep_attrs: bool | None = None, *, skipna: bool | None = None) -> Labelled:
        """The median of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("median", skipna))

    def count(self, keep_attrs: bool | None = None) -> Labelled:
        """The number of cells in each window that are not NaN or NaT.

        Parameters
        ----------
        %(keep_attrs)s

        Returns
        -------
        %(result)s
        """
        return self._reduce(keep_attrs, checked("count"))

    def mode(
        self, keep_attrs: bool | None = None, *, skipna: bool | None = None, ties: Ties = "smallest"
    ) -> Labelled:
        """The commonest value of each window.

        Parameters
        ----------
        %(keep_attrs)s
        %(skipna)s
        ties : {"smallest", "first"}, default "smallest"
            Which of several equally common values to take, as in ``pypool.mode_pool``.

        Returns
        -------
        %(result)s
        """
        mode_options(ties, "omit")  # checks it, though no variable may come to be pooled
        return self._reduce(keep_attrs, checked("mode", skipna, parameters={"ties": ties}))

    def quantile(
        self,
        q: Real | Sequence[Real] | HostArray,
        *,
        method: Method = "linear",
        keep_attrs: bool | None = None,
        skipna: bool | None = None,
    ) -> Labelled:
        """Quantiles of each window.

        Parameters
        ----------
        q : float or sequence of float
            The quantiles, from 0 to 1. As in ``DataArray.quantile``, one becomes the coordinate
            "quantile", and a sequence becomes a new first dimension.
        method : {"linear", "midpoint", "lower", "higher", "nearest"}, default "linear"
            What to give between two cells, as in ``pypool.quantile_pool``.
        %(keep_attrs)s
        %(skipna)s

        Returns
        -------
        %(result)s
        """
        several = is_sequence(q)
        single = q[()] if isinstance(q, np.ndarray) else q
        listed = cast("Sequence[float]", q if several else [single])  # each is checked below
        if len(listed) == 0:
            raise ValueError("q must hold at least one quantile")
        for each in listed:
            quantile_options(each, method, "omit")
        obj = self._obj
        if "quantile" in obj.dims or (isinstance(obj, xr.Dataset) and "quantile" in obj.data_vars):
            raise ValueError("obj already has a dimension or variable 'quantile': rename it")
        statistics = [
            checked("quantile", skipna, parameters={"q": each, "method": method}) for each in listed
        ]
        result = self._reduce(keep_attrs, *statistics, stacked=several)
        return cast(Labelled, result.assign_coords(quantile=np.array(q, float)))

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

    def _reduce(
        self, keep_attrs: bool | None, *statistics: Statistic, stacked: bool = False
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
        if statistic.has_kernel(variable.dtype):
            return self._by_pypool(variable, statistic)
        if not statistic.in_xarray:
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


def checked(
    name: str,
    skipna: object = None,
    dtype: object = None,
    min_count: object = None,
    parameters: Parameters | None = None,
) -> Statistic:
    """Check the arguments that the methods share. The caller has checked the `parameters`."""
    return Statistic(
        name,
        None if skipna is None else flag("skipna", skipna),
        None if dtype is None else numeric("dtype", dtype, or_complex=True),
        None if min_count is None else integer("min_count", min_count, 0, LARGEST_SIZE),
        parameters or {},
    )


def is_numpy_or_dask(variable: xr.Variable) -> bool:
    """Any other array is refused, as converting it could drop units or copy from a device."""
    data = variable.data
    return isinstance(data, np.ndarray) or type(data).__module__.startswith("dask.array")


@contextmanager
def naming(work: str) -> Iterator[None]:
    """Put the `work` into any error, which would not say which variable it is about."""
    try:
        yield
    except (TypeError, ValueError, NameError, NotImplementedError) as error:
        kind = ValueError if isinstance(error, (ValueError, NameError)) else TypeError
        raise kind(f"cannot take {work}: {error}") from error
