"""Make the results of RoI pooling and RoIAlign, and have the CPU or a card compute them."""

from __future__ import annotations

from typing import Any

from .._core import ByRole
from .._spec.dtypes import DType, native
from .._spec.regions import Regions
from .base import Work, present
from .dense import AnyDenseBackend
from .faults import NO_FAULT, index_of
from .layout import Order

_CHANNELS_FIRST, _CHANNELS_LAST = (0, 1, 2, 3), (0, 2, 3, 1)


def run_regions(
    backend: AnyDenseBackend,
    regions: Regions,
    given: ByRole[Any],
    types: ByRole[DType],
    backward: bool,
) -> ByRole[Any]:
    """Give the arrays with all their results. New ones have the memory order of the source."""
    arrays = _for_kernel(backend, regions, given, types, backward)
    fault = backend.launch_regions(regions, arrays, backward)
    if fault != NO_FAULT:
        index = index_of(fault, regions.output_shape, _CHANNELS_LAST)
        raise ValueError(
            f"mask{list(index)} is {backend.item(arrays.mask, index)}, which is neither -1 nor the "
            f"index of a pixel in an image of shape {regions.input_shape[2:]}"
        )
    for slot, _ in types.items():
        if given[slot] is not None and given[slot] is not arrays[slot]:
            backend.copy(given[slot], arrays[slot])
    return arrays


def explain_regions(
    backend: AnyDenseBackend, regions: Regions, given: ByRole[Any], types: ByRole[DType]
) -> Work:
    arrays = _for_kernel(backend, regions, given, types, backward=False)
    copies = [arrays[slot] for slot, array in given.items() if arrays[slot] is not array]
    size = sum(present(array).nbytes for array in copies)
    return {**backend.describe_regions(regions, arrays), "copied_bytes": size}


def _for_kernel(
    backend: AnyDenseBackend,
    regions: Regions,
    given: ByRole[Any],
    types: ByRole[DType],
    backward: bool,
) -> ByRole[Any]:
    """Copy each input that a kernel cannot read, and make each result that it cannot write."""
    order, arrays = _order_of(given.source), dict(given.items())
    results = dict(types.items())
    shape = regions.input_shape if backward else regions.output_shape
    for slot, array in given.items():
        if slot not in results and not backend.is_native(array):
            arrays[slot] = backend.empty(array.shape, native(array.dtype), order)
            backend.copy(arrays[slot], array)
    outs = [given[slot] for slot in results if given[slot] is not None]
    if len(outs) == 2 and backend.overlaps(*outs):
        raise ValueError("out[0] and out[1] overlap in memory")
    for slot, dtype in results.items():
        out = given[slot]
        inputs = [array for other, array in given.items() if other not in results]
        if out is None or not _can_write(backend, out, inputs):
            arrays[slot] = backend.empty(shape, dtype, order)
    return given.updated(arrays)


def _can_write(backend: AnyDenseBackend, out: Any, inputs: list[Any]) -> bool:
    is_dense = backend.is_ready(out, _order_of(out))
    return is_dense and not any(backend.overlaps(out, array) for array in inputs)


def _order_of(array: Any) -> Order:
    channels, pixels = abs(array.strides[1]), max(map(abs, array.strides[2:]))
    return _CHANNELS_LAST if array.shape[1] > 1 and channels < pixels else _CHANNELS_FIRST
