"""RoI pooling and RoIAlign: view the arrays, have the boxes planned, and run on a back end.

Nothing is cached, since the boxes are new in each call and a back end needs no other plan.
"""

from __future__ import annotations

from typing import Any

from .._backends.base import Array
from .._backends.dense import AnyDenseBackend, DenseBackend
from .._backends.placement import is_on_cuda
from .._backends.regions import explain_regions, run_regions
from .._core import ByRole
from .._spec import dtypes
from .._spec.conversion import unmasked
from .._spec.dtypes import INT32, HostArray
from .._spec.regions import Bins, Regions, planned_regions
from .explanation import DryRun, Explanation
from .operands import checked_input, checked_mask, checked_out, handed_back, split_out, viewed


def pool_regions(
    x: object,
    boxes: object,
    bins: Bins,
    device: object = None,
    out: object = None,
    has_mask: bool = False,
) -> tuple[Any, Any, Regions]:
    """The forward pass. It gives y, any mask, and what the backward pass needs of the boxes."""
    out, mask_out = split_out(out, has_mask)
    names = {"source": "x", "target": "out", "mask": "out[1]"}
    backend, arrays = _viewed(device, ByRole(x, out, mask_out), names)
    source = checked_input(backend, "x", arrays.source)
    dtype = dtypes.native(source.dtype)
    dtypes.require_floating("x", dtype)
    regions = planned_regions(bins, on_host("boxes", boxes), source.shape, dtype)
    checked_out(backend, "out", arrays.target, regions.output_shape, dtype)
    checked_out(backend, "out[1]", arrays.mask, regions.output_shape, INT32)
    types = ByRole(target=dtype, mask=INT32 if has_mask else None)
    if type(device) is DryRun:
        work = explain_regions(backend, regions, arrays, types)
        return Explanation(regions.output_shape, dtype, **work), None, regions
    results = run_regions(backend, regions, arrays, types, backward=False)
    mask = handed_back(backend, mask_out, results.mask)
    return handed_back(backend, out, results.target), mask, regions


def regions_gradient(
    dy: object, regions: Regions, device: object = None, out: object = None, mask: object = None
) -> Any:
    names = {"source": "dy", "target": "out", "mask": "mask"}
    backend, arrays = _viewed(device, ByRole(dy, out, mask), names)
    dtype = dtypes.native(checked_input(backend, "dy", arrays.source, regions.output_shape).dtype)
    dtypes.require_floating("dy", dtype)
    if not regions.bins.averages:
        checked_mask(backend, arrays.mask, regions.output_shape)
    checked_out(backend, "out", arrays.target, regions.input_shape, dtype)
    results = run_regions(backend, regions, arrays, ByRole(target=dtype), backward=True)
    return handed_back(backend, out, results.target)


def on_host(name: str, array: object) -> HostArray:
    """Boxes become addresses, so they are checked on the host before any kernel runs."""
    if is_on_cuda(array):
        from .._backends.cuda import imported

        return imported(name, array).get()
    return unmasked(name, array)


def _viewed(
    device: object, given: ByRole[object], names: dict[str, str]
) -> tuple[AnyDenseBackend, ByRole[Array]]:
    backend, arrays = viewed(device, given, names)
    if not isinstance(backend, DenseBackend):
        raise TypeError("RoI pooling and RoIAlign take no Dask arrays: compute them first")
    return backend, arrays
