"""Choose the strips of cuda/loops/strips.cuh."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from ...._spec.plan import Axis, Geometry
from ..runtime.source import ALIGNMENT, WARP
from .buffering import Buffering, Reach, buffering_for, capacities_for, reach
from .windows import ABSENT, can_be_constant, is_box

_LARGEST_KERNEL, _LARGEST_STRIDE = 5, 3
_BUFFERED_BYTES = 36 * 1024  # six such blocks fit a multiprocessor of an H100
_TALL_PLANE = 64  # from this height on, all planes share a kernel
_WORD, _BANKS = 4, 32  # of shared memory
_SAMPLED_WARPS = 4
_STRIP_COST = 24  # of starting on a strip, in turns
# The rows of cells that a strip may span, for its values to stay in registers.
_NARROW_SPAN, _BUFFERED_SPAN, _WIDE_SPAN = 8, 14, 4


class Strips(NamedTuple):
    """The block of the target that one thread writes, and how the thread reaches its cells."""

    backward: bool
    rows: int
    columns: int
    lanes: int  # adjacent channels
    source_vector: int  # the cells of a row in one load
    target_vector: int  # the cells of a row in one store
    buffering: Buffering | None = None

    def constants(self) -> dict[str, int]:
        """Give the constants of the kernel's Spec."""
        constants = self._asdict()
        del constants["buffering"]
        if self.buffering:
            return {**constants, "buffered": True, **self.buffering.capacities._asdict()}
        return {**constants, "buffered": False}


def takes_strips(geometry: Geometry) -> bool:
    """Whether the windows are small and two-dimensional, as the strips loop needs."""
    depth, *plane = geometry.windows
    return depth == ABSENT and all(map(_takes_strips, plane))


def _takes_strips(axis: Axis) -> bool:
    small = axis.kernel <= _LARGEST_KERNEL and axis.stride <= _LARGEST_STRIDE
    # So tap `before` of every window is on the data.
    anchored = axis.before < axis.kernel and (axis.outputs - 1) * axis.stride < axis.length
    return can_be_constant(axis) and is_box(axis) and small and anchored


def strips_for(
    geometry: Geometry, itemsize: int, has_mask: bool, aligned: bool, backward: bool
) -> Strips:
    """Choose the strips for a geometry that `takes_strips`, and cells of `itemsize` bytes.

    Channels-first rows that are no multiple of 16 bytes go through shared memory, if they fit.
    """
    _, height, width = geometry.windows
    widest = ALIGNMENT // itemsize if aligned else 1
    lanes, vector = math.gcd(geometry.inner, widest), widest if geometry.inner == 1 else 1
    wide_rows = vector > 1 and _has_rows_of(width, vector)
    if wide_rows:
        columns = vector if backward else vector // width.stride
    else:  # a row's results fill a word at least
        columns = math.lcm(width.stride if backward else 1, 2 if lanes * itemsize < _WORD else 1)
    across = reach(width, columns, backward)
    loaded = math.gcd(vector, across.sources, across.step)
    stored = math.gcd(vector, across.targets, columns)

    if vector > 1 and not wide_rows:
        output_bytes = itemsize + 1 if has_mask else itemsize
        capacities = capacities_for(geometry, _BUFFERED_BYTES, itemsize, output_bytes, backward)
        fitting = {
            down: buffering
            for down in _heights(geometry, _BUFFERED_SPAN, backward)
            if (buffering := buffering_for(geometry.outer, down, across, capacities))
        }
        if fitting:
            down = next(iter(fitting))
            if height.length < _TALL_PLANE:
                down = min(fitting, key=lambda down: _cost(down, across, itemsize))
            return Strips(backward, down.size, columns, lanes, loaded, stored, fitting[down])

    if height.kernel == height.stride and (wide_rows or geometry.inner > 1):
        return Strips(backward, height.stride if backward else 1, columns, lanes, loaded, stored)
    if height.stride == width.stride == 1 and (wide_rows or geometry.inner > 1):
        plain = Strips(backward, _WIDE_SPAN, columns, lanes, loaded, stored)
        if tuned := _at_stride_one(geometry, plain, itemsize, has_mask):
            return tuned
    span = _WIDE_SPAN if wide_rows or lanes * itemsize > _WORD else _NARROW_SPAN
    if wide_rows and width.length == 2 * vector:
        span //= 2  # or each pair of threads would load from a cache line of its own
    elif backward and lanes * itemsize > _WORD:
        span //= width.stride
    rows = _heights(geometry, span, backward)[0].size
    return Strips(backward, rows, columns, lanes, loaded, stored)


def _at_stride_one(
    geometry: Geometry, plain: Strips, itemsize: int, has_mask: bool
) -> Strips | None:
    """Give the strips that are quickest on an H100 where arithmetic sets the pace, not memory.

    Channels last, a thread then trades the width of its loads for columns that share them.
    """
    is_large = max(axis.kernel for axis in geometry.windows) > 3
    if geometry.inner == 1:
        return plain if is_large else None
    if plain.backward and has_mask:
        lanes = plain.lanes if is_large else min(plain.lanes, 2 * _WORD // itemsize)
        return plain._replace(rows=2, columns=2, lanes=lanes)
    if is_large:
        return plain._replace(columns=4, lanes=min(plain.lanes, _WORD // itemsize))
    return None


def _has_rows_of(width: Axis, vector: int) -> bool:
    """Whether the cells come in whole vectors, each with the same number of outputs."""
    even = width.length == width.outputs * width.stride
    return even and width.length % vector == 0 and vector % width.stride == 0


def _heights(geometry: Geometry, span: int, backward: bool) -> list[Reach]:
    """List the heights of strips that span at most `span` rows of cells, the tallest first."""
    _, height, width = geometry.windows
    if max(height.kernel, width.kernel) > 3:
        span //= 2
    most, unit = max(span // height.stride, 1), height.stride if backward else 1
    return [reach(height, strides * unit, backward) for strides in range(most, 0, -1)]


def _cost(down: Reach, across: Reach, itemsize: int) -> float:
    """Estimate the turns that shared memory takes to serve the strips of one buffered plane.

    An access takes several turns if a warp's threads meet in one bank. Tall strips share more rows,
    but may overhang the plane or meet in the banks more often.
    """
    # So many turns of an access take no longer than the arithmetic. Aligned rows need few accesses.
    hidden_turns = 2 if across.sources * itemsize % _WORD else 3

    def turns(height: int, rows: int, width: int, columns: int) -> float:
        """Count the turns that a warp takes to reach the corners of its strips, on average."""
        words: defaultdict[int, set[int]] = defaultdict(set)
        for thread in range(_SAMPLED_WARPS * WARP):
            band, strip = divmod(thread, across.tiles)
            plane, band = divmod(band, down.tiles)
            cell = (plane * height + band * rows) * width + strip * columns
            words[thread // WARP].add(cell * itemsize // _WORD)
        most = (max(Counter(word % _BANKS for word in own).values()) for own in words.values())
        return max(sum(most) / _SAMPLED_WARPS, hidden_turns)

    load = turns(down.sources, down.step, across.sources, across.step)
    store = turns(down.targets, down.size, across.targets, across.size)
    accesses = down.length * across.length * load + down.size * across.size * store
    return down.tiles * (accesses + _STRIP_COST)
