"""Dask arrays of masked chunks, as an array of cells and one of booleans."""

from __future__ import annotations

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from ..._spec.conversion import cells_and_mask, require_on_host
from ..._spec.plan import Shape
from ..base import Array
from .graph import Graph
from .tiling import spans

_BOOL = np.dtype(bool)


def sample_of(array: Any) -> Any:
    """An empty array like the chunks of a Dask array."""
    return da.utils.meta_from_array(array)


def split(name: str, array: Any) -> tuple[Any, Array | None]:
    """The cells of a lazy object, and its mask or None. It must be a Dask array."""
    if not isinstance(array, da.Array):
        require_on_host(name, array)
    sample = sample_of(array)
    if not isinstance(sample, np.ndarray) or cells_and_mask(name, sample)[1] is None:
        return array, None
    if np.isnan(array.size):
        return array, None  # the back end refuses it
    if array.size == 0:
        return tuple(
            da.from_array(np.empty(array.shape, d), chunks=-1) for d in (array.dtype, bool)
        )
    graph, own = Graph("unmask", [array]), list(map(spans, array.chunks))
    blocks = graph.gather("source", array, own, masked=True)
    keys = {index: graph.add("split", index, _split, block) for index, block in blocks.items()}
    cells, mask = graph.arrays(keys, own, [array.dtype, _BOOL])
    return cells, mask


def join(values: Array, gaps: Array, fill_value: Any) -> Array:
    meta = np.ma.MaskedArray(np.empty((0,) * values.ndim, values.dtype), fill_value=fill_value)
    return da.map_blocks(partial(_joined, fill_value), values, gaps, meta=meta)


def broadcast(where: Any, shape: Shape) -> Array:
    return da.broadcast_to(
        where if isinstance(where, da.Array) else da.from_array(where, -1), shape
    )


def _split(chunk: Any) -> tuple[Array, Array]:
    return np.ma.getdata(chunk), np.ma.getmaskarray(chunk)


def _joined(fill_value: Any, values: Array, gaps: Array) -> Array:
    return np.ma.MaskedArray(values, gaps, fill_value=fill_value, shrink=False)
