"""What the operators for boxes compute on real tensors.

Boxes become addresses, so they come to the host, which checks them and lists their bins.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from .._backends.base import present
from .._backends.cpu import CPU
from .._backends.regions import run_regions
from .._core import ByRole
from .._spec.dtypes import INT32, HostArray, require_floating
from .._spec.regions import Bins, Regions, aligning_bins, planned_regions, pooling_bins
from . import _cuda
from ._registration import Pair
from ._tensors import (
    advise_huge_pages,
    as_array,
    laid_out,
    numpy_dtype,
    on_pytorchs_threads,
    recycled,
    require_like,
)

# The last plan for each tensor of boxes. Autograd keeps that tensor, and so its plan, for backward.
_plans = WeakIdKeyDictionary()


def new_bins(x: Tensor, boxes: Tensor, size: Sequence[int], dtype: torch.dtype) -> Tensor:
    return x.new_empty((boxes.shape[0], x.shape[1], *size), dtype=dtype)


def new_images(dy: Tensor, shape: Sequence[int], channels_last: bool) -> Tensor:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=dy.dtype, device=dy.device, memory_format=layout)


def roi_pool(x: Tensor, boxes: Tensor, size: Sequence[int], scale: float) -> Pair:
    y, mask = new_bins(x, boxes, size, x.dtype), new_bins(x, boxes, size, torch.int32)
    regions = _planned(boxes, pooling_bins(size, scale, fill_lowest=True), x)
    _run(regions, ByRole(x, y, mask), backward=False)
    return y, mask


def roi_align(
    x: Tensor, boxes: Tensor, size: Sequence[int], scale: float, samples: int, aligned: bool
) -> Tensor:
    y = recycled(x, (len(boxes), x.shape[1], *size))
    regions = _planned(boxes, aligning_bins(size, scale, samples, aligned), x)
    _run(regions, ByRole(x, y), backward=False)
    return y


def roi_pool_backward(
    dy: Tensor, boxes: Tensor, mask: Tensor, shape: Sequence[int], channels_last: bool, scale: float
) -> Tensor:
    require_like("mask", mask, dy.shape, torch.int32, dy.device)
    bins = pooling_bins(dy.shape[2:], scale, fill_lowest=True)
    return _spread(dy, boxes, bins, new_images(dy, shape, channels_last), mask)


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


def _spread(dy: Tensor, boxes: Tensor, bins: Bins, dx: Tensor, mask: Tensor | None) -> Tensor:
    regions = _planned(boxes, bins, dx)
    require_like("dy", dy, regions.output_shape, dx.dtype, dx.device)
    _run(regions, ByRole(dy, dx, mask), backward=True)
    return dx


def _planned(boxes: Tensor, bins: Bins, images: Tensor) -> Regions:
    rows = boxes.detach().to("cpu", torch.float64, copy=True).numpy()
    shape, dtype = tuple(images.shape), numpy_dtype("input", images.dtype)
    require_floating("input", dtype)
    key = bins, shape, dtype, rows.shape, rows.tobytes()
    last_key, regions = _plans.get(boxes, (None, None))
    if key != last_key:
        regions = planned_regions(bins, rows, shape, dtype)
        _plans[boxes] = key, regions
    return cast(Regions, regions)


def _run(regions: Regions, tensors: ByRole[Tensor], backward: bool) -> None:
    """The results are new, and the inputs may have any strides."""
    target = present(tensors.target)
    if not target.numel():
        return
    if not target.is_cpu:
        _cuda.launch_regions(regions, tensors, backward)
        return
    writes_mask = tensors.mask is not None and not backward
    types = ByRole(None, numpy_dtype("input", target.dtype), INT32 if writes_mask else None)
    for slot, _ in types.items():
        advise_huge_pages(present(tensors[slot]))
    with on_pytorchs_threads():
        run_regions(CPU, regions, tensors.map(_on_cpu), types, backward)


def is_channels_last(images: Tensor) -> bool:
    return images.is_contiguous(memory_format=torch.channels_last) and not images.is_contiguous()


def _on_cpu(tensor: Tensor) -> HostArray:
    if not tensor.numel():
        return np.empty(tensor.shape, numpy_dtype("input", tensor.dtype))
    return as_array(laid_out(tensor, is_channels_last(tensor)))
