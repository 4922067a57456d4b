"""Choose the launch of a quantile or a mode (cuda/loops/sorting.cuh)."""

from __future__ import annotations

import math
from functools import partial

from ...._spec.dtypes import DType, is_floating
from ...._spec.operations import Operation
from ...._spec.plan import Geometry
from ..launch.arguments import divisors, integers
from ..launch.operands import Operands
from ..runtime.source import BLOCK
from .builder import Builder, Loop, Template, Work
from .ranked import RankedTiles, ranked_tiles_for, sorting_cost
from .windows import ABSENT, can_be_constant, is_small, most_taps

ORDERS = {
    Operation.QUANTILE: Template("order.cu", "QuantileOfPresent"),
    Operation.MODE: Template("order.cu", "ModeOfPresent"),
}

_TAP_BITS = 16
MOST_SORTED_CELLS = 2**_TAP_BITS  # of a window

# For keys: in a thread's registers, in a block's shared memory, and in scratch for all blocks.
_REGISTER_BYTES, _SHARED_BYTES, _SCRATCH_BYTES = 224, 2**15, 2**27
_FEWEST_SLOTS = 8 * BLOCK  # of a block, so that its threads have work between two barriers
_MOST_BLOCKS = 2**16
_FEWEST_RANKED_TAPS = 37  # with fewer, a thread sorts its own window more quickly


def add_sorting(builder: Builder, operands: Operands) -> None:
    """Append the launch that sorts each window of the source, and writes its quantile or mode.

    A small window is sorted in the registers of one thread. Windows that overlap share one sort of
    the cells under a tile of them. Otherwise the threads of a block sort a few windows together.
    """
    geometry, operation = builder.geometry, ORDERS[builder.options.operation]
    dtype = operands.source.known_dtype
    tap_bits = _TAP_BITS if builder.options.mode.first_tie else 0
    constants = {"key_bytes": _key_bytes(dtype, tap_bits), "tap_bits": tap_bits}
    in_registers = _fits_registers(geometry, operands, constants["key_bytes"])
    is_tiny = in_registers and most_taps(geometry) < _FEWEST_RANKED_TAPS
    if not is_tiny and (tiles := _cheaper_tiles(geometry, dtype)):
        builder.ranked(operation, operands, tiles)
    elif in_registers:
        work = Work(builder.outputs)
        builder.each_window(Loop("network", "Job"), operation, operands, work, **constants)
    else:
        _add_gathered(builder, operands, constants)


def _merges(geometry: Geometry) -> int:
    """A window that is sorted by itself has two to this power of slots."""
    return (most_taps(geometry) - 1).bit_length()


def _cheaper_tiles(geometry: Geometry, dtype: DType) -> RankedTiles | None:
    """Give the tiles of the ranked loop, if that costs less than sorting each window."""
    tiles = ranked_tiles_for(geometry, partial(_key_bytes, dtype))
    windows = math.prod(axis.outputs for axis in geometry.windows) * geometry.inner
    return tiles if tiles and tiles.cost() < windows * sorting_cost(_merges(geometry)) else None


def _fits_registers(geometry: Geometry, operands: Operands, key_bytes: int) -> bool:
    """Whether a window can be compiled in, with a register for each of its keys."""
    tap_bytes = key_bytes
    if operands.where.is_present:
        tap_bytes += 4  # its load takes a register too
    return (
        is_small(geometry)
        and all(axis == ABSENT or can_be_constant(axis) for axis in geometry.windows)
        and math.prod(axis.kernel for axis in geometry.windows) * tap_bytes <= _REGISTER_BYTES
    )


def _add_gathered(builder: Builder, operands: Operands, constants: dict[str, int]) -> None:
    """Append the loop that sorts each window apart, in shared memory or else in scratch memory."""
    geometry, windows, key_bytes = builder.geometry, builder.outputs, constants["key_bytes"]
    merges = _merges(geometry)
    slots = max(1 << merges, _FEWEST_SLOTS)
    blocks = min(-(-windows // (slots >> merges)), _MOST_BLOCKS)
    shared_slots = _SHARED_BYTES // key_bytes
    if slots > shared_slots:
        blocks = min(blocks, _SCRATCH_BYTES // (slots * key_bytes))
        shared_slots = 0
        operands = operands._replace(sort_keys=builder.scratch(blocks * slots * key_bytes))
    _, height, width = geometry.windows
    spans = (min(axis.kernel, axis.length) for axis in (height, width))
    members = divisors(builder.bits, *spans) + integers(merges, slots, windows)
    loop, work = Loop("gathered", "GatheredJob"), Work(blocks * BLOCK, members)
    operation = ORDERS[builder.options.operation]
    builder.each_window(loop, operation, operands, work, shared_slots=shared_slots, **constants)


def _key_bytes(dtype: DType, tap_bits: int) -> int:
    """Give the size of a sort key (cuda/core/keys.cuh). Half types are compared as float32."""
    cell_bits = 8 * max(dtype.itemsize, 4) if is_floating(dtype) else 8 * dtype.itemsize + 1
    return next(size for size in (4, 8, 16) if cell_bits + tap_bits <= 8 * size)
