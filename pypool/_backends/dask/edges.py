"""Edge modes: pad an array lazily, fold a gradient back, and translate a mask either way.

The padding is a thin chunk at each end of an axis, gathered from the cells that it repeats.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from ..._core import ByRole
from ..._spec import edges
from ..._spec.dtypes import INT64, DType
from ..._spec.indices import lengths, ravel, unravel
from ..._spec.numbers import Scalar
from ..._spec.plan import Axis, Plan
from ..base import present
from ..cpu.kernels import HostArrays
from .arrays import DaskArray
from .graph import Graph, blockwise, grid
from .tiling import Region, chunk_spans, spans

_Entry = TypeVar("_Entry")


def padded_plan(plan: Plan) -> Plan:
    """The same windows over the padded array, where they need no edge mode."""
    windows = tuple(map(edges.padded, plan.windows))
    sizes = {axis: window.length for axis, window in zip(plan.axes, windows, strict=True)}
    shape = tuple(sizes.get(axis, length) for axis, length in enumerate(plan.input_shape))
    return Plan(shape, plan.axes, windows, footprint=plan.footprint)


def _with_modes(plan: Plan) -> list[tuple[int, Axis]]:
    return [(a, w) for a, w in zip(plan.axes, plan.windows, strict=True) if w.pad_mode]


def _sides(window: Axis) -> list[range]:
    """The places of the padding before and after the cells. The first cell has place 0."""
    return [range(-window.before, 0), range(window.length, window.length + window.after)]


def _replaced(per_axis: Sequence[_Entry], axis: int, entry: _Entry) -> list[_Entry]:
    return [*per_axis[:axis], entry, *per_axis[axis + 1 :]]


def pad(plan: Plan, array: DaskArray, constant: Scalar) -> DaskArray:
    """Pad each axis that has an edge mode. Only the mode "constant" uses the `constant`."""
    for axis, window in _with_modes(plan):
        array = _pad_axis(array, axis, window, constant)
    return array


def _pad_axis(array: DaskArray, axis: int, window: Axis, constant: Scalar) -> DaskArray:
    graph, own = Graph("pad", ByRole(array), axis, window, constant), chunk_spans(array.chunks)
    before, after = _sides(window)
    places = [span for span in (before, *own[axis], after) if span]
    sources = _replaced(own, axis, [_repeated(window, span) for span in places])
    padded = _replaced(own, axis, places)
    blocks = graph.gather(ByRole(array), lambda _: sources)
    nodes = graph.add_each("pad", partial(_padding, axis, window, constant), padded, blocks)
    return present(graph.results(nodes, padded, ByRole(target=array.dtype)).target)


def _repeated(window: Axis, places: range) -> range:
    """The shortest span that holds all the cells that these places stand for."""
    if 0 <= places.start < window.length:
        return places
    cells = edges.cells_at(window, np.arange(places.start, places.stop)).clip(0)
    return range(cells.min(), cells.max() + 1)


def _padding(
    axis: int, window: Axis, constant: Scalar, region: Region, blocks: HostArrays
) -> HostArrays:
    """Make a chunk of the padded array, from the cells that `_repeated` gives for its places."""
    places, block = region[axis], present(blocks.source)
    if 0 <= places.start < window.length:
        return ByRole(target=block)
    cells = edges.cells_at(window, np.arange(places.start, places.stop))
    padding = block.take(cells - cells.min(), axis)
    if cells[0] == edges.PAD_VALUE:
        padding[...] = constant
    return ByRole(target=padding)


def fold(plan: Plan, gradient: DaskArray) -> DaskArray:
    """Take the padding off a padded array's gradient, and add it to the cells that it repeats."""
    for axis, window in _with_modes(plan):
        gradient = _fold_axis(gradient, axis, window)
    return gradient


def _fold_axis(gradient: DaskArray, axis: int, window: Axis) -> DaskArray:
    graph, own = Graph("fold", ByRole(gradient), axis, window), chunk_spans(gradient.chunks)
    cuts = sorted({min(span.stop, window.length) for span in own[axis]} | {0})
    kept = spans(np.diff(cuts).tolist())
    sides = [side for side in _sides(window) if side]
    # Along the axis, the blocks of the real cells come first, and then those of the padding.
    shifted = [range(s.start + window.before, s.stop + window.before) for s in (*kept, *sides)]
    blocks = present(graph.gather(ByRole(gradient), lambda _: _replaced(own, axis, shifted)).source)
    repeated, folded = [_repeated(window, side) for side in sides], _replaced(own, axis, kept)
    nodes = {}
    for index, region in grid(folded):
        span = region[axis]
        near = [n for n, r in enumerate(repeated) if r.start < span.stop and span.start < r.stop]
        paddings = tuple(blocks[tuple(_replaced(index, axis, len(kept) + n))] for n in near)
        task = partial(_folded, axis, window, span, [sides[n] for n in near])
        nodes[index] = graph.add_by_role("fold", index, task, ByRole(blocks[index], terms=paddings))
    return present(graph.results(nodes, folded, ByRole(target=gradient.dtype)).target)


def _folded(
    axis: int, window: Axis, span: range, sides: list[range], blocks: HostArrays
) -> HostArrays:
    """Add the terms, which are the gradients of the `sides`, to that of the cells in `span`."""
    block = present(blocks.source)
    if not sides:
        return ByRole(target=block)
    total = np.moveaxis(block.astype(np.float64), axis, 0)
    with np.errstate(all="ignore"):
        for side, term in zip(sides, blocks.terms, strict=True):
            cells = edges.cells_at(window, np.arange(side.start, side.stop))
            inside = (cells >= span.start) & (cells < span.stop)
            padding = np.moveaxis(present(term), axis, 0)
            np.add.at(total, cells[inside] - span.start, padding[inside])
        return ByRole(target=np.moveaxis(total, 0, axis).astype(block.dtype))


def real_mask(plan: Plan, mask: DaskArray, dtype: DType) -> DaskArray:
    """Turn indices in the padded plane into those of the cells that they stand for."""
    task, types = partial(_real_indices, plan, dtype), ByRole(mask=dtype)
    results = blockwise("real-mask", task, ByRole(mask=mask), types, plan.axes, plan.windows)
    return present(results.mask)


def padded_mask(plan: Plan, mask: DaskArray) -> DaskArray:
    """Turn indices of real cells into indices in the padded plane, within their own windows."""
    task, types = partial(_padded_indices, plan), ByRole(mask=INT64)
    results = blockwise("padded-mask", task, ByRole(mask=mask), types, plan.axes, plan.windows)
    return present(results.mask)


def _shift(window: Axis) -> int:
    """The position of the first real cell in the padded axis."""
    return window.before if window.pad_mode else 0


def _real_indices(plan: Plan, dtype: DType, region: Region, blocks: HostArrays) -> HostArrays:
    mask = present(blocks.mask)
    places = zip(plan.windows, unravel(mask, lengths(padded_plan(plan))), strict=True)
    cells = [edges.cells_at(window, own - _shift(window)) for window, own in places]
    named = (mask >= 0) & (np.min(cells, 0) >= 0)
    return ByRole(mask=np.where(named, ravel(cells, lengths(plan)), -1).astype(dtype))


def _padded_indices(plan: Plan, region: Region, blocks: HostArrays) -> HostArrays:
    """In a window that reaches the padding, find the first tap that stands for the entry's cell.

    An entry that names no cell of its window is left so, for the gradient's task to refuse.
    """
    mask = present(blocks.mask)
    with np.errstate(invalid="ignore"):
        indices = mask.astype(np.int64)
    valid = (indices >= 0) & (indices < plan.cells) & (indices == mask)
    if not (valid | (mask == -1)).all():
        raise ValueError(
            f"mask has the entry {mask[~valid & (mask != -1)][0]}, which is neither -1 nor an "
            f"index below {plan.cells}"
        )
    places = unravel(indices, lengths(plan))
    for axis, window, own in zip(plan.axes, plan.windows, places, strict=True):
        outputs = np.arange(region[axis].start, region[axis].stop)
        near = (window.start(outputs) < 0) | (window.stop(outputs) > window.length)
        lines = np.moveaxis(own, axis, 0)
        for at in np.flatnonzero(near & bool(window.pad_mode)):
            taps = np.arange(window.start(outputs[at]), window.stop(outputs[at]), window.dilation)
            cells, first = np.unique(edges.cells_at(window, taps), return_index=True)
            found = np.searchsorted(cells, lines[at]).clip(0, cells.size - 1)
            lines[at] = np.where(cells[found] == lines[at], taps[first[found]], lines[at])
        own += _shift(window)
    return ByRole(mask=np.where(mask == -1, -1, ravel(places, lengths(padded_plan(plan)))))
