"""Stochastic pooling of one block, with the draws that the whole array would get."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..._spec import indices
from ..._spec.plan import Axis
from ..base import Array
from . import tasks
from .tiling import Tile, forward_tile, within

_SPLITMIX_STEP = 0x9E3779B97F4A7C15  # adding it to a key advances the generator's counter by one


def pool(call: tasks.Call, tiles: Sequence[Tile], block: Array) -> list[Array | None]:
    """Like `tasks.pool`, one strip of consecutively numbered outputs at a time."""
    plan = call.plan
    windows = dict(zip(plan.axes, plan.windows, strict=True))
    pooled = plan.for_kernel().axes
    numbering = [*(axis for axis in range(len(tiles)) if axis not in pooled), *pooled]
    lengths = [plan.output_shape[axis] for axis in numbering]
    cut = [n for n, axis in enumerate(numbering) if len(tiles[axis].outputs) < lengths[n]]
    looped = numbering[: max(cut, default=0)]
    choices = [
        _single_outputs(windows.get(axis), tile) if axis in looped else [tile]
        for axis, tile in enumerate(tiles)
    ]
    shape = [len(tile.outputs) for tile in tiles]
    results = [None if d is None else np.empty(shape, d) for d in (call.dtype, call.mask_dtype)]
    for strip in product(*choices):
        first = indices.ravel([strip[axis].outputs.start for axis in numbering], lengths)
        key = (call.key + first * _SPLITMIX_STEP) % 2**64
        pairs = list(zip(strip, tiles, strict=True))
        cells = tuple(within(part.cells, tile.cells) for part, tile in pairs)
        outputs = tuple(within(part.outputs, tile.outputs) for part, tile in pairs)
        parts = tasks.pool(call._replace(key=key), strip, block[cells])
        for result, part in zip(results, parts, strict=True):
            if result is not None:
                result[outputs] = part
    return results


def _single_outputs(window: Axis | None, tile: Tile) -> list[Tile]:
    if len(tile.outputs) == 1:
        return [tile]
    singles = [range(output, output + 1) for output in tile.outputs]
    return [Tile(s, s, s) if window is None else forward_tile(window, s) for s in singles]
