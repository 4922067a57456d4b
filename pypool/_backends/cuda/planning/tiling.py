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
_MOST_PLANES = 8
_FEWEST_PLANES = 16


class ForwardTile(NamedTuple):
    """The windows that one thread reduces in cuda/loops/direct.cuh."""

    lanes: int = 1  # adjacent channels
    run: int = 1  # adjacent windows of a row
    vector: int = 1  # the cells of a row in one load


class BackwardTile(NamedTuple):
    """The cells whose gradient one thread gathers in cuda/loops/gather.cuh.

    A size of 0 is one cell whose windows are found at run time.
    """

    lanes: int = 1  # adjacent channels
    vector: int = 1  # the cells of a row in one store
    tile_depth: int = 0
    tile_height: int = 0
    tile_width: int = 0
    planes: int = 1  # successive ones, in which the thread takes the same cells


def forward_tile(geometry: Geometry, widest: int) -> ForwardTile:
    """Choose the tile with the widest loads. One load moves at most `widest` cells.

    `widest` is a power of two.
    """
    _, _, width = geometry.windows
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
    """Choose the best tile that stays in registers. One store moves at most `widest` cells."""
    held = unrolled = lanes = math.gcd(geometry.inner, widest)
    _, _, width = geometry.windows
    vector = math.gcd(width.length, widest) if geometry.inner == 1 else 1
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
    columns, rows, slices = sizes
    planes = 1
    if not all(sizes) and geometry.outer >= _FEWEST_PLANES:
        # Finding windows at run time costs more than adding them, so planes share that work.
        planes = min(_MOST_HELD // held, _MOST_PLANES)
    return BackwardTile(lanes, math.gcd(vector, columns or 1), slices, rows, columns, planes)


def _tile_sizes(axis: Axis, vector: int | None) -> list[int]:
    """List the sizes that a tile may have along an axis, the best first.

    `vector` is given for the axis along which a warp's stores are adjacent.
    """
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
