"""Fit successive bands of tiles into a block's shared memory (cuda/core/shared_buffer.cuh)."""

from __future__ import annotations

from typing import NamedTuple

from ...._spec.plan import Axis, Geometry
from ..runtime.source import BLOCK

BUSY_BLOCKS = 1024  # a small array is buffered in shorter runs, to give this many


class Capacities(NamedTuple):
    """How many cells a block's buffers hold.

    They are compiled in, so they follow from the window alone, and not from the array's size.
    """

    source_capacity: int
    target_capacity: int


class Buffering(NamedTuple):
    """How a block copies its part of the arrays through shared memory."""

    capacities: Capacities
    bands_per_block: int


class Reach(NamedTuple):
    """The tiles along an axis. Tile n reads at most `length` sources from ``first + n * step``."""

    sources: int  # the length of the axis that is read
    targets: int  # the length of the axis that is written
    size: int  # the targets in a tile
    first: int
    length: int
    step: int

    @property
    def tiles(self) -> int:
        return -(-self.targets // self.size)


def reach(axis: Axis, size: int, backward: bool) -> Reach:
    """Cut an axis into tiles of `size` targets. Going backward, it is a multiple of the stride."""
    if backward:
        first = (axis.before - axis.kernel) // axis.stride + 1
        length = (axis.before + size - 1) // axis.stride + 1 - first
        return Reach(axis.outputs, axis.length, size, first, length, size // axis.stride)
    length = (size - 1) * axis.stride + axis.kernel
    return Reach(axis.length, axis.outputs, size, -axis.before, length, size * axis.stride)


def capacities_for(
    geometry: Geometry, total: int, per_cell: int, per_output: int, backward: bool
) -> Capacities:
    """Share `total` bytes between the cells and the outputs, which take so many bytes each."""
    _, height, width = geometry.windows
    cells_per_output = height.stride * width.stride
    outputs = total // (cells_per_output * per_cell + per_output)
    cells = outputs * cells_per_output
    return Capacities(outputs, cells) if backward else Capacities(cells, outputs)


def buffering_for(
    planes: int, down: Reach, across: Reach, capacities: Capacities
) -> Buffering | None:
    """Choose how many bands a block takes, or give None if not even one fits its buffers.

    A band is a row of tiles, and `down` and `across` describe the tiles of each of the `planes`.
    """
    source_rows, target_rows = (
        capacities.source_capacity // across.sources,
        capacities.target_capacity // across.targets,
    )
    wanted = max(planes * down.tiles // BUSY_BLOCKS, BLOCK // across.tiles, 1)
    if whole := min(source_rows // down.sources, target_rows // down.targets):
        return Buffering(capacities, min(whole, -(-wanted // down.tiles)) * down.tiles)
    # A run may cross into the next plane, over rows that no band reads.
    unread = max(down.sources - down.tiles * down.step - down.first, 0)
    by_source = (source_rows - down.length - unread) // down.step + 1
    bands = min(by_source, target_rows // down.size, down.tiles, wanted)
    return Buffering(capacities, bands) if bands > 0 else None
