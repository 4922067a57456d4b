"""Lazy pyramids: a task gives several levels of one block, and the states that the next need."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple, cast

from ..._core import ByRole
from ..._spec.dtypes import BOOL, DType, HostArray
from ..._spec.levels import Levels
from ..._spec.planning import Slot
from ..base import Array, present
from ..cpu import CPU
from ..cpu.kernels import HostArrays
from ..cpu.levels import STATE, write_levels
from ..cpu.mode_levels import COUNTS, Place, write_modes
from .arrays import DaskArray, LazyArrays
from .graph import Declared, Graph, in_slots
from .tasks import on_chunk
from .tiling import Chunks, Region, regular_size

_LEAST_SHRINKING = 64  # cells for each state, which makes the states cheap beside the cells
_MOST_MERGED = 8  # chunks in a block, unless one window needs more
_SMALL_BLOCK = 2**16  # cells, which any number of chunks may make up


class _Result(NamedTuple):
    """Names one of the arrays that a task makes."""

    level: int  # among the task's own
    slot: Slot


_SAVED_STATES = _Result(-1, ("source", None))  # of the last level, as the source of the next tasks


def lazy_levels(levels: Levels, views: ByRole[Array]) -> list[LazyArrays]:
    """Give the target and any gaps of each level, from this back end's views of x and `where`."""
    inputs = cast(LazyArrays, views)
    results: list[LazyArrays] = []
    while levels.plans:
        own, levels = levels.split(_count_levels(levels, present(inputs.source).chunks))
        arrays = _add_tasks(own, inputs, saves=bool(levels.plans))
        types = _types(own)
        for level in range(len(own.plans)):
            slots = {slot: arrays[_Result(level, slot)] for slot, _ in types.items()}
            results.append(in_slots(types, slots))
        inputs = ByRole(arrays.get(_SAVED_STATES))
    return results


def _types(levels: Levels) -> ByRole[DType]:
    return ByRole(target=levels.dtype, gaps=BOOL if levels.gives_gaps else None)


def _counts_labels(levels: Levels) -> bool:
    """Whether the states are the counts of each label, which a statistic that sorts needs."""
    return levels.options.operation.sorts


def _add_tasks(levels: Levels, inputs: LazyArrays, saves: bool) -> dict[_Result, DaskArray]:
    """Make all these levels with one task for each block, and the last one's states if asked."""
    source = present(inputs.source)
    windows = [(plan.axes, plan.windows) for plan in levels.plans]
    graph = Graph("pyramid", inputs, windows, levels._replace(plans=[]), saves)
    cuts = list(map(_aligned_cuts, source.chunks, levels.steps()))
    spans = _spans(cuts, [1] * source.ndim)
    blocks = graph.gather(inputs, lambda _: spans)
    nodes = graph.add_each("pool", partial(_pool, levels, saves), spans, blocks)
    declared = {}
    for level in range(len(levels.plans)):
        so_far, _ = levels.split(level + 1)
        for slot, dtype in _types(levels).items():
            declared[_Result(level, slot)] = Declared(dtype, _spans(cuts, so_far.steps()))
    if saves:
        dtype = COUNTS if _counts_labels(levels) else STATE
        declared[_SAVED_STATES] = Declared(dtype, _spans(cuts, levels.steps()))
    return graph.arrays(nodes, declared)


def _aligned_cuts(chunks: Sequence[int], step: int) -> list[int]:
    """The ends of blocks that follow the chunks, and that cut no window of `step` entries."""
    *inner, length = accumulate(chunks)
    if size := regular_size(chunks):
        return [*range(0, length, -(-size // step) * step), length]
    return sorted({0, *(cut - cut % step for cut in inner if cut < length), length})


def _spans(cuts: list[list[int]], steps: list[int]) -> list[list[range]]:
    """The spans between the cuts, in a level that has an output for every `steps` entries."""
    return [
        [range(first // step, -(-last // step)) for first, last in pairwise(along)]
        for along, step in zip(cuts, steps, strict=True)
    ]


def _count_levels(levels: Levels, chunks: Chunks) -> int:
    """Choose how many levels one task makes.

    It makes all those whose windows the chunks do not cut. It makes more, from blocks that are cut
    elsewhere, only while it would otherwise pass on many states and the blocks stay small.
    """
    largest = max(_MOST_MERGED * math.prod(map(max, chunks)), _SMALL_BLOCK)
    cuts = list(map(_aligned_cuts, chunks, [1] * len(chunks)))
    shrinking = levels.plans[0].taps
    for count in range(1, len(levels.plans)):
        moved = list(map(_aligned_cuts, chunks, levels.split(count + 1)[0].steps()))
        block = math.prod(max(b - a for a, b in pairwise(along)) for along in moved)
        if moved != cuts and (shrinking >= _LEAST_SHRINKING or block > largest):
            return count
        shrinking *= levels.plans[count].taps
    return len(levels.plans)


def _pool(
    levels: Levels, saves: bool, region: Region, blocks: HostArrays
) -> dict[_Result, HostArray]:
    """Compute the levels of one block of the source."""
    source = present(blocks.source)
    place = Place(tuple(span.start for span in region), levels.plans[0].input_shape)
    levels = levels.of_block(source.shape)
    outputs = [
        _types(levels).map(partial(CPU.empty_in_order_of, source, plan.output_shape))
        for plan in levels.plans
    ]
    with on_chunk(region):
        if _counts_labels(levels):
            states = write_modes(levels, blocks, outputs, saves, place)
        else:
            states = write_levels(levels, blocks, outputs, saves)
    results = {
        _Result(level, slot): array
        for level, arrays in enumerate(outputs)
        for slot, array in arrays.items()
    }
    if states is not None:
        results[_SAVED_STATES] = states
    return results
