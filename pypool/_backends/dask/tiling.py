"""Cut the axes of a plan into tiles that can be computed apart."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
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


def pooled_tiles(
    window: Axis, options: Options, chunks: Sequence[int], of_cells: bool
) -> list[Tile]:
    """Tiles that follow `chunks`, which divide the cells if `of_cells` and else the outputs."""
    cuts = list(accumulate(chunks))
    if of_cells:
        anchor = partial(_anchor, window)
        cuts = [bisect_left(range(window.outputs), cut, key=anchor) for cut in cuts]
    owns = [range(*ends) for ends in pairwise(_worthwhile(window, cuts))]
    if not options.operation.to_outputs:
        return [_backward_tile(window, own) for own in owns]
    if len(owns) == 1:
        return [Tile(range(window.length), owns[0], owns[0])]
    return [forward_tile(window, own, options.last_writer) for own in owns]


def _anchor(window: Axis, output: int) -> int:
    """The cell that stands for an output. Leaving padding out keeps regular chunks regular."""
    return int(window.start(output)) + window.before


def _worthwhile(window: Axis, cuts: Iterable[int]) -> list[int]:
    """The cuts that leave each tile some data, and no less of it than the halo.

    A chunk then feeds a few tasks at most, however small it is next to the kernel.
    """
    least = max(1, window.stop(0) - window.start(1))
    kept = [0]
    for cut in cuts:
        first, last = _anchor(window, kept[-1]), _anchor(window, cut)
        inside = cut < window.outputs and last < window.length and window.stop(cut - 1) > 0
        if inside and last - first >= least:
            kept.append(cut)
    return [*kept, window.outputs]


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


def _backward_tile(window: Axis, own: range) -> Tile:
    end = window.length if own.stop == window.outputs else _anchor(window, own.stop)
    kept = range(_anchor(window, own.start), end)
    outputs = _hull(own, _touching(window, kept))
    return Tile(_hull(kept, _covered(window, outputs)), outputs, kept)
