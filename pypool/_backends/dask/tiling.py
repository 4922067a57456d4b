"""Cut the axes of a plan into tiles that can be computed apart."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ..._spec.operations import Options
from ..._spec.plan import Axis
from ..._spec.planning import Job
from ..._spec.ranges import Ranges, adopted
from ..base import present

Chunks = Sequence[Sequence[int]]  # for each axis, the size of each chunk
Spans = Sequence[Sequence[range]]  # for each axis, the span of each block
Region = Sequence[range]  # for each axis, the span of one block


class Tile(NamedTuple):
    """What one task works on along one axis, in the whole array's coordinates."""

    cells: range  # of the plan's input shape
    outputs: range  # of the plan's output shape
    kept: range  # the part of the target that the task returns; the rest is halo
    ranges: Ranges | None = None  # the outputs' windows on a listed axis, counted within `cells`


class Guide(NamedTuple):
    """The chunks of one operand, which the tiles follow."""

    chunks: Chunks
    of_cells: bool  # whether they divide the cells, and not the outputs


def is_on_cells(job: Job, role: str) -> bool:
    """Whether an operand has the plan's input shape, rather than its output shape."""
    if role == "source":
        return job.options.operation.to_outputs
    return role in ("x", "where", "weights")


def tiles_of(job: Job, guide: Guide, ranges: Sequence[Ranges]) -> list[list[Tile]]:
    """Cut each axis of a job into tiles. An axis that is not pooled has one for each chunk."""
    plan = present(job.plan)
    tiles = [[Tile(span, span, span) for span in along] for along in chunk_spans(guide.chunks)]
    for axis, window in zip(plan.axes, plan.windows, strict=True):
        along = (job.options, guide.chunks[axis], guide.of_cells)
        if window.listed:
            tiles[axis] = _listed_tiles(ranges[window.listed - 1], window.length, *along)
        else:
            tiles[axis] = _pooled_tiles(window, *along)
    return tiles


def chunk_spans(chunks: Chunks) -> list[list[range]]:
    return [spans(along) for along in chunks]


def spans(chunks: Iterable[int]) -> list[range]:
    """The spans of the chunks along one axis that are not empty."""
    return [range(*ends) for ends in pairwise(accumulate(filter(None, chunks), initial=0))]


def within(inner: range, outer: range) -> slice:
    """The slice that takes `inner` from an array that covers `outer`."""
    return slice(inner.start - outer.start, inner.stop - outer.start)


def regular_size(chunks: Sequence[int]) -> int | None:
    """The size of chunks that are all equal, but for a shorter last one; or None.

    Zarr and HDF5 have such chunks, and tasks that write parts of one can lose each other's data.
    """
    size, *others = [length for length in chunks if length]
    is_regular = all(length == size for length in others[:-1]) and max(others, default=0) <= size
    return size if is_regular else None


def _pooled_tiles(
    window: Axis, options: Options, chunks: Sequence[int], of_cells: bool
) -> list[Tile]:
    """Tiles that follow `chunks`, which divide the cells if `of_cells` and else the outputs.

    Regular chunks give tiles whose kept parts are regular too.
    """
    forward = options.operation.to_outputs
    if len(spans(chunks)) == 1:
        kept = [range(window.outputs if forward else window.length)]
    elif size := regular_size(chunks):
        kept = _regular_spans(window, size, of_cells, forward)
    else:
        kept = _irregular_spans(window, chunks, of_cells, forward)
    if not forward:
        return [_backward_tile(window, cells) for cells in kept]
    if len(kept) == 1:
        return [Tile(range(window.length), kept[0], kept[0])]
    return [forward_tile(window, own, options.unpool.last_writer) for own in kept]


def _listed_tiles(
    ranges: Ranges, length: int, options: Options, chunks: Sequence[int], of_cells: bool
) -> list[Tile]:
    """Cut between ranges where the chunks end, unless a part would have fewer cells than its halo.

    A tile has consecutive ranges, so those that come in no order need tiles of many chunks.
    """
    # No later range has a cell before `lows`, and no earlier one has a cell from `highs` on.
    is_empty = ranges.starts == ranges.stops
    lows = np.minimum.accumulate(np.where(is_empty, length - 1, ranges.starts)[::-1])[::-1]
    highs = np.maximum.accumulate(np.where(is_empty, 0, ranges.stops))
    ends, cuts = np.cumsum(chunks), [0]
    for cut in (np.searchsorted(lows, ends) if of_cells else ends).tolist():
        if 0 < cut < len(ranges) and lows[cut] - lows[cuts[-1]] >= max(
            highs[cut - 1] - lows[cut], 1
        ):
            cuts.append(cut)
    if len(cuts) == 1 and (len(spans(chunks)) == 1 or not options.operation.to_outputs):
        kept = range(len(ranges) if options.operation.to_outputs else length)
        return [Tile(range(length), range(len(ranges)), kept, ranges)]

    def tile(outputs: range, kept: range, cells: range) -> Tile:
        cells = _hull(cells, range(lows[outputs[0]], highs[outputs[-1]]))
        starts, stops = (
            bounds[outputs.start : outputs.stop].clip(cells.start, cells.stop) - cells.start
            for bounds in (ranges.starts, ranges.stops)
        )
        return Tile(cells, outputs, kept, adopted(starts, stops))

    parts = [range(*pair) for pair in pairwise([*cuts, len(ranges)])]
    if options.operation.to_outputs:
        return [tile(own, own, range(lows[own[0]], lows[own[0]] + 1)) for own in parts]
    cells = [range(*pair) for pair in pairwise([0, *lows[cuts[1:]].tolist(), length])]
    return [
        tile(range(min(bisect_right(highs, kept.start), own.start), own.stop), kept, kept)
        for own, kept in zip(parts, cells, strict=True)
    ]


def _anchor(window: Axis, output: int) -> int:
    """The cell that stands for an output: the first of its window, were there no padding."""
    return int(window.start(output)) + window.before


def _halo(window: Axis) -> int:
    """The least number of cells in a tile, so that a chunk feeds a few tasks at most."""
    return max(1, window.stop(0) - window.start(1))


def _regular_spans(window: Axis, size: int, of_cells: bool, forward: bool) -> list[range]:
    """Equal parts of the target, each for one chunk of `size`, or for enough to match the halo."""
    stride = Fraction(window.stride)
    if window.adaptive:
        stride = Fraction(window.length, window.outputs)
    cells = size if of_cells else size * stride
    cells *= math.ceil(_halo(window) / cells)
    step, length = math.ceil(cells / stride), window.outputs
    if not forward:
        step, length = math.ceil(step * stride), window.length
    return [range(first, min(first + step, length)) for first in range(0, length, step)]


def _irregular_spans(
    window: Axis, chunks: Sequence[int], of_cells: bool, forward: bool
) -> list[range]:
    """Cut the target where the chunks end.

    A cut is left out if a part would have only padding under it, or fewer cells than the halo.
    """
    cuts, anchor = list(accumulate(chunks)), partial(_anchor, window)
    if of_cells:
        cuts = [bisect_left(range(window.outputs), cut, key=anchor) for cut in cuts]
    kept = [0]
    for cut in cuts:
        inside = cut < window.outputs and anchor(cut) < window.length and window.stop(cut - 1) > 0
        if inside and anchor(cut) - anchor(kept[-1]) >= _halo(window):
            kept.append(cut)
    ends = [*kept, window.outputs] if forward else [*map(anchor, kept), window.length]
    return [range(*pair) for pair in pairwise(ends)]


def _covered(window: Axis, outputs: range) -> range:
    """The real cells from the start of the first of these windows to the end of the last."""
    return range(max(window.start(outputs[0]), 0), min(window.stop(outputs[-1]), window.length))


def _touching(window: Axis, cells: range) -> range:
    """The outputs whose windows reach into these cells."""
    everything = range(window.outputs)
    return range(
        bisect_right(everything, cells.start, key=window.stop),
        bisect_left(everything, cells.stop, key=window.start),
    )


def _hull(first: range, second: range) -> range:
    return range(min(first.start, second.start), max(first.stop, second.stop))


def forward_tile(window: Axis, own: range, with_overlapping: bool = False) -> Tile:
    """The tile that keeps the outputs `own`.

    If `with_overlapping`, it also computes the other windows that share a cell with those.
    """
    outputs = _hull(own, _touching(window, _covered(window, own))) if with_overlapping else own
    return Tile(_covered(window, outputs), outputs, own)


def _backward_tile(window: Axis, kept: range) -> Tile:
    """The tile that keeps these cells of a gradient.

    It has all the outputs whose windows reach them. So that it is never without an output, and so
    that every mask entry is checked, it also has those whose anchors lie in or just before them.
    """
    everything, anchor = range(window.outputs), partial(_anchor, window)
    first = bisect_right(everything, kept.start, key=anchor) - 1
    stop = bisect_left(everything, kept.stop, key=anchor)
    own = range(first, window.outputs if kept.stop == window.length else stop)
    outputs = _hull(own, _touching(window, kept))
    return Tile(_hull(kept, _covered(window, outputs)), outputs, kept)
