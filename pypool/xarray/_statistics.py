"""A statistic as xarray's methods describe it, and the rules that give its result a type."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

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
from .._spec.dtypes import FLOAT64, DType, has_nan, is_complex, is_floating, is_time, native

FUNCTIONS: dict[str, Callable[..., Any]] = {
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


@dataclass(frozen=True)
class Statistic:
    name: str
    skipna: bool | None = None
    dtype: DType | None = None
    min_count: int | None = None
    options: dict[str, Any] = field(default_factory=dict)  # for the pooling function

    @property
    def in_xarray(self) -> bool:
        return self.name not in ("mode", "quantile")

    @property
    def picks_a_cell(self) -> bool:
        picking_quantile = self.options.get("method") in ("lower", "higher", "nearest")
        return picking_quantile or self.name in ("min", "max", "mode")

    def xarray_keywords(self) -> dict[str, Any]:
        given = {"skipna": self.skipna, "dtype": self.dtype, "min_count": self.min_count}
        return {name: value for name, value in given.items() if value is not None} | self.options

    def has_kernel(self, dtype: DType) -> bool:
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
    return native(dtype) if has_nan(dtype) else FLOAT64
