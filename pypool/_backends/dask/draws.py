"""Stochastic pooling of one block, with the draws that the whole array would get.

The kernel draws for an output from the key and the output's number. A block's outputs are not
numbered consecutively in the whole array, so the block is pooled in strips whose outputs are, each
with the key advanced to its first output.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..._core import ByRole
from ..._spec import indices
from ..._spec.plan import Axis
from ..._spec.planning import Job
from ..base import present
from ..cpu.kernels import HostArrays
from . import tasks
from .tiling import Tile, forward_tile, within

_SPLITMIX_STEP = 0x9E3779B97F4A7C15  # adding it to a key advances the generator's counter by one


def is_random(job: Job) -> bool:
    """Whether the job picks one cell of each window, with the cells as the probabilities."""
    operation = job.options.operation
    return operation.weighs_by_value and operation.writes_mask


def pool(job: Job, key: int, tiles: Sequence[Tile], blocks: HostArrays) -> HostArrays:
    """Do as `tasks.pool` does, one strip of consecutively numbered outputs at a time."""
    plan, block = present(job.plan), present(blocks.source)
    windows = dict(zip(plan.axes, plan.windows, strict=True))
    pooled = plan.for_kernel().axes
    numbering = [*(axis for axis in range(len(tiles)) if axis not in pooled), *pooled]
    lengths = [plan.output_shape[axis] for axis in numbering]
    cut = [n for n, axis in enumerate(numbering) if len(tiles[axis].outputs) < lengths[n]]
    looped = numbering[: max(cut, default=0)]  # the axes that are slower than the fastest cut one
    choices = [
        _single_outputs(windows.get(axis), tile) if axis in looped else [tile]
        for axis, tile in enumerate(tiles)
    ]
    shape = [len(tile.outputs) for tile in tiles]
    results = job.results.map(lambda dtype: np.empty(shape, dtype))
    for strip in product(*choices):
        first = indices.ravel([strip[axis].outputs.start for axis in numbering], lengths)
        strip_key = (key + first * _SPLITMIX_STEP) % 2**64
        pairs = list(zip(strip, tiles, strict=True))
        cells = tuple(within(part.cells, tile.cells) for part, tile in pairs)
        outputs = tuple(within(part.outputs, tile.outputs) for part, tile in pairs)
        for slot, part in tasks.pool(job, strip_key, strip, ByRole(block[cells])).items():
            present(results[slot])[outputs] = part
    return results


def _single_outputs(window: Axis | None, tile: Tile) -> list[Tile]:
    """Split a tile into one for each output. The window is None if the axis is not pooled."""
    if len(tile.outputs) == 1:
        return [tile]
    singles = [range(output, output + 1) for output in tile.outputs]
    return [Tile(s, s, s) if window is None else forward_tile(window, s) for s in singles]
