"""Cut the axes of a plan into tiles that can be computed apart."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..._spec.operations import Options
from ..._spec.plan import Axis


class Tile(NamedTuple):
    """What one task works on along one axis, in the whole array's coordinates."""

    cells: range  # of the plan's input shape
    outputs: range  # of the plan's output shape
    kept: range  # the part of the target that the task returns; the rest is halo


def spans(chunks: Iterable[int]) -> list[range]:
    """The chunks along one axis that are not empty."""
    return [range(*ends) for ends in pairwise(accumulate(filter(None, chunks), initial=0))]


def within(inner: range, outer: range) -> slice:
    return slice(inner.start - outer.start, inner.stop - outer.start)


def carried_tiles(chunks: Sequence[int]) -> list[Tile]:
    return [Tile(span, span, span) for span in spans(chunks)]


def regular_size(chunks: Sequence[int]) -> int | None:
    """The size of chunks that are all equal, but for a shorter last one; or None.

    Zarr and HDF5 have such chunks, and tasks that write parts of one can lose each other's data.
    """
    size, *others = [length for length in chunks if length]
    is_regular = all(length == size for length in others[:-1]) and max(others, default=0) <= size
    return size if is_regular else None


def pooled_tiles(
    window: Axis, options: Options, chunks: Sequence[int], of_cells: bool
) -> list[Tile]:
    """Tiles that follow `chunks`, which divide the cells if `of_cells` and else the outputs.

    Regular chunks give tiles whose kept parts are regular too.
    """
    forward = options.operation.to_outputs
    if sum(map(bool, chunks)) == 1:
        kept = [range(window.outputs if forward else window.length)]
    elif size := regular_size(chunks):
        kept = _regular_spans(window, size, of_cells, forward)
    else:
        kept = _irregular_spans(window, chunks, of_cells, forward)
    if not forward:
        return [_backward_tile(window, cells) for cells in kept]
    if len(kept) == 1:
        return [Tile(range(window.length), kept[0], kept[0])]
    return [forward_tile(window, own, options.last_writer) for own in kept]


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
    """Parts of the target that end where chunks do, if that leaves them some data and a halo's."""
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
    return range(max(window.start(outputs[0]), 0), min(window.stop(outputs[-1]), window.length))


def _touching(window: Axis, cells: range) -> range:
    everything = range(window.outputs)
    return range(
        bisect_right(everything, cells.start, key=window.stop),
        bisect_left(everything, cells.stop, key=window.start),
    )


def _hull(first: range, second: range) -> range:
    return range(min(first.start, second.start), max(first.stop, second.stop))


def forward_tile(window: Axis, own: range, with_rivals: bool = False) -> Tile:
    """Rivals are the other windows that could name a cell that one of `own` names."""
    outputs = _hull(own, _touching(window, _covered(window, own))) if with_rivals else own
    return Tile(_covered(window, outputs), outputs, own)


def _backward_tile(window: Axis, kept: range) -> Tile:
    """It has every output whose anchor is kept, or else the last one, and all that reach those."""
    everything, anchor = range(window.outputs), partial(_anchor, window)
    first = bisect_right(everything, kept.start, key=anchor) - 1
    stop = bisect_left(everything, kept.stop, key=anchor)
    own = range(first, window.outputs if kept.stop == window.length else stop)
    outputs = _hull(own, _touching(window, kept))
    return Tile(_hull(kept, _covered(window, outputs)), outputs, kept)
