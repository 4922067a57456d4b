"""Global pooling as a tree over the chunks, so that no task holds a whole plane."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ... import _core
from ..._spec.dtypes import FLOAT64, INT64, DType, is_floating
from ..._spec.operations import Operation, Options
from ..._spec.plan import Axis, Plan, Shape
from ..base import Array, Result
from ..cpu import CPU
from . import masks
from .graph import Graph, grid
from .tasks import Call, on_chunk
from .tiling import spans

_FAN_IN = 8
_SHRINK = 2.0**-64  # no sum of finite cells overflows once they are multiplied by this

# An extremum with its index in the plane, or sums with their number of terms.
_Partial = tuple[Array, Array]


def applies(call: Call, source: Array) -> bool:
    plan, options = call.plan, call.options
    plain = not (options.fill_lowest or options.divisor)
    selects_or_averages = options.operation in (Operation.EXTREMUM, Operation.AVERAGE)
    return (
        (options.operation == Operation.SUM or (selects_or_averages and plain))
        and all(map(_core.is_whole_axis, plan.windows))
        and any(source.numblocks[axis] > 1 for axis in plan.axes)
    )


def reduce(graph: Graph, call: Call, source: Array) -> list[Array | None]:
    axes = call.plan.axes
    chunks = list(map(spans, source.chunks))
    blocks = graph.gather("source", source, chunks)
    planes: dict[Shape, list[Any]] = defaultdict(list)
    for index, place in grid(chunks):
        key = graph.add("chunk", index, partial(_of_chunk, call, place), blocks[index])
        planes[tuple(0 if axis in axes else n for axis, n in enumerate(index))].append(key)
    kept = [[range(1)] if axis in axes else along for axis, along in enumerate(chunks)]
    finish = _finished_sum if call.options.operation == Operation.SUM else _finished
    roots, places = {}, dict(grid(kept))
    for index, keys in planes.items():
        # The list is a queue: each merge takes from the front, and joins the back.
        merged = 0
        while len(keys) - merged > 1:
            group = keys[merged : merged + _FAN_IN]
            keys.append(
                graph.add("merge", (*index, merged), partial(_merged, call.options), *group)
            )
            merged += len(group)
        roots[index] = graph.add("finish", index, partial(finish, call, places[index]), keys[-1])
    return graph.arrays(roots, kept, [call.dtype, call.mask_dtype])


def _pooled(
    array: Array, axes: Shape, options: Options, dtype: DType, place: Sequence[range] = ()
) -> tuple[Array, Any]:
    windows = tuple(Axis(array.shape[axis], 1, array.shape[axis]) for axis in axes)
    mask = Result(INT64) if options.operation == Operation.EXTREMUM else None
    options = options._replace(compact_mask=False)
    with on_chunk(place or [range(length) for length in array.shape]):
        plan, inputs = Plan(array.shape, axes, windows), (array, None, None, None)
        values, winners = CPU.compute(plan, options, inputs, (Result(dtype), mask))
    return values, winners


def _of_chunk(call: Call, place: Sequence[range], chunk: Array) -> _Partial:
    plan, options = call.plan, call.options
    lengths = [chunk.shape[axis] for axis in plan.axes]
    if options.operation == Operation.EXTREMUM:
        values, mask = _pooled(chunk, plan.axes, options, call.dtype)
        cells = zip(masks.unravel(mask, lengths), plan.axes, strict=True)
        indices = masks.ravel([c + place[axis].start for c, axis in cells], masks.lengths(plan))
        return values, np.where(mask < 0, -1, indices)
    rounds_wide = chunk.itemsize >= 4 and not is_floating(call.dtype)
    if not is_floating(chunk.dtype) and (rounds_wide or options.operation == Operation.SUM):
        return _exact_sums(chunk, plan.axes), math.prod(lengths)
    sums = _float_sums(chunk, plan.axes, options._replace(divisor=1.0))
    if not options.omit_nan:
        return sums, math.prod(lengths)
    with np.errstate(invalid="ignore"):
        counts = np.sum(~np.isnan(chunk), plan.axes, keepdims=True)
    return np.where(counts, sums, 0), counts


def _float_sums(chunk: Array, axes: Shape, options: Options) -> Array:
    """The sums, stacked on shrunken ones that stand in if a total overflows.

    Means would not overflow either, but weighting them would round a mean that is exact.
    """
    sums, _ = _pooled(chunk, axes, options, FLOAT64)
    with np.errstate(all="ignore"):
        if np.isfinite(sums).all():
            return np.stack([sums, sums * _SHRINK])
        shrunken = np.multiply(chunk, _SHRINK, dtype=FLOAT64)
    return np.stack([sums, _pooled(shrunken, axes, options, FLOAT64)[0]])


def _exact_sums(chunk: Array, axes: Shape) -> Array:
    """Python integers, since float64 would round the sums of wide ones."""
    halves = (chunk,) if chunk.itemsize <= 4 else (chunk & 0xFFFFFFFF, chunk >> 32)
    sums = [half.sum(axes, np.int64, keepdims=True).astype(object) for half in halves]
    return sum(total << (32 * place) for place, total in enumerate(sums))


def _merged(options: Options, *partials: _Partial) -> _Partial:
    values, extras = map(np.stack, zip(*partials, strict=True))
    if options.operation != Operation.EXTREMUM:
        with np.errstate(all="ignore"):
            return values.sum(0), extras.sum(0)
    # In the order of their indices, the kernel's own rules settle ties and NaN.
    order = np.argsort(extras, 0)
    values, indices = (np.take_along_axis(array, order, 0) for array in (values, extras))
    best, winner = _pooled(values, (0,), options, values.dtype)
    return best[0], np.take_along_axis(indices, winner, 0)[0]


def _finished(call: Call, place: Sequence[range], total: _Partial) -> tuple[Array, Array | None]:
    values, extras = total
    if call.options.operation == Operation.EXTREMUM:
        # In a window that is the whole plane, a tap's number is its index.
        return values, None if call.mask_dtype is None else extras.astype(call.mask_dtype)
    if values.dtype == object:
        limits, count = np.iinfo(call.dtype), int(extras)
        rounded = (2 * values + count) // (2 * count)
        return rounded.clip(limits.min, limits.max).astype(call.dtype), None
    with np.errstate(all="ignore"):
        means, shrunken = values / extras
        largest = np.finfo(FLOAT64).max  # which rounding may have carried a mean past
        restored = np.where(
            np.isinf(shrunken), shrunken, (shrunken / _SHRINK).clip(-largest, largest)
        )
    means = np.where(np.isfinite(means), means, restored)
    # Averaging one cell converts it by the kernel's rules for rounding and saturation.
    return _pooled(means, call.plan.axes, Options(Operation.AVERAGE), call.dtype)


def _finished_sum(call: Call, place: Sequence[range], total: _Partial) -> tuple[Array, None]:
    sums, counts = total
    if sums.dtype != object:
        with np.errstate(over="ignore"):
            sums = np.where(np.isfinite(sums[0]), sums[0], sums[1] / _SHRINK)
        sums = np.where(counts, sums, np.nan)
    elif not is_floating(call.dtype):
        limits = np.iinfo(call.dtype)
        fits = (limits.min <= sums) & (sums <= limits.max)
        if fits.all():
            return sums.astype(call.dtype), None
        sums = np.where(fits, 0, np.inf)
    # Summing one cell converts it, or refuses it, by the kernel's rules.
    return _pooled(sums.astype(FLOAT64), call.plan.axes, call.options, call.dtype, place)
