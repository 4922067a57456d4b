"""Check the arguments of RoI pooling and RoIAlign, and have the planner list their bins."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core import MOST_BINS, MOST_SAMPLES, Refusal, RegionTable
from .arguments import LARGEST_PARAMETER, flag, integer, is_sequence, real
from .dtypes import FLOAT64, DType, HostArray
from .plan import Shape


class Bins(NamedTuple):
    """How each box is divided and pooled."""

    output_size: tuple[int, int]
    spatial_scale: float
    averages: bool = False  # RoIAlign
    sampling_ratio: int = 0
    aligned: bool = False
    # In the frameworks' RoI pooling, no NaN wins, and a bin that nothing wins has the lowest value.
    fill_lowest: bool = False


class Regions(NamedTuple):
    """Checked boxes on images of a given shape and type."""

    bins: Bins
    table: RegionTable
    input_shape: Shape
    output_shape: Shape
    copies: dict[str, Any]  # where a back end, by its name, keeps its own copy of the table


def pooling_bins(output_size: object, spatial_scale: object, fill_lowest: bool = False) -> Bins:
    sizes = output_size if is_sequence(output_size) else (output_size, output_size)
    if len(sizes) != 2:
        raise ValueError(f"output_size must be an integer or two, not {len(sizes)} of them")
    height, width = (integer("output_size", size, 1, MOST_BINS) for size in sizes)
    scale = real("spatial_scale", spatial_scale)
    if scale <= 0:
        raise ValueError(f"spatial_scale must be above 0, not {scale}")
    return Bins((height, width), scale, fill_lowest=fill_lowest)


def aligning_bins(
    output_size: object, spatial_scale: object, sampling_ratio: object, aligned: object
) -> Bins:
    size, scale, *_ = pooling_bins(output_size, spatial_scale)
    samples = integer("sampling_ratio", sampling_ratio, -LARGEST_PARAMETER, MOST_SAMPLES)
    # torch.compile traces this function, and in PyTorch 2.6 it cannot follow `_replace`.
    return Bins(size, scale, True, samples, flag("aligned", aligned))


def planned_regions(bins: Bins, boxes: HostArray, shape: Shape, dtype: DType) -> Regions:
    if len(shape) != 4:
        raise ValueError(f"x has shape {shape}, but must have the four axes (N, C, H, W)")
    if not 1 <= shape[2] * shape[3] <= LARGEST_PARAMETER:
        raise ValueError(f"x has shape {shape}, but an image must have 1 to 2**31 - 1 pixels")
    rows = _rows(boxes)
    size, scale, averages, samples, aligned, _ = bins
    try:
        table = RegionTable(rows, shape, size, scale, averages, samples, aligned, dtype != FLOAT64)
    except Refusal as refusal:
        raise ValueError(_worded(refusal, rows, bins, shape)) from None
    return Regions(bins, table, shape, (len(rows), shape[1], *size), {})


def _rows(boxes: HostArray) -> HostArray:
    if boxes.shape == (0,):
        boxes = boxes.reshape(0, 5)
    if boxes.ndim != 2 or boxes.shape[1] != 5:
        raise ValueError(
            f"boxes has shape {boxes.shape}, but must have rows of (image, x1, y1, x2, y2)"
        )
    if not np.can_cast(boxes.dtype, FLOAT64, "same_kind"):
        raise TypeError(f"boxes must be real numbers, not of dtype {boxes.dtype}")
    return np.require(boxes, FLOAT64, ("C", "A"))


def _worded(refusal: Refusal, rows: HostArray, bins: Bins, shape: Shape) -> str:
    if refusal.cause == "unreasonable":
        return f"{len(rows)} boxes of {bins.output_size} bins have 2**31 or more bins or samples"
    box = f"boxes[{refusal.found}] is {rows[refusal.found].tolist()}"
    if refusal.cause == "bad image":
        return f"{box}, but must start with the number of one of the {shape[0]} images of x"
    return f"{box}, but its coordinates must be finite, and under 2**29 once they are scaled"
