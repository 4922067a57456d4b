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
from .ranked import ranked_tiles_for, sorting_cost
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
    dtype, tap_bits = (
        operands.source.known_dtype,
        _TAP_BITS if builder.options.mode.first_tie else 0,
    )
    key_bytes = _key_bytes(dtype, tap_bits)
    constants = {"key_bytes": key_bytes, "tap_bits": tap_bits}
    merges = (most_taps(geometry) - 1).bit_length()
    tiles = ranked_tiles_for(geometry, partial(_key_bytes, dtype))
    windows = math.prod(axis.outputs for axis in geometry.windows) * geometry.inner
    if tiles and tiles.cost() >= windows * sorting_cost(merges):
        tiles = None
    if _fits_registers(geometry, operands, key_bytes) and not (
        tiles and most_taps(geometry) >= _FEWEST_RANKED_TAPS
    ):
        work = Work(builder.outputs)
        builder.each_window(Loop("network", "Job"), operation, operands, work, **constants)
    elif tiles:
        builder.ranked(operation, operands, tiles)
    else:
        _add_gathered(builder, operands, merges, constants)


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


def _add_gathered(
    builder: Builder, operands: Operands, merges: int, constants: dict[str, int]
) -> None:
    """Append the loop that sorts each window apart, in shared memory or else in scratch memory."""
    geometry, windows, key_bytes = builder.geometry, builder.outputs, constants["key_bytes"]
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
