"""Translate masks between the whole array's indices and a task's own.

Both directions go through coordinates: for each pooled axis, an array of the winners' cells.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._spec.dtypes import DType
from ..._spec.plan import Plan, Shape
from ..base import Array
from .tiling import Tile, start, stop


def unravel(indices: Array, lengths: Sequence[int]) -> list[Array]:
    """Like ``numpy.unravel_index``, but it lets -1 pass, and dividing by a scalar is quicker."""
    coordinates = []
    for length in reversed(lengths[1:]):
        slower = indices // length
        coordinates.append(indices - slower * length)
        indices = slower
    return [indices, *reversed(coordinates)]


def ravel(coordinates: Sequence[Array], lengths: Sequence[int]) -> Array:
    indices = coordinates[0]
    for coordinate, length in zip(coordinates[1:], lengths[1:], strict=True):
        indices = indices * length + coordinate
    return indices


def along(plan: Plan, axis: int, values: Array) -> Array:
    """One value per position on `axis`, shaped to broadcast over the other axes."""
    return values.reshape(-1, *(1,) * (len(plan.input_shape) - axis - 1))


def lengths(plan: Plan) -> Shape:
    return tuple(window.length for window in plan.windows)


def encode(
    plan: Plan, tiles: Sequence[Tile], cells: Array, missing: Array, compact: bool, dtype: DType
) -> Array:
    """The block of the whole array's mask whose winners are at `cells`."""
    if compact:
        taps = [
            (cell - start(window, outputs)) // window.dilation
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
            start(window, outputs) + tap * window.dilation
            for tap, (window, outputs) in zip(taps, per_axis, strict=True)
        ]
        return cells, mask == np.iinfo(mask.dtype).max
    with np.errstate(invalid="ignore"):
        indices = mask.astype(np.int64)
    valid = (indices >= 0) & (indices < plan.cells) & (indices == mask)
    cells = unravel(indices, lengths(plan))
    for cell, (window, outputs) in zip(cells, per_axis, strict=True):
        first = start(window, outputs)
        valid &= (cell >= first) & (cell < stop(window, outputs))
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
