"""What the operators for segments and boxes compute on real tensors.

Offsets and boxes become addresses, so they come to the host and are checked there.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .._backends.cpu import CPU
from .._backends.faults import NO_FAULT
from .._core import ByRole
from .._execute.regions import pool_regions, regions_gradient
from .._spec.dtypes import HostArray
from .._spec.operations import Average, Extremum, Missing, Operation, Options
from .._spec.plan import Axis, Plan
from .._spec.planning import Job
from .._spec.ranges import Ranges, require_fit
from .._spec.regions import Bins, aligning_bins, planned_regions, pooling_bins
from . import _cuda
from ._registration import Pair
from ._tensors import (
    advise_huge_pages,
    as_array,
    cells,
    laid_out,
    numpy_dtype,
    on_pytorchs_threads,
    recycled,
)

_EMPTY_IS_ZERO = Missing(fill=0)
_FORWARD = {
    "mean": Options(Operation.AVERAGE, missing=_EMPTY_IS_ZERO),
    "sum": Options(Operation.SUM, missing=_EMPTY_IS_ZERO, average=Average(divisor=1.0)),
    "max": Options(Operation.EXTREMUM, missing=_EMPTY_IS_ZERO),
    "min": Options(Operation.EXTREMUM, missing=_EMPTY_IS_ZERO, extremum=Extremum(minimum=True)),
}
_BACKWARD = {
    "mean": Options(Operation.AVERAGE_BACKWARD),
    "sum": Options(Operation.AVERAGE_BACKWARD, average=Average(divisor=1.0)),
    "max": Options(Operation.EXTREMUM_BACKWARD),
    "min": Options(Operation.EXTREMUM_BACKWARD),
}
REDUCTIONS, WITH_WINNERS = tuple(_FORWARD), ("max", "min")


def new_segments(x: Tensor, offsets: Tensor, reduce: str) -> Pair:
    """Make the result and its mask, which is empty unless `reduce` picks cells."""
    shape = (offsets.shape[0] - 1, *x.shape[1:])
    mask = x.new_empty(shape if reduce in WITH_WINNERS else (0,), dtype=torch.int32)
    return x.new_empty(shape), mask


def segment_pool(x: Tensor, offsets: Tensor, reduce: str) -> Pair:
    y, mask = new_segments(x, offsets, reduce)
    tensors = ByRole(laid_out(x, False), y, mask if reduce in WITH_WINNERS else None)
    _run_segments(_FORWARD[reduce], tensors, offsets, len(x))
    return y, mask


def segment_pool_backward(
    dy: Tensor, offsets: Tensor, mask: Tensor, length: int, reduce: str
) -> Tensor:
    dx = recycled(dy, (length, *dy.shape[1:]))
    winners = laid_out(mask, False) if reduce in WITH_WINNERS else None
    _run_segments(_BACKWARD[reduce], ByRole(laid_out(dy, False), dx, winners), offsets, length)
    return dx


def _run_segments(options: Options, tensors: ByRole[Tensor], offsets: Tensor, length: int) -> None:
    """Every batch has sizes of its own, so this prepares a kernel directly and caches nothing."""
    source, target, mask = tensors.source, tensors.target, tensors.mask
    assert source is not None and target is not None
    ranges = Ranges.from_offsets(offsets.to("cpu", copy=True).numpy())
    require_fit(ranges, 0, length)
    if not (source.numel() and target.numel()):
        target.zero_()
        if mask is not None and options.operation.writes_mask:
            mask.fill_(-1)
        return
    shape = (length, math.prod(source.shape[1:]))
    plan = Plan(shape, (0,), (Axis.of_ranges(length, len(ranges), 1),))
    types = tensors.map(lambda tensor: numpy_dtype("x", tensor.dtype))
    if source.is_cpu:
        advise_huge_pages(target)
        kernel = CPU.dense_kernel(plan.geometry((0, 1)), options, types, ByRole())
        with on_pytorchs_threads():
            if kernel.run(tensors.map(cells).with_ranges((ranges,))) != NO_FAULT:
                raise ValueError("mask names a row outside its segment")
    else:
        written = ByRole(None, types.target, types.mask if options.operation.writes_mask else None)
        rows = tensors.map(lambda tensor: tensor.view(len(tensor), -1))
        _cuda.launch(Job(plan, options, written), rows.with_ranges((ranges,)))


def new_bins(x: Tensor, boxes: Tensor, size: Sequence[int], dtype: torch.dtype) -> Tensor:
    return x.new_empty((boxes.shape[0], x.shape[1], *size), dtype=dtype)


def new_images(dy: Tensor, shape: Sequence[int], channels_last: bool) -> Tensor:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=dy.dtype, device=dy.device, memory_format=layout)


def roi_pool(x: Tensor, boxes: Tensor, size: Sequence[int], scale: float) -> Pair:
    y, mask = new_bins(x, boxes, size, x.dtype), new_bins(x, boxes, size, torch.int32)
    bins, out = pooling_bins(size, scale, fill_lowest=True), (_result(y), _result(mask))
    with on_pytorchs_threads():
        pool_regions(_operand(x), _on_host(boxes), bins, out=out, has_mask=True)
    return y, mask


def roi_align(
    x: Tensor, boxes: Tensor, size: Sequence[int], scale: float, samples: int, aligned: bool
) -> Tensor:
    y = recycled(x, (len(boxes), x.shape[1], *size))
    bins = aligning_bins(size, scale, samples, aligned)
    with on_pytorchs_threads():
        pool_regions(_operand(x), _on_host(boxes), bins, out=_result(y))
    return y


def roi_pool_backward(
    dy: Tensor, boxes: Tensor, mask: Tensor, shape: Sequence[int], channels_last: bool, scale: float
) -> Tensor:
    bins = pooling_bins(dy.shape[2:], scale)
    return _spread(dy, boxes, bins, new_images(dy, shape, channels_last), _operand(mask))


def roi_align_backward(
    dy: Tensor,
    boxes: Tensor,
    shape: Sequence[int],
    channels_last: bool,
    scale: float,
    samples: int,
    aligned: bool,
) -> Tensor:
    bins = aligning_bins(dy.shape[2:], scale, samples, aligned)
    return _spread(dy, boxes, bins, new_images(dy, shape, channels_last), None)


def _spread(dy: Tensor, boxes: Tensor, bins: Bins, dx: Tensor, mask: object) -> Tensor:
    regions = planned_regions(bins, _on_host(boxes), tuple(dx.shape), numpy_dtype("dy", dy.dtype))
    with on_pytorchs_threads():
        regions_gradient(_operand(dy), regions, out=_result(dx), mask=mask)
    return dx


def is_channels_last(images: Tensor) -> bool:
    return images.is_contiguous(memory_format=torch.channels_last) and not images.is_contiguous()


def _on_host(boxes: Tensor) -> HostArray:
    return boxes.detach().to("cpu", torch.float64, copy=True).numpy()


def _operand(tensor: Tensor) -> object:
    """What the back ends take for a tensor of four axes."""
    if not tensor.is_cpu:
        return tensor.detach()
    if not tensor.numel():
        return np.empty(tensor.shape, numpy_dtype("input", tensor.dtype))
    return as_array(laid_out(tensor, is_channels_last(tensor)))


def _result(fresh: Tensor) -> object:
    advise_huge_pages(fresh)
    return _operand(fresh)
