"""Choose the tiles of cuda/loops/ranked.cuh."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...._spec.plan import Geometry
from ..launch.arguments import divisors
from ..runtime.source import BLOCK
from .buffering import reach
from .windows import is_box

_SHARED_BYTES = 48 * 1024  # all that a kernel may declare
_MASK_BYTES = 18 * 1024
_WORD_BITS, _MOST_LINES = 32, 257
_SLOT_BITS = range(8, 14)
# Rough numbers of instructions: to load and mark a slot, to put two keys in order, to count a word
# of a window's cells, and to finish a result.
_SLOT_COST, _PAIR_COST, _WORD_COST, _RESULT_COST = 120, 20, 18, 200


class RankedTiles(NamedTuple):
    """The windows whose cells one block sorts together."""

    geometry: Geometry
    slot_bits: int  # a tile has two to this power of slots for cells
    key_bytes: int
    lines: int  # the masks that there is room for, in each word
    rows: int
    columns: int

    @property
    def counts(self) -> tuple[int, int, int, int]:
        """The number of tiles along D, H, W and the inner axis."""
        depth, height, width = self.geometry.windows
        down, across = -(-height.outputs // self.rows), -(-width.outputs // self.columns)
        return depth.outputs, down, across, self.geometry.inner

    def constants(self) -> dict[str, int]:
        """Give the constants of the kernel's Spec."""
        return {"tap_bits": self.slot_bits, "key_bytes": self.key_bytes, "lines": self.lines}

    def members(self, bits: int) -> bytes:
        """Pack the members that RankedJob adds to TiledJob."""
        _, height, width = self.geometry.windows
        down, across = reach(height, self.rows, False), reach(width, self.columns, False)
        return divisors(bits, self.rows, self.columns, down.length, across.length)

    def cost(self) -> float:
        """Estimate the instructions for one plane of the result."""
        threads = -(-self.rows * self.columns // BLOCK) * BLOCK
        picking = threads * (_WORD_COST * (1 << self.slot_bits) // _WORD_BITS + _RESULT_COST)
        return math.prod(self.counts) * (sorting_cost(self.slot_bits) + picking)


def sorting_cost(merges: int) -> float:
    """Estimate the instructions to load and sort two to the power of `merges` keys."""
    return (_SLOT_COST + _PAIR_COST * merges * (merges + 1) / 4) * (1 << merges)


def ranked_tiles_for(geometry: Geometry, key_bytes: Callable[[int], int]) -> RankedTiles | None:
    """Choose the tiles with the least estimated cost, or give None if not one window fits.

    `key_bytes` gives the size of a key that has so many bits for a slot.
    """
    if not all(map(is_box, geometry.windows)):
        return None
    tiles = (tile for bits in _SLOT_BITS for tile in _tiles_of(geometry, bits, key_bytes(bits)))
    return min(tiles, key=RankedTiles.cost, default=None)


def _tiles_of(geometry: Geometry, slot_bits: int, key_bytes: int) -> Iterator[RankedTiles]:
    """Give the widest tile of each height that fits so many slots."""
    depth, height, width = geometry.windows
    slots = 1 << slot_bits
    room = min(_SHARED_BYTES - slots * key_bytes, _MASK_BYTES)
    # An odd number keeps the masks of successive words in different banks.
    lines = min(room * 8 // slots - 1 | 1, _MOST_LINES)
    for rows in range(1, min(lines, height.outputs + 1)):
        cells = slots // (depth.kernel * reach(height, rows, backward=False).length)
        columns = min((cells - width.kernel) // width.stride + 1, lines - rows, width.outputs)
        if columns > 0:
            yield RankedTiles(geometry, slot_bits, key_bytes, lines, rows, columns)
