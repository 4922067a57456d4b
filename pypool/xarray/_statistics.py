"""A statistic as xarray's methods describe it, and the rules that give its result a type."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import numpy as np

from .. import (
    avg_pool,
    count_pool,
    max_pool,
    median_pool,
    min_pool,
    mode_pool,
    quantile_pool,
    std_pool,
    sum_pool,
    var_pool,
)
from .._spec.dtypes import (
    FLOAT64,
    DType,
    HostArray,
    has_nan,
    is_complex,
    is_floating,
    is_time,
    native,
)

if TYPE_CHECKING:  # Dask is optional
    from .._backends.dask.arrays import DaskArray

Data: TypeAlias = "HostArray | DaskArray"  # the array of a variable

FUNCTIONS: dict[str, Callable[..., Data]] = {
    "mean": avg_pool,
    "sum": sum_pool,
    "min": min_pool,
    "max": max_pool,
    "var": var_pool,
    "std": std_pool,
    "median": median_pool,
    "count": count_pool,
    "mode": mode_pool,
    "quantile": quantile_pool,
}


class Parameters(TypedDict, total=False):
    """The keywords that only some statistics have. They go to the pooling function as they are."""

    ddof: int
    ties: str
    q: float
    method: str


@dataclass(frozen=True)
class Statistic:
    """One call of a method such as ``mean``. None stands for an argument that was not given."""

    name: str
    skipna: bool | None = None
    dtype: DType | None = None
    min_count: int | None = None
    parameters: Parameters = field(default_factory=Parameters)

    @property
    def in_xarray(self) -> bool:
        """Whether xarray's `coarsen` and `rolling` have this statistic too."""
        return self.name not in ("mode", "quantile")

    @property
    def picks_a_cell(self) -> bool:
        """Whether each result is the value of one of the window's cells."""
        picking_quantile = self.parameters.get("method") in ("lower", "higher", "nearest")
        return picking_quantile or self.name in ("min", "max", "mode")

    def xarray_keywords(self) -> dict[str, object]:
        """The arguments for xarray's own method."""
        given = {"skipna": self.skipna, "dtype": self.dtype, "min_count": self.min_count}
        keywords = {name: value for name, value in given.items() if value is not None}
        return {**keywords, **self.parameters}

    def has_kernel(self, dtype: DType) -> bool:
        """Whether pypool can give xarray's result for cells of this type."""
        if dtype.kind == "m" and self.name == "median":
            return False  # the kernel rounds half up, where NumPy truncates
        if is_time(dtype):
            return self.name not in ("mean", "sum", "var", "std")
        if is_complex(dtype):
            return self.name in ("mean", "sum")
        return dtype.kind in "biu" or is_floating(dtype)

    def skips_nan(self, dtype: DType) -> bool:
        """xarray skips NaN by default, but not NaT."""
        return not is_time(dtype) if self.skipna is None else self.skipna

    def chosen_dtype(self, default: DType) -> DType:
        """The caller's `dtype` if there is one, and otherwise the `default`."""
        if self.dtype is None:
            return default
        if not np.can_cast(default, self.dtype, "same_kind"):
            raise TypeError(f"dtype is {self.dtype}, which cannot hold a {self.name} of {default}")
        return self.dtype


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
