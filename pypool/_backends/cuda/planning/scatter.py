"""Choose the tiles of cuda/loops/scatter.cuh."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from ...._spec.plan import Axis, Geometry
from ..runtime.source import BLOCK, WARP
from .buffering import Buffering, Reach, buffering_for, capacities_for, reach
from .windows import ABSENT, can_be_constant, is_box, overlap

OWNERS = BLOCK // 2  # of a tile, in a block that buffers nothing

_FEWEST_WINDOWS = 26  # over a cell; below it, looking at each from the cell is cheaper
_MOST_CHANNELS = 2**20  # keeps the offsets within a batch of windows far from overflow
_SUM_BYTES = 4
_SHARED_BYTES = 47 * 1024  # with the buffers' margins, all that a kernel may declare
_OWN_CELLS = _SHARED_BYTES // _SUM_BYTES // OWNERS
_LONGEST_SIDE = 20
_ROW_COST = 2  # of starting on a row of windows, in windows
_FEWEST_WARPS = 2  # fewer would take as long, waiting for one sum after the other


class Scatter(NamedTuple):
    """The tile of the gradient whose sums one thread keeps."""

    rows: int
    columns: int
    buffering: Buffering | None

    def constants(self) -> dict[str, int]:
        """Give the constants of the kernel's Spec."""
        if self.buffering:
            return {"buffered": True, **self.buffering.capacities._asdict()}
        return {"buffered": False, "owners": OWNERS, "target_capacity": OWNERS * _OWN_CELLS}


def scatter_for(geometry: Geometry, output_bytes: int, aligned: bool) -> Scatter | None:
    """Choose the tile with the least estimated cost, or give None if the loop does not suit.

    `output_bytes` is the size of one element of dy plus one of the mask.
    """
    depth, height, width = geometry.windows
    if depth != ABSENT or not (_is_dense(height) and _is_dense(width)):
        return None
    if overlap(height) * overlap(width) < _FEWEST_WINDOWS or geometry.inner > _MOST_CHANNELS:
        return None
    tiles = list(itertools.product(_sides(height), _sides(width)))
    costs: dict[Scatter, float] = {}
    if aligned and geometry.inner == 1:
        capacities = capacities_for(
            geometry, _SHARED_BYTES, _SUM_BYTES, output_bytes, backward=True
        )
        for down, across in tiles:
            if buffering := buffering_for(geometry.outer, down, across, capacities):
                warps = max(-(-buffering.bands_per_block * across.tiles // WARP), _FEWEST_WARPS)
                blocks = down.tiles / buffering.bands_per_block
                costs[Scatter(down.size, across.size, buffering)] = (
                    blocks * warps * _cost(down, across)
                )
    costs = costs or {
        Scatter(down.size, across.size, None): down.tiles * across.tiles * _cost(down, across)
        for down, across in tiles
        if down.size * across.size <= _OWN_CELLS
    }
    return min(costs, key=costs.__getitem__, default=None)


def _is_dense(axis: Axis) -> bool:
    """Whether the window can be compiled in, and the windows leave no cells between them."""
    return can_be_constant(axis) and is_box(axis) and axis.before < axis.kernel


def _sides(axis: Axis) -> list[Reach]:
    """List the sides that a tile may have: for each number of tiles, the shortest."""
    sizes = range(axis.stride, _LONGEST_SIDE + 1, axis.stride)
    sides = (reach(axis, size, backward=True) for size in reversed(sizes))
    return list({side.tiles: side for side in sides}.values())


def _cost(down: Reach, across: Reach) -> int:
    """Estimate the cost of one tile, as the number of windows that its thread visits."""

    def most_windows(side: Reach) -> int:
        starts = (side.first + tile * side.step for tile in {0, side.tiles // 2})
        return max(min(start + side.length, side.sources) - max(start, 0) for start in starts)

    return most_windows(down) * (most_windows(across) + _ROW_COST)
