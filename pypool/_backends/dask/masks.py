"""Translate masks between the whole array's indices and a task's own.

Both directions go through coordinates: for each pooled axis, an array of the winners' cells.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._spec.dtypes import DType, HostArray
from ..._spec.indices import along, lengths, ravel, unravel
from ..._spec.plan import Plan
from ..._spec.taps import places_of_taps
from .tiling import Tile


class Winners(NamedTuple):
    """The cell that each output of a block has picked."""

    cells: list[HostArray]  # for each pooled axis, the coordinates in the whole array
    absent: HostArray  # true for an output that has no winner


def encode(
    plan: Plan, outputs: list[HostArray], winners: Winners, compact: bool, dtype: DType
) -> HostArray:
    """Make the entries of the whole array's mask, for outputs numbered as by `output_numbers`."""
    if compact:
        taps = [
            (cells - window.start(numbers)) // window.dilation
            for cells, window, numbers in zip(winners.cells, plan.windows, outputs, strict=True)
        ]
        indices = ravel(taps, [window.kernel for window in plan.windows])
    else:
        indices = ravel(winners.cells, lengths(plan))
    return np.where(winners.absent, -1, indices).astype(dtype, copy=False)


def decode(plan: Plan, tiles: Sequence[Tile], mask: HostArray, compact: bool) -> Winners:
    """Read a block of the whole array's mask. It raises if a winner is not in its own window."""
    numbers = output_numbers(plan, tiles)
    if compact:
        return Winners(*places_of_taps(plan, numbers, mask))
    with np.errstate(invalid="ignore"):
        indices = mask.astype(np.int64)
    valid = (indices >= 0) & (indices < plan.cells) & (indices == mask)
    cells = unravel(indices, lengths(plan))
    for cell, axis, window, outputs in zip(cells, plan.axes, plan.windows, numbers, strict=True):
        first, stop = window.start(outputs), window.stop(outputs)
        if (listed := tiles[axis].ranges) is not None:
            bounds = np.int64(tiles[axis].cells.start) + np.stack([listed.starts, listed.stops])
            first, stop = (along(plan, axis, row) for row in bounds)
        valid &= (cell >= first) & (cell < stop)
        if window.dilation > 1:
            valid &= (cell - first) % window.dilation == 0
    absent = mask == -1
    valid |= absent
    if not valid.all():
        place = np.unravel_index(np.argmin(valid), valid.shape)
        index = ", ".join(str(tile.outputs[n]) for tile, n in zip(tiles, place, strict=True))
        raise ValueError(
            f"mask[{index}] is {mask[place]}, which is neither -1 nor the index of a cell in that "
            "output's window, as it must be when a pooled axis has several chunks"
        )
    return Winners(cells, absent)


def output_numbers(plan: Plan, tiles: Sequence[Tile]) -> list[HostArray]:
    """For each pooled axis, the numbers of the tile's outputs, shaped to broadcast over a block."""
    return [
        along(plan, axis, np.arange(tiles[axis].outputs.start, tiles[axis].outputs.stop))
        for axis in plan.axes
    ]
