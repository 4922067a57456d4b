"""Take Dask arrays of masked chunks apart into cells and booleans, and put them together."""

from __future__ import annotations

from functools import partial

import dask.array as da
import numpy as np

from ..._core import ByRole
from ..._spec.conversion import cells_and_mask, require_on_host
from ..._spec.dtypes import BOOL, HostArray
from ..._spec.plan import Shape
from ..base import present
from ..cpu.kernels import HostArrays
from .arrays import DaskArray, in_one_chunk
from .graph import blockwise
from .tiling import Region


def sample_of(array: object) -> object:
    """An empty array like the chunks of a Dask array."""
    return da.utils.meta_from_array(array)


def split(name: str, array: object) -> tuple[object, da.Array | None]:
    """Give the cells of a lazy object, and its mask or None. It must be a Dask array."""
    if not isinstance(array, DaskArray):
        require_on_host(name, array)
        return array, None
    sample = sample_of(array)
    if not isinstance(sample, np.ndarray) or cells_and_mask(name, sample)[1] is None:
        return array, None
    if np.isnan(array.size):
        return array, None  # the back end refuses it
    types = ByRole(target=array.dtype, gaps=BOOL)
    parts = blockwise("unmask", _split, ByRole(array), types, may_be_masked=True)
    return parts.target, parts.gaps


def join(values: da.Array, gaps: da.Array, fill_value: np.generic | None) -> da.Array:
    """Give an array of masked chunks. A `fill_value` of None stands for NumPy's default."""
    meta = np.ma.MaskedArray(np.empty((0,) * values.ndim, values.dtype), fill_value=fill_value)
    joined: da.Array = da.map_blocks(partial(_joined, fill_value), values, gaps, meta=meta)
    return joined


def broadcast(where: da.Array | HostArray, shape: Shape) -> da.Array:
    lazy = where if isinstance(where, da.Array) else in_one_chunk(where)
    result: da.Array = da.broadcast_to(lazy, shape)
    return result


def _split(region: Region, blocks: HostArrays) -> HostArrays:
    chunk = present(blocks.source)
    return ByRole(target=np.ma.getdata(chunk), gaps=np.ma.getmaskarray(chunk))


def _joined(fill_value: np.generic | None, values: HostArray, gaps: HostArray) -> HostArray:
    return np.ma.MaskedArray(values, gaps, fill_value=fill_value, shrink=False)
