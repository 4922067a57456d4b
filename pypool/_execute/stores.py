"""Stand in for Zarr, HDF5 and netCDF4 arrays, so that a call can be planned without reading them.

A real call reads such a store whole into a new NumPy array. Its stand-in has the shape, type and
strides of that array, but takes no memory. No library of stores is imported.
"""

from __future__ import annotations

import math
import mmap
import sys
from typing import Any, Literal

import numpy as np

from .._spec.containers import attribute, fill_values, is_labelled
from .._spec.conversion import is_lazy
from .._spec.dtypes import BOOL, DType, HostArray
from .._spec.numbers import scalar
from .._spec.operations import Operation, Options
from .._spec.plan import Shape
from .marked import Marked, with_fill_values, with_markings


class _MaskedWhenRead:
    """Like a netCDF4 variable, it converts to a masked array although no cell is masked."""

    def __init__(self, cells: HostArray) -> None:
        self._cells = cells

    def __array__(self, dtype: object = None, copy: object = None) -> HostArray:
        return np.ma.MaskedArray(self._cells)


def is_store(array: object) -> bool:
    """Whether `array` lies in chunks outside memory, and is read when NumPy converts it."""
    if isinstance(array, np.ndarray) or is_lazy(array) or is_labelled(array):
        return False
    is_chunked = hasattr(array, "chunks") or _is_netcdf4(array)
    has_shape = isinstance(attribute(array, "shape"), tuple)
    return is_chunked and has_shape and isinstance(attribute(array, "dtype"), np.dtype)


def stand_in(store: Any) -> HostArray:
    """Zeros that are laid out as the array that reading `store` would give."""
    dtype = store.dtype
    if _is_netcdf4(store) and store.shape:
        # netCDF4 may unpack its cells into another type. An empty slice shows it, and reads none.
        dtype = store[(slice(0, 0),) * len(store.shape)].dtype
    return _zeros(store.shape, dtype, "F" if attribute(store, "order") == "F" else "C")


def marked_as(
    store: object, cells: Any, where: object, nodata: object, device: object, out: object
) -> object:
    """The stand-in `cells`, marked as a call with these arguments would mark the store's own.

    The number of missing cells is not known, so a netCDF4 variable is taken to have none.
    """
    is_masked = _is_netcdf4(store) and attribute(store, "mask") and attribute(store, "always_mask")
    source = _MaskedWhenRead(cells) if is_masked else cells
    # These options are read only for the fill values of a container, and `source` has none.
    found = with_markings(source, Options(Operation.EXTREMUM), where, device, out)
    values = fill_values("x", store, cells.dtype)
    if not values:
        return found
    x = found if isinstance(found, Marked) else Marked(cells)
    # An empty array shows whether the call would have to list its missing cells.
    own = None if nodata is None else scalar("nodata", nodata)
    sample = with_fill_values(Marked(np.empty(0, cells.dtype)), values, own)
    if sample.where is not None:
        listed = _zeros(cells.shape, BOOL, "C")
        x = x._replace(where=listed, hides=x.where is None)
    return x._replace(nodata=sample.nodata)


def _is_netcdf4(array: object) -> bool:
    return hasattr(type(array), "set_auto_maskandscale")


def _zeros(shape: Shape, dtype: DType, order: Literal["C", "F"]) -> HostArray:
    """A read-only array of zeros, which may be far larger than the machine's memory."""
    size = math.prod(shape) * dtype.itemsize
    if size == 0 or dtype.hasobject or sys.platform == "win32":
        return np.zeros(shape, dtype, order)
    # The system reserves only addresses for a private mapping that cannot be written.
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
    except (OSError, OverflowError):
        raise MemoryError(
            f"the call would read {size} bytes into memory at once: wrap the array in Dask"
        ) from None
    return np.ndarray(shape, dtype, pages, order=order)
