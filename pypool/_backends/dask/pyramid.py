"""Lazy pyramids: a task gives several levels of one block, and the states that the next need."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

from ..._spec.dtypes import BOOL
from ..._spec.levels import Levels
from ..._spec.operations import Operation
from ..base import Array
from ..cpu import CPU
from ..mode_levels import COUNTS, Place, write_modes
from ..pyramid_jobs import PARTIAL, write_levels
from .graph import Graph, grid
from .tasks import on_chunk
from .tiling import regular_size

_LEAST_SHRINKING = 64  # that makes the totals cheap beside the cells
_MOST_MERGED = 8  # chunks in a block, unless one window needs more
_SMALL_BLOCK = 2**16  # cells, which any number of chunks may make up


def lazy_levels(levels: Levels, source: Array, where: Array) -> list[tuple[Array, Array]]:
    """Each level, and its gaps or None."""
    results: list[tuple[Array, Array]] = []
    state = COUNTS if levels.options.operation == Operation.MODE else PARTIAL
    while levels.plans:
        own, levels = levels.split(_count_levels(levels, source.chunks))
        operands = [source] if where is None else [source, where]
        windows = [(plan.axes, plan.windows) for plan in own.plans]
        graph = Graph("pyramid", operands, windows, own[1:], bool(levels.plans))
        cuts = list(map(_aligned_cuts, source.chunks, own.steps()))
        spans = _spans(cuts, [1] * source.ndim)
        blocks = [graph.gather(f"input{n}", array, spans) for n, array in enumerate(operands)]
        task = partial(_pool, own, bool(levels.plans))
        keys = {
            index: graph.add("pool", index, partial(task, place), *(b[index] for b in blocks))
            for index, place in grid(spans)
        }
        spans_of_levels = [_spans(cuts, own.split(n + 1)[0].steps()) for n in range(len(own.plans))]
        dtypes = own.dtype, BOOL if own.gives_gaps else None
        layouts = [(dtype, each) for dtype in dtypes for each in spans_of_levels]
        *arrays, source = graph.unlike_arrays(keys, [*layouts, (state, spans_of_levels[-1])])
        results += zip(arrays[: len(own.plans)], arrays[len(own.plans) :], strict=True)
        where = None
    return results


def _aligned_cuts(chunks: Sequence[int], step: int) -> list[int]:
    """The ends of blocks that follow the chunks, and that cut no window of `step` entries."""
    *inner, length = accumulate(chunks)
    if size := regular_size(chunks):
        return [*range(0, length, -(-size // step) * step), length]
    return sorted({0, *(cut - cut % step for cut in inner if cut < length), length})


def _spans(cuts: list[list[int]], steps: list[int]) -> list[list[range]]:
    return [
        [range(first // step, -(-last // step)) for first, last in pairwise(along)]
        for along, step in zip(cuts, steps, strict=True)
    ]


def _count_levels(levels: Levels, chunks: Sequence[Sequence[int]]) -> int:
    """As many as the chunks allow as they are; more only if those would leave many totals."""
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
    levels: Levels, saves: bool, place: Sequence[range], source: Array, where: Array = None
) -> list[Array]:
    corner = Place(tuple(span.start for span in place), levels.plans[0].input_shape)
    levels = levels.of_block(source.shape)
    shapes = [plan.output_shape for plan in levels.plans]
    targets = [CPU.empty_in_order_of(source, shape, levels.dtype) for shape in shapes]
    gaps = [
        CPU.empty_in_order_of(source, shape, BOOL) if levels.gives_gaps else None
        for shape in shapes
    ]
    with on_chunk(place):
        if levels.options.operation == Operation.MODE:
            state = write_modes(levels, source, where, targets, gaps, saves, corner)
        else:
            state = write_levels(levels, source, where, targets, gaps, saves)
    return [*targets, *gaps, state]
