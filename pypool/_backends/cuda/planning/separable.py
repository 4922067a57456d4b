"""Choose the patches of cuda/loops/separable.cuh.

A slice is a plane of the result at one place along D, and a band is a few of its rows. A patch is
what one block makes: some columns and channels of one or more bands. An item is one thread's share
of a step. The passes are the slower loops of passes.py, which take the windows that do not suit.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from ...._core import is_whole_axis
from ...._spec.plan import Axis, Geometry
from ..launch.arguments import divisors, integers
from ..runtime.source import BLOCK, WARP
from .buffering import BUSY_BLOCKS, reach
from .passes import COALESCED_CHANNELS, suits_scan
from .windows import ABSENT, SMALL_KERNEL, is_box, overlap, weighs_taps

_SHARED_BYTES = 47 * 1024  # four such blocks fit a multiprocessor of an H100
_DOWN_BYTES, _ACROSS_BYTES = 160, 224  # of registers, for the states of one thread's windows
_LONGEST_COLUMN = 48  # cells of a thread, if its windows share none
# The longest windows along D and along H, whose taps one thread goes through. The passes cannot
# weigh taps, so weighted windows have the second limit along both.
_DEEPEST, _TALLEST = 32, 256
# Few choices keep the kernels few. A run is odd, so that a warp's runs start in different banks.
_ROWS, _RUNS = (1, 2, 4, 5, 8, 10, 16), (1, 3, 5, 7, 11, 15)
_CHANNELS = (8, 16, WARP)
# Rough numbers of instructions: to start on an item, to add a cell, and to finish a result.
_ITEM_COST, _CELL_COST, _RESULT_COST = 40, 6, 20
# The same for each result of a pass, and what it costs more if a warp's loads are not adjacent.
_PASS_COST, _SCATTERED_PASS_COST = 300, 1500
_SECTOR = 32  # bytes, the least that a load takes from memory


class Sizes(NamedTuple):
    """The bytes of a cell, of a reducer's state, and of all that is written for a window."""

    cell: int
    state: int
    result: int

    @property
    def capacity(self) -> int:
        """The number of states, and of results, that a block's shared memory holds."""
        return _SHARED_BYTES // (self.state + self.result)


class Patches(NamedTuple):
    """The part of the result that one block makes."""

    geometry: Geometry
    sizes: Sizes
    rows: int  # of windows in a band
    run: int  # the windows of a row that one thread pools
    runs: int  # in a row of a patch
    channels: int

    def constants(self) -> dict[str, int]:
        """Give the constants of the kernel's Spec."""
        _, height, width = self.geometry.windows
        constants = {"rows": self.rows, "run": self.run}
        constants |= {"capacity": self.sizes.capacity, "state_bytes": self.sizes.state}
        for name, axis, count in ("down", height, self.rows), ("across", width, self.run):
            group = min(count, overlap(axis))
            constants[f"group_{name}"] = group
            constants[f"stride_{name}"] = axis.stride if group > 1 else 0
        return constants

    def members(self, bits: int) -> bytes:
        """Pack the members that SeparableJob adds to Job."""
        counts = self._channel_patches, self._width_patches, self._slice_bands
        sizes = self.channels, self.runs, self.row_states, self.runs * self.run * self.channels
        return divisors(bits, *counts, *sizes) + integers(self._bands, self.bands_per_patch)

    @property
    def blocks(self) -> int:
        return -(-self._bands // self.bands_per_patch) * self._side_by_side

    @property
    def row_states(self) -> int:
        width = self.geometry.windows[2]
        return reach(width, self.runs * self.run, backward=False).length * self.channels

    @property
    def bands_per_patch(self) -> int:
        """A small array has smaller patches, so that more blocks share the work."""
        wanted = max(self._bands * self._side_by_side // BUSY_BLOCKS, BLOCK // self.row_states, 1)
        return min(self._most_bands, wanted)

    def cost(self) -> float:
        """Estimate the instructions for one slice of the result. The batch size plays no part."""
        depth, height, width = self.geometry.windows
        down = reach(height, self.rows, backward=False).length * depth.kernel
        across = reach(width, self.run, backward=False).length
        column = _ITEM_COST + (down + 2 * self.rows) * _CELL_COST
        if self.channels < self.geometry.inner:
            column *= max(_SECTOR // (self.channels * self.sizes.cell), 1)
        run = _ITEM_COST + (across + 2 * self.run) * _CELL_COST + self.run * _RESULT_COST
        bands = self._most_bands
        patch = _turns(bands * self.row_states) * column
        patch += _turns(bands * self.rows * self.runs * self.channels) * run
        return patch * self._side_by_side * self._slice_bands / bands

    @property
    def _most_bands(self) -> int:
        """The kernel pads each row to an odd length, which spreads rows over the banks."""
        return self.sizes.capacity // (self.rows * (self.row_states | 1))

    @property
    def _channel_patches(self) -> int:
        return -(-self.geometry.inner // self.channels)

    @property
    def _width_patches(self) -> int:
        return -(-self.geometry.windows[2].outputs // (self.runs * self.run))

    @property
    def _side_by_side(self) -> int:
        return self._channel_patches * self._width_patches

    @property
    def _slice_bands(self) -> int:
        return -(-self.geometry.windows[1].outputs // self.rows)

    @property
    def _bands(self) -> int:
        return self.geometry.outer * self.geometry.windows[0].outputs * self._slice_bands


def takes_weights_along(axis: Axis) -> bool:
    """Whether some patch is sure to fit weighted windows that are like this along every axis."""
    return is_box(axis) and axis.kernel <= _TALLEST


def patches_for(geometry: Geometry, sizes: Sizes) -> Patches | None:
    """Choose the patches with the least estimated cost, or give None if the loop does not suit."""
    depth, height, width = geometry.windows
    if geometry.footprint is not None or not all(map(is_box, geometry.windows)):
        return None
    weighted = weighs_taps(geometry)
    if depth.kernel > (_TALLEST if weighted else _DEEPEST) or height.kernel > _TALLEST:
        return None
    if depth == height == ABSENT and is_whole_axis(width):
        return None
    # A single channel always fits, and weighted windows have no passes to fall back on.
    choices = itertools.product(
        (rows for rows in _ROWS if rows <= _most_rows(geometry, sizes)),
        (run for run in _RUNS if run * sizes.state <= _ACROSS_BYTES),
        {_even_part(geometry.inner, channels) for channels in _CHANNELS + (1,) * weighted},
    )
    # Each row keeps one place free, for its padding to an odd length.
    fitting = [
        Patches(geometry, sizes, rows, run, runs, channels)
        for rows, run, channels in choices
        if (runs := _runs_in(sizes.capacity // rows - 1, width, run, channels))
    ]
    best = min(fitting, key=Patches.cost, default=None)
    return best if best and best.cost() < _cost_of_passes(geometry) else None


def _cost_of_passes(geometry: Geometry) -> float:
    """Estimate what one slice costs on the passes, if those share the work of windows too."""
    _, height, width = geometry.windows
    if overlap(width) <= SMALL_KERNEL or weighs_taps(geometry):
        return math.inf
    cost = _PASS_COST * sum(axis != ABSENT for axis in geometry.windows)
    if geometry.inner < COALESCED_CHANNELS and not suits_scan(width, 1, geometry.inner):
        cost += _SCATTERED_PASS_COST
    return cost * height.outputs * width.outputs * geometry.inner / BLOCK


def _most_rows(geometry: Geometry, sizes: Sizes) -> int:
    depth, height, _ = geometry.windows
    # Along D, a thread holds the states of one slice beside those of all the earlier ones.
    most = _DOWN_BYTES // max(sizes.state, 8) // (1 if depth == ABSENT else 2)
    if overlap(height) == 1:
        most = min(most, _LONGEST_COLUMN // height.kernel)
    # One band that overhangs a low plane can beat two, so only half-empty ones are ruled out.
    return max(min(most, 2 * height.outputs - 1), 1)


def _runs_in(room: int, width: Axis, run: int, channels: int) -> int:
    """Give the runs of a patch whose rows have `room` for so many states, or 0 if none fits."""
    if overlap(width) == 1:  # a wider patch would share nothing, and leave fewer blocks
        room = min(room, max(BLOCK, width.kernel * channels))
    most = ((room // channels - width.kernel) // width.stride + 1) // run
    return _even_part(-(-width.outputs // run), most) if most > 0 else 0


def _even_part(total: int, most: int) -> int:
    """Give the size of the fewest equal parts, of at most `most`, that cover `total`."""
    return -(-total // -(-total // most))


def _turns(items: int) -> float:
    """Count the turns that a block takes. Other blocks make up for half of its idle threads."""
    return (-(-items // BLOCK) + items / BLOCK) / 2
