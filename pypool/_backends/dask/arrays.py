"""The Dask arrays that this back end works on, whose chunk sizes are all known."""

from __future__ import annotations

from typing import TYPE_CHECKING

import dask.array as da
import numpy as np

from ..._core import ByRole
from ..._spec.dtypes import DType, HostArray
from ..._spec.plan import Shape

if TYPE_CHECKING:

    class DaskArray(da.Array):
        """Dask lets a length be NaN, and gives no types for the other attributes here."""

        chunks: tuple[Shape, ...]

        @property
        def shape(self) -> Shape: ...
        @property
        def dtype(self) -> DType: ...
        def copy(self) -> DaskArray: ...

else:
    DaskArray = da.Array

LazyArrays = ByRole[DaskArray]


def in_one_chunk(array: HostArray) -> DaskArray:
    lazy: DaskArray = da.from_array(array, chunks=-1)
    return lazy


def empty(shape: Shape, dtype: DType) -> DaskArray:
    """A lazy array of a shape that has no cells."""
    return in_one_chunk(np.empty(shape, dtype))
