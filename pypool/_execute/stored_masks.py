"""Turn the mask that a layer has stored into the one that `return_mask=True` gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._backends.base import present
from .._backends.layout import memory_order
from .._spec.conversion import is_lazy
from .._spec.dtypes import INT32, DType, HostArray, numeric
from .._spec.edges import cells_at
from .._spec.indices import along, lengths, ravel
from .._spec.plan import Plan
from .._spec.planning import EXPOSED, mask_type
from .._spec.taps import places_of_taps
from .pooling import StoredMask

# It takes a block of a stored mask, and the index of the block's first entry in the whole mask.
_Translate = Callable[[HostArray, Sequence[int]], HostArray]


def window_indices(stored: StoredMask, plan: Plan, mask_dtype: object) -> Any:
    """A new array, of the stored one's kind, with each winner's index within its plane."""
    requested = None if mask_dtype is None else numeric("mask_dtype", mask_dtype)
    dtype = present(mask_type(plan.without_pad_value(), EXPOSED, requested))
    return _translated(stored.array, partial(_indices, plan, stored.compact, dtype), dtype)


def term_numbers(stored: object) -> Any:
    """A new array for the stored mask of an elementwise maximum, which differs only in its type."""
    return _translated(stored, _widened, INT32)


def _widened(block: HostArray, corner: Sequence[int]) -> HostArray:
    return block.astype(INT32)


def _indices(
    plan: Plan, compact: bool, dtype: DType, block: HostArray, corner: Sequence[int]
) -> HostArray:
    """Translate the block of a stored mask that starts at `corner`. Its memory order is kept."""
    indices = _indices_of_taps(plan, block, corner) if compact else block
    if dtype.kind == "u" and (indices < 0).any():
        raise ValueError(f"mask_dtype {dtype} cannot hold the -1 of a window without a winner")
    result = np.empty_like(block, dtype)
    result[...] = indices
    return result


def _indices_of_taps(plan: Plan, block: HostArray, corner: Sequence[int]) -> HostArray:
    if plan.keepdims:
        outputs = [along(plan, a, corner[a] + np.arange(block.shape[a])) for a in plan.axes]
    else:  # global pooling, whose one window has the number 0
        outputs = [np.zeros((), np.int64)] * len(plan.axes)
    cells, no_winner = places_of_taps(plan, outputs, block)
    for number, window in enumerate(plan.windows):
        if window.pad_mode:  # a winner in the padding names the cell that it repeats, if any
            cells[number] = cells_at(window, cells[number])
            no_winner = no_winner | (cells[number] < 0)
    return np.where(no_winner, -1, ravel(cells, lengths(plan)))


def _translated(mask: Any, translate: _Translate, dtype: DType) -> Any:
    """Apply `translate` to a NumPy, Dask or CUDA array, and give an array of the same kind."""
    if is_lazy(mask):
        meta = np.empty((0,) * mask.ndim, dtype)
        return mask.map_blocks(_translated_chunk, translate, dtype=dtype, meta=meta)
    origin = (0,) * len(mask.shape)
    if isinstance(mask, np.ndarray):
        return translate(mask, origin)
    from .._backends.cuda import DeviceBackend

    # The layer's own passes never need indices, so no CUDA kernel makes them from tap numbers.
    backend = DeviceBackend()
    view = backend.view("mask", mask)
    indices = backend.empty(view.shape, dtype, memory_order(view.shape, view.strides, ()))
    indices.set(translate(view.get(), origin))
    return backend.export(indices)


def _translated_chunk(
    chunk: HostArray,
    translate: _Translate,
    block_info: dict[int | None, dict[str, list[tuple[int, int]]]],
) -> HostArray:
    """Dask passes `block_info` to a function that has a parameter of that name."""
    return translate(np.asarray(chunk), [start for start, _ in block_info[0]["array-location"]])
