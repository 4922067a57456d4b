"""Global pooling as a tree over the chunks, so that no task holds a whole plane."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._spec import indices
from ..._spec.dtypes import BOOL, FLOAT64, INT64, UINT8, DType, is_floating
from ..._spec.operations import Missing, Operation, Options
from ..._spec.plan import Axis, Plan, Shape
from ..base import Array, Result
from ..cpu import CPU
from .graph import Graph, grid
from .tasks import Call, on_chunk
from .tiling import spans

_FAN_IN = 8
_SHRINK = 2.0**-64  # no sum of finite cells overflows once they are multiplied by this
_ADDING = (Operation.SUM, Operation.COUNT)


class _Partial(NamedTuple):
    values: Array  # extrema or sums
    counts: Array  # of the cells that are present
    winners: Array = None  # indices in the plane


def applies(call: Call, source: Array) -> bool:
    plan, options = call.plan, call.options
    plain = not (options.fill_lowest or options.divisor)
    selects_or_averages = options.operation in (Operation.EXTREMUM, Operation.AVERAGE)
    return (
        (options.operation in _ADDING or (selects_or_averages and plain))
        and source.dtype.kind != "c"
        and all(map(_core.is_whole_axis, plan.windows))
        and not plan.has_edges
        and any(source.numblocks[axis] > 1 for axis in plan.axes)
    )


def reduce(graph: Graph, call: Call, *operands: Array) -> list[Array | None]:
    """The operands are the source, and perhaps `where`."""
    axes = call.plan.axes
    chunks = list(map(spans, operands[0].chunks))
    named = zip(call.operands, operands, strict=True)
    blocks = [graph.gather(name, array, chunks) for name, array in named]
    planes: dict[Shape, list[Any]] = defaultdict(list)
    for index, place in grid(chunks):
        task = partial(_of_chunk, call, place)
        key = graph.add("chunk", index, task, *(each[index] for each in blocks))
        planes[tuple(0 if axis in axes else n for axis, n in enumerate(index))].append(key)
    kept = [[range(1)] if axis in axes else along for axis, along in enumerate(chunks)]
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
        roots[index] = graph.add("finish", index, partial(_finished, call, places[index]), keys[-1])
    return graph.arrays(roots, kept, call.dtypes)


def _pooled(
    array: Array,
    where: Array | None,
    axes: Shape,
    options: Options,
    dtype: DType,
    place: Sequence[range] = (),
    gives_gaps: bool = False,
) -> list[Array]:
    """The values, the winners or None, and any gaps, of windows that span all of `axes`."""
    windows = tuple(Axis(array.shape[axis], 1, array.shape[axis]) for axis in axes)
    mask = Result(INT64) if options.operation == Operation.EXTREMUM else None
    options = options._replace(compact_mask=False)
    with on_chunk(place or [range(length) for length in array.shape]):
        plan, inputs = Plan(array.shape, axes, windows), (array, None, None, None, where)
        results = [Result(dtype), mask, *([Result(BOOL)] if gives_gaps else [])]
        return CPU.compute(plan, options, inputs, results)


def _of_chunk(call: Call, place: Sequence[range], chunk: Array, where: Array = None) -> _Partial:
    plan, operation, axes = call.plan, call.options.operation, call.plan.axes
    missing = call.options.missing._replace(min_count=1, fill=0, avoided=None)
    options = call.options._replace(missing=missing)
    counting = options._replace(operation=Operation.COUNT)
    lengths = [chunk.shape[axis] for axis in axes]
    excludes = where is not None or options.omit_nan or missing.nodata is not None
    counts = np.full([1 if a in axes else n for a, n in enumerate(chunk.shape)], math.prod(lengths))
    if excludes:
        counts = _pooled(chunk, where, axes, counting, INT64)[0]
    if operation == Operation.EXTREMUM:
        values, mask = _pooled(chunk, where, axes, options, call.dtype)
        cells = zip(indices.unravel(mask, lengths), axes, strict=True)
        winners = indices.ravel([c + place[axis].start for c, axis in cells], indices.lengths(plan))
        return _Partial(values, counts, np.where(mask < 0, -1, winners))
    if operation == Operation.COUNT:
        return _Partial(counts.astype(object), counts)
    rounds_wide = chunk.itemsize >= 4 and not is_floating(call.dtype)
    exact = not is_floating(chunk.dtype) and (rounds_wide or operation == Operation.SUM)
    summing = options._replace(operation=Operation.SUM, divisor=1.0)
    sums = None if exact else _pooled(chunk, where, axes, summing, FLOAT64)[0]
    if sums is not None and np.isfinite(sums).all():
        return _Partial(np.stack([sums, sums * _SHRINK]), counts)
    if excludes:
        chunk = np.where(_present(chunk, where, counting), chunk, np.zeros((), chunk.dtype))
    if sums is None:
        return _Partial(_exact_sums(chunk, axes), counts)
    # Shrunken sums stand in if a total overflows. Means would not overflow either, but weighting
    # them would round a mean that is exact.
    with np.errstate(all="ignore"):
        shrunken = np.multiply(chunk, _SHRINK, dtype=FLOAT64)
    plain = Options(Operation.SUM, divisor=1.0)
    return _Partial(np.stack([sums, _pooled(shrunken, None, axes, plain, FLOAT64)[0]]), counts)


def _present(chunk: Array, where: Array | None, counting: Options) -> Array:
    plan = Plan(chunk.shape, (0,), (Axis(len(chunk), len(chunk)),))
    with on_chunk([range(length) for length in chunk.shape]):
        return CPU.compute(plan, counting, (chunk, None, None, None, where), (Result(UINT8), None))[
            0
        ]


def _exact_sums(chunk: Array, axes: Shape) -> Array:
    """Python integers, since float64 would round the sums of wide ones."""
    halves = (chunk,) if chunk.itemsize <= 4 else (chunk & 0xFFFFFFFF, chunk >> 32)
    sums = [half.sum(axes, np.int64, keepdims=True).astype(object) for half in halves]
    return sum(total << (32 * place) for place, total in enumerate(sums))


def _merged(options: Options, *partials: _Partial) -> _Partial:
    values, counts, winners = map(np.stack, zip(*partials, strict=True))
    if options.operation != Operation.EXTREMUM:
        with np.errstate(all="ignore"):
            return _Partial(values.sum(0), counts.sum(0))
    # In the order of their indices, the kernel's own rules settle ties and NaN.
    order = np.argsort(winners, 0)
    values, winners = (np.take_along_axis(array, order, 0) for array in (values, winners))
    options = options._replace(missing=Missing(fill=0, has_nat=options.missing.has_nat))
    best, winner = _pooled(values, winners >= 0, (0,), options, values.dtype)
    return _Partial(best[0], counts.sum(0), np.take_along_axis(winners, winner, 0)[0])


def _finished(call: Call, place: Sequence[range], total: _Partial) -> tuple[Array | None, ...]:
    """Pooling one cell converts it, refuses it or fills its place, by the kernel's rules."""
    options, missing = call.options, call.options.missing
    enough = total.counts >= (0 if options.operation == Operation.COUNT else missing.min_count)
    values, mask = total.values, None
    if options.operation == Operation.AVERAGE:
        values = _means(values, np.maximum(total.counts, 1), call.dtype)
    elif options.operation in _ADDING:
        values = _sums(np.where(enough, values, 0), call.dtype)
        options = options._replace(operation=Operation.SUM, divisor=1.0)
    elif call.mask_dtype is not None:
        # In a window that is the whole plane, a tap's number is its index.
        mask = np.where(enough, total.winners, -1).astype(call.mask_dtype)
    has_nat = missing.has_nat and options.operation == Operation.EXTREMUM
    missing = Missing(fill=missing.fill, avoided=missing.avoided, has_nat=has_nat)
    options = options._replace(omit_nan=False, missing=missing)
    values, _, gaps = _pooled(values, enough, call.plan.axes, options, call.dtype, place, True)
    return values, mask, gaps


def _means(sums: Array, counts: Array, dtype: DType) -> Array:
    if sums.dtype == object:
        limits, counts = np.iinfo(dtype), counts.astype(object)
        return ((2 * sums + counts) // (2 * counts)).clip(limits.min, limits.max).astype(dtype)
    with np.errstate(all="ignore"):
        means, shrunken = sums / counts
        largest = np.finfo(FLOAT64).max  # which rounding may have carried a mean past
        restored = np.where(
            np.isinf(shrunken), shrunken, (shrunken / _SHRINK).clip(-largest, largest)
        )
    return np.where(np.isfinite(means), means, restored)


def _sums(sums: Array, dtype: DType) -> Array:
    if sums.dtype != object:
        with np.errstate(over="ignore"):
            return np.where(np.isfinite(sums[0]), sums[0], sums[1] / _SHRINK)
    if is_floating(dtype):
        return sums.astype(FLOAT64)
    limits = np.iinfo(dtype)
    fits = (limits.min <= sums) & (sums <= limits.max)
    return sums.astype(dtype) if fits.all() else np.where(fits, 0, np.inf)
