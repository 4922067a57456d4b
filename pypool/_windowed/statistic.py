"""One call of a method such as ``mean``, and the pooling function behind it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypedDict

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
from .._spec.arguments import LARGEST_SIZE, flag, integer
from .._spec.dtypes import DType, numeric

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


class Parameters(TypedDict, total=False):
    """The keywords that only some statistics have. They go to the pooling function as they are."""

    ddof: int
    ties: str
    q: float
    method: str


@dataclass(frozen=True)
class Statistic:
    """None stands for an argument that was not given."""

    name: str
    skipna: bool | None = None
    dtype: DType | None = None
    min_count: int | None = None
    parameters: Parameters = field(default_factory=Parameters)
    weights: Any = None  # of the cells

    @property
    def picks_a_cell(self) -> bool:
        """Whether each result is the value of one of the window's cells."""
        picking_quantile = self.parameters.get("method") in ("lower", "higher", "nearest")
        return picking_quantile or self.name in ("min", "max", "mode")

    def chosen_dtype(self, default: DType) -> DType:
        """The caller's `dtype` if there is one, and otherwise the `default`."""
        if self.dtype is None:
            return default
        if not np.can_cast(default, self.dtype, "same_kind"):
            raise TypeError(f"dtype is {self.dtype}, which cannot hold a {self.name} of {default}")
        return self.dtype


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


@contextmanager
def naming(work: str) -> Iterator[None]:
    """Put the `work` into any error, which would not say which variable or column it is about."""
    try:
        yield
    except (TypeError, ValueError, NameError, NotImplementedError) as error:
        kind = ValueError if isinstance(error, (ValueError, NameError)) else TypeError
        raise kind(f"cannot take {work}: {error}") from error
