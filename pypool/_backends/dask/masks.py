"""Translate masks between the whole array's indices and a task's own.

Both directions go through coordinates: for each pooled axis, an array of the winners' cells.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._spec.dtypes import DType
from ..._spec.indices import along, lengths, ravel, unravel
from ..._spec.plan import Plan
from ..base import Array
from .tiling import Tile


def encode(
    plan: Plan, tiles: Sequence[Tile], cells: Array, missing: Array, compact: bool, dtype: DType
) -> Array:
    """The block of the whole array's mask whose winners are at `cells`."""
    if compact:
        taps = [
            (cell - window.start(outputs)) // window.dilation
            for cell, window, outputs in zip(
                cells, plan.windows, _outputs(plan, tiles), strict=True
            )
        ]
        indices = ravel(taps, [window.kernel for window in plan.windows])
    else:
        indices = ravel(cells, lengths(plan))
    return np.where(missing, -1, indices).astype(dtype, copy=False)


def decode(
    plan: Plan, tiles: Sequence[Tile], mask: Array, compact: bool
) -> tuple[list[Array], Array]:
    """The winners' cells, and where there is none. Each must lie in its own window."""
    per_axis = list(zip(plan.windows, _outputs(plan, tiles), strict=True))
    if compact:
        taps = unravel(mask.astype(np.int64), [window.kernel for window in plan.windows])
        cells = [
            window.start(outputs) + tap * window.dilation
            for tap, (window, outputs) in zip(taps, per_axis, strict=True)
        ]
        return cells, mask == np.iinfo(mask.dtype).max
    with np.errstate(invalid="ignore"):
        indices = mask.astype(np.int64)
    valid = (indices >= 0) & (indices < plan.cells) & (indices == mask)
    cells = unravel(indices, lengths(plan))
    for cell, (window, outputs) in zip(cells, per_axis, strict=True):
        first = window.start(outputs)
        valid &= (cell >= first) & (cell < window.stop(outputs))
        if window.dilation > 1:
            valid &= (cell - first) % window.dilation == 0
    missing = mask == -1
    valid |= missing
    if not valid.all():
        place = np.unravel_index(np.argmin(valid), valid.shape)
        index = ", ".join(str(tile.outputs[n]) for tile, n in zip(tiles, place, strict=True))
        raise ValueError(
            f"mask[{index}] is {mask[place]}, which is neither -1 nor the index of a cell in that "
            "output's window, as it must be when a pooled axis has several chunks"
        )
    return cells, missing


def _outputs(plan: Plan, tiles: Sequence[Tile]) -> list[Array]:
    return [
        along(plan, axis, np.arange(tiles[axis].outputs.start, tiles[axis].outputs.stop))
        for axis in plan.axes
    ]
