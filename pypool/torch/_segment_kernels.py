"""What the operators for segments compute on real tensors.

Every batch has sizes of its own, so nothing here is cached. The host checks the offsets, except on
CUDA for a gradient and during the capture of a graph. The kernels there are safe with any offsets.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .._backends.base import present
from .._backends.cpu import CPU
from .._backends.faults import NO_FAULT
from .._core import ByRole
from .._spec.arguments import choice
from .._spec.operations import Average, Extremum, Missing, Operation, Options
from .._spec.plan import Axis, Plan
from .._spec.ranges import Ranges, require_fit
from . import _cuda
from ._registration import Pair
from ._tensors import (
    advise_huge_pages,
    cells,
    laid_out,
    numpy_dtype,
    on_pytorchs_threads,
    recycled,
    require_like,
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
    _require_supported(reduce, x.shape[0])
    y, mask = new_segments(x, offsets, reduce)
    tensors = ByRole(laid_out(x, False), y, mask if reduce in WITH_WINNERS else None)
    ranges = None if x.is_cuda and _cuda.is_capturing(x) else _checked(offsets, x.shape[0])
    if not (x.numel() and y.numel()):
        return y.zero_(), mask.fill_(-1)
    if x.is_cpu:
        _run_on_cpu(_FORWARD[reduce], tensors, present(ranges), x.shape[0])
    else:
        average = x.shape[0] // y.shape[0]
        longest = average if ranges is None else int((ranges.stops - ranges.starts).max())
        _cuda.launch_segments(reduce, tensors, offsets, longest)
    return y, mask


def segment_pool_backward(
    dy: Tensor, offsets: Tensor, mask: Tensor, length: int, reduce: str
) -> Tensor:
    _require_supported(reduce, length)
    require_like("dy", dy, (offsets.numel() - 1, *dy.shape[1:]), dy.dtype, dy.device)
    winners = None
    if reduce in WITH_WINNERS:
        require_like("mask", mask, dy.shape, torch.int32, dy.device)
        winners = laid_out(mask, False)
    dx = recycled(dy, (length, *dy.shape[1:]))
    tensors = ByRole(laid_out(dy, False), dx, winners)
    if not (dy.numel() and dx.numel()):
        return dx.zero_()
    if dy.is_cpu:
        _run_on_cpu(_BACKWARD[reduce], tensors, _checked(offsets, length), length)
    else:
        _cuda.launch_segments(reduce, tensors, offsets, None)
    return dx


def _require_supported(reduce: str, rows: int) -> None:
    choice("reduce", reduce, REDUCTIONS)
    if rows >= 2**31:
        raise ValueError(f"x has {rows} rows, but must have fewer than 2**31")


def _checked(offsets: Tensor, length: int) -> Ranges:
    ranges = Ranges.from_offsets(offsets.to("cpu", copy=True).numpy())
    require_fit(ranges, 0, length)
    return ranges


def _run_on_cpu(options: Options, tensors: ByRole[Tensor], ranges: Ranges, length: int) -> None:
    target = present(tensors.target)
    shape = (length, math.prod(target.shape[1:]))
    plan = Plan(shape, (0,), (Axis.of_ranges(length, len(ranges), 1),))
    types = tensors.map(lambda tensor: numpy_dtype("x", tensor.dtype))
    kernel = CPU.dense_kernel(plan.geometry((0, 1)), options, types, ByRole())
    advise_huge_pages(target)
    with on_pytorchs_threads():
        if kernel.run(tensors.map(cells).with_ranges((ranges,))) != NO_FAULT:
            raise ValueError("mask names a row outside its segment")
