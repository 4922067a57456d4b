"""Edge modes: pad an array lazily, fold a gradient back, and translate a mask either way.

The padding is a thin chunk at each end of an axis, gathered from the cells that it repeats.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._spec import edges
from ..._spec.dtypes import INT64, DType
from ..._spec.indices import lengths, ravel, unravel
from ..._spec.plan import Axis, Plan
from ..base import Array
from .graph import Graph, grid
from .tiling import spans


def padded_plan(plan: Plan) -> Plan:
    windows = tuple(map(edges.padded, plan.windows))
    sizes = {axis: window.length for axis, window in zip(plan.axes, windows, strict=True)}
    return Plan(tuple(sizes.get(a, n) for a, n in enumerate(plan.input_shape)), plan.axes, windows)


def _with_modes(plan: Plan) -> list[tuple[int, Axis]]:
    return [(a, w) for a, w in zip(plan.axes, plan.windows, strict=True) if w.pad_mode]


def _sides(window: Axis) -> list[range]:
    return [range(-window.before, 0), range(window.length, window.length + window.after)]


def _replaced(per_axis: Sequence[Any], axis: int, entry: Any) -> list[Any]:
    return [*per_axis[:axis], entry, *per_axis[axis + 1 :]]


def pad(plan: Plan, array: Array, constant: Any) -> Array:
    for axis, window in _with_modes(plan):
        graph, own = Graph("pad", [array], axis, window, constant), list(map(spans, array.chunks))
        before, after = _sides(window)
        places = [span for span in (before, *own[axis], after) if span]
        sources = [_repeated(window, span) for span in places]
        blocks = graph.gather("source", array, _replaced(own, axis, sources))
        keys = {}
        for index, block in blocks.items():
            task = partial(_padding, axis, window, places[index[axis]], constant)
            keys[index] = graph.add("pad", index, task, block)
        array = graph.arrays(keys, _replaced(own, axis, places), [array.dtype])[0]
    return array


def _repeated(window: Axis, places: range) -> range:
    """Some cells that hold all those at these places."""
    if 0 <= places.start < window.length:
        return places
    cells = edges.cells_at(window, np.arange(places.start, places.stop)).clip(0)
    return range(cells.min(), cells.max() + 1)


def _padding(axis: int, window: Axis, places: range, constant: Any, block: Array) -> tuple[Array]:
    if 0 <= places.start < window.length:
        return (block,)
    cells = edges.cells_at(window, np.arange(places.start, places.stop))
    padding = block.take(cells - cells.min(), axis)
    if cells[0] == edges.PAD_VALUE:
        padding[...] = constant
    return (padding,)


def fold(plan: Plan, gradient: Array) -> Array:
    for axis, window in _with_modes(plan):
        graph, own = Graph("fold", [gradient], axis, window), list(map(spans, gradient.chunks))
        cuts = sorted({min(span.stop, window.length) for span in own[axis]} | {0})
        kept = spans(np.diff(cuts).tolist())
        sides = [side for side in _sides(window) if side]
        shifted = [range(s.start + window.before, s.stop + window.before) for s in (*kept, *sides)]
        blocks = graph.gather("source", gradient, _replaced(own, axis, shifted))
        hulls, keys = [_repeated(window, side) for side in sides], {}
        for index, place in grid(_replaced(own, axis, kept)):
            span = place[axis]
            near = [n for n, h in enumerate(hulls) if h.start < span.stop and span.start < h.stop]
            paddings = [blocks[tuple(_replaced(index, axis, len(kept) + n))] for n in near]
            task = partial(_folded, axis, window, span, [sides[n] for n in near])
            keys[index] = graph.add("fold", index, task, blocks[index], *paddings)
        gradient = graph.arrays(keys, _replaced(own, axis, kept), [gradient.dtype])[0]
    return gradient


def _folded(
    axis: int, window: Axis, span: range, sides: list[range], block: Array, *paddings: Array
) -> tuple[Array]:
    if not sides:
        return (block,)
    total = np.moveaxis(block.astype(np.float64), axis, 0)
    with np.errstate(all="ignore"):
        for side, padding in zip(sides, paddings, strict=True):
            cells = edges.cells_at(window, np.arange(side.start, side.stop))
            inside = (cells >= span.start) & (cells < span.stop)
            np.add.at(total, cells[inside] - span.start, np.moveaxis(padding, axis, 0)[inside])
        return (np.moveaxis(total, 0, axis).astype(block.dtype),)


def real_mask(plan: Plan, mask: Array, dtype: DType) -> Array:
    """From indices in the padded plane."""
    return _each_block("real-mask", partial(_real_indices, plan, dtype), plan, mask, dtype)


def padded_mask(plan: Plan, mask: Array) -> Array:
    return _each_block("padded-mask", partial(_padded_indices, plan), plan, mask, INT64)


def _each_block(label: str, task: Any, plan: Plan, mask: Array, dtype: DType) -> Array:
    graph, own = Graph(label, [mask], plan.axes, plan.windows, dtype), list(map(spans, mask.chunks))
    blocks = graph.gather("mask", mask, own)
    keys = {i: graph.add("block", i, partial(task, place), blocks[i]) for i, place in grid(own)}
    return graph.arrays(keys, own, [dtype])[0]


def _shift(window: Axis) -> int:
    return window.before if window.pad_mode else 0


def _real_indices(plan: Plan, dtype: DType, place: Sequence[range], mask: Array) -> tuple[Array]:
    places = zip(plan.windows, unravel(mask, lengths(padded_plan(plan))), strict=True)
    cells = [edges.cells_at(window, own - _shift(window)) for window, own in places]
    named = (mask >= 0) & (np.min(cells, 0) >= 0)
    return (np.where(named, ravel(cells, lengths(plan)), -1).astype(dtype),)


def _padded_indices(plan: Plan, place: Sequence[range], mask: Array) -> tuple[Array]:
    """An entry that names no cell of its window stays one, for the gradient's task to refuse."""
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
        outputs = np.arange(place[axis].start, place[axis].stop)
        near = (window.start(outputs) < 0) | (window.stop(outputs) > window.length)
        lines = np.moveaxis(own, axis, 0)
        for at in np.flatnonzero(near & bool(window.pad_mode)):
            taps = np.arange(window.start(outputs[at]), window.stop(outputs[at]), window.dilation)
            cells, first = np.unique(edges.cells_at(window, taps), return_index=True)
            found = np.searchsorted(cells, lines[at]).clip(0, cells.size - 1)
            lines[at] = np.where(cells[found] == lines[at], taps[first[found]], lines[at])
        own += _shift(window)
    return (np.where(mask == -1, -1, ravel(places, lengths(padded_plan(plan)))),)
