"""Choose how many cells a thread takes, so that loads and stores are wide and shared."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...._core import is_whole_axis
from ...._spec.plan import Axis, Geometry
from .windows import can_be_constant, extent

# These keep a thread's arrays in registers, and its unrolled loops quick to compile.
_MOST_HELD = 32
_MOST_UNROLLED = 400


class ForwardTile(NamedTuple):
    """See cuda/loops/direct.cuh."""

    lanes: int = 1
    run: int = 1
    vector: int = 1


class BackwardTile(NamedTuple):
    """See cuda/loops/gather.cuh. A size of 0 is one cell whose windows are found at run time."""

    lanes: int = 1
    vector: int = 1
    tile_depth: int = 0
    tile_height: int = 0
    tile_width: int = 0


def forward_tile(geometry: Geometry, widest: int) -> ForwardTile:
    """`widest` is the most cells that one access may move, a power of two."""
    width = geometry.windows[2]
    if geometry.inner > 1:
        return ForwardTile(lanes=math.gcd(geometry.inner, widest))
    tiles = [ForwardTile()]
    if can_be_constant(width):
        tiles += [
            ForwardTile(run=run, vector=math.gcd(widest, width.length, run * width.stride))
            for run in (1, 2, 4)
            if width.outputs % run == 0 and (run - 1) * width.stride + extent(width) <= _MOST_HELD
        ]
    return max(tiles, key=lambda tile: tile.vector)  # the first of equals has the shortest run


def backward_tile(geometry: Geometry, widest: int) -> BackwardTile:
    held = unrolled = lanes = math.gcd(geometry.inner, widest)
    vector = math.gcd(geometry.windows[2].length, widest) if geometry.inner == 1 else 1
    sizes: list[int] = []
    for axis in reversed(geometry.windows):
        along_memory = geometry.inner == 1 and not sizes
        size = 0
        for candidate in _tile_sizes(axis, vector if along_memory else None):
            steps = candidate * _windows_over_tile(axis, candidate)
            if held * candidate <= _MOST_HELD and unrolled * steps <= _MOST_UNROLLED:
                size, held, unrolled = candidate, held * candidate, unrolled * steps
                break
        sizes.append(size)
    return BackwardTile(lanes, math.gcd(vector, sizes[0] or 1), *reversed(sizes))


def _tile_sizes(axis: Axis, vector: int | None) -> list[int]:
    """The best first. `vector` is given for the axis along which a warp's stores are adjacent."""
    if is_whole_axis(axis):
        return [vector] if vector else [4, 1]
    if not can_be_constant(axis):
        return []
    if vector is not None:
        return [math.lcm(axis.stride, vector), axis.stride]
    # Neighbouring cells under overlapping windows share most of their loads.
    return [4, 2, 1] if axis.stride == 1 and axis.kernel > 1 else [axis.stride]


def _windows_over_tile(axis: Axis, size: int) -> int:
    if is_whole_axis(axis):
        return 1
    return (axis.before + size - 1) // axis.stride - (axis.before - extent(axis)) // axis.stride
