"""The partial results of global pooling: how a chunk gives them, and how they merge and end.

The CPU back end decides which cells of a chunk are missing. It also takes the last step, by pooling
each merged value as a window of one cell: that rounds or refuses the value, keeps it from reading
as a gap, and fills the gaps. Only the addition of totals and their division happen here.

A pyramid's saved states could hold the totals. But the job that saves them reads its cells twice,
and a refused result does not say where it lies.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core import ByRole
from ..._spec import indices
from ..._spec.dtypes import FLOAT64, INT64, UINT8, DType, HostArray, is_floating, native
from ..._spec.levels import binning
from ..._spec.operations import Average, Missing, Operation, Options
from ..._spec.plan import Plan, Shape
from ..._spec.planning import Job
from ..base import present
from ..cpu.kernels import HostArrays
from .tasks import compute
from .tiling import Region

_SCALE = 2.0**64  # no sum of finite cells overflows once it is divided by this


# Each array in these records has an entry for each plane, and length 1 along the pooled axes.


class Totals(NamedTuple):
    sums: HostArray  # in float64, or as Python integers if they must be exact
    scaled: HostArray | None  # float64 sums divided by _SCALE, which stand in if those overflow
    counts: HostArray  # of the cells that are present
    weights: HostArray | None = None  # their total, for a mean of cells that have weights


class Extrema(NamedTuple):
    values: HostArray
    winners: HostArray  # indices in the whole plane, or -1
    counts: HostArray


def has_totals(job: Job) -> bool:
    """Whether the job is a sum, a count, or a mean that divides by its count."""
    operation = job.options.operation
    if operation.adds:
        return not (_is_mean(job) and job.options.average.divisor)
    return operation is Operation.COUNT


def has_extrema(job: Job) -> bool:
    return job.options.operation is Operation.EXTREMUM and not job.options.extremum.fill_lowest


def totals_of(job: Job, region: Region, blocks: HostArrays) -> Totals:
    counts = _counts(job, region, blocks)
    if not job.options.operation.adds:  # a count is the total of the counts
        return Totals(counts.astype(object), None, counts)
    if _needs_exact_sums(job, present(blocks.source).dtype):
        return Totals(_exact_sums(job, region, blocks), None, counts)
    plan = _whole_planes(region, present(job.plan).axes)
    sums = _sums(job, plan, region, blocks, FLOAT64)
    weights = None
    if blocks.weights is not None and _is_mean(job):
        weights = _weights_of_present(job, plan, region, blocks)
    if np.isfinite(sums).all():
        with np.errstate(under="ignore"):
            return Totals(sums, sums / _SCALE, counts, weights)
    scaling = Options(Operation.AVERAGE, missing=_in_chunk(job), average=Average(divisor=_SCALE))
    scaled = compute(Job(plan, scaling, ByRole(target=FLOAT64)), region, blocks).target
    return Totals(sums, scaled, counts, weights)


def add_totals(job: Job, parts: list[Totals]) -> Totals:
    scaled = [part.scaled for part in parts if part.scaled is not None]
    weights = [part.weights for part in parts if part.weights is not None]
    return Totals(
        _added([part.sums for part in parts]),
        _added(scaled) if scaled else None,
        _added([part.counts for part in parts]),
        _added(weights) if weights else None,
    )


def finish_totals(job: Job, region: Region, parts: list[Totals]) -> HostArrays:
    totals, dtype = add_totals(job, parts), present(job.results.target)
    least = job.options.missing.min_count if job.options.operation.adds else 0
    enough = totals.counts >= least
    if totals.weights is not None:
        enough &= totals.weights > 0
    if _is_mean(job):
        values, options = _means(totals, dtype), job.options
    else:
        values = _whole_sums(totals._replace(sums=np.where(enough, totals.sums, 0)), dtype)
        options = Options(Operation.SUM, average=Average(divisor=1.0))
    return _last_step(job, options, region, values, enough)


def extrema_of(job: Job, region: Region, blocks: HostArrays) -> Extrema:
    plan, options = present(job.plan), job.options._replace(missing=_in_chunk(job))
    found = _with_winners(options, plan.axes, region, blocks)
    mask = present(found.mask)
    in_chunk = indices.unravel(mask, [len(region[axis]) for axis in plan.axes])
    cells = [own + region[axis].start for own, axis in zip(in_chunk, plan.axes, strict=True)]
    winners = np.where(mask < 0, -1, indices.ravel(cells, indices.lengths(plan)))
    return Extrema(present(found.target), winners, _counts(job, region, blocks))


def merge_extrema(job: Job, parts: list[Extrema]) -> Extrema:
    """Pool the parts in the order of their winners, so that the kernel settles ties and NaN."""
    winners = np.stack([part.winners for part in parts])
    order = np.argsort(winners, 0)
    winners = np.take_along_axis(winners, order, 0)
    values = np.take_along_axis(np.stack([part.values for part in parts]), order, 0)
    options = job.options._replace(missing=Missing(fill=0, has_nat=job.options.missing.has_nat))
    region = [range(length) for length in values.shape]
    best = _with_winners(options, (0,), region, ByRole(values, where=winners >= 0))
    return Extrema(
        present(best.target)[0],
        np.take_along_axis(winners, present(best.mask), 0)[0],
        _added([part.counts for part in parts]),
    )


def finish_extrema(job: Job, region: Region, parts: list[Extrema]) -> HostArrays:
    best = merge_extrema(job, parts)
    enough = best.counts >= job.options.missing.min_count
    results = _last_step(job, job.options, region, best.values, enough)
    if job.results.mask is None:
        return results
    # This suits a compact mask too, since in a whole plane a tap's number is its index.
    return results.replace(mask=np.where(enough, best.winners, -1).astype(job.results.mask))


def _is_mean(job: Job) -> bool:
    operation = job.options.operation
    return operation.adds and not operation.takes_no_cells


def _in_chunk(job: Job) -> Missing:
    """The rules for a chunk, which has the job's missing cells but is never refused for a gap."""
    return job.options.missing._replace(min_count=1, fill=0, avoided=None)


def _whole_planes(region: Region, axes: Shape) -> Plan:
    shape = tuple(map(len, region))
    return binning(shape, axes, [shape[axis] for axis in axes])


def _with_winners(options: Options, axes: Shape, region: Region, blocks: HostArrays) -> HostArrays:
    """Give the extremum of each plane of a block, and its index within that plane."""
    types = ByRole(target=native(present(blocks.source).dtype), mask=INT64)
    job = Job(_whole_planes(region, axes), options._replace(compact_mask=False), types)
    return compute(job, region, blocks)


def _counts(job: Job, region: Region, blocks: HostArrays) -> HostArray:
    """Count the cells that are present in each plane of a chunk."""
    axes, missing = present(job.plan).axes, _in_chunk(job)
    if blocks.where is None and not missing.omit_nan and missing.nodata is None:
        shape = [1 if axis in axes else len(span) for axis, span in enumerate(region)]
        return np.full(shape, math.prod(len(region[axis]) for axis in axes), INT64)
    options = Options(Operation.COUNT, missing=missing)
    counting = Job(_whole_planes(region, axes), options, ByRole(target=INT64))
    return present(compute(counting, region, blocks.replace(weights=None)).target)


def _sums(job: Job, plan: Plan, region: Region, blocks: HostArrays, dtype: DType) -> HostArray:
    """Add up the present cells in each window of `plan`. A window without any gives 0."""
    options = Options(Operation.SUM, missing=_in_chunk(job), average=Average(divisor=1.0))
    return present(compute(Job(plan, options, ByRole(target=dtype)), region, blocks).target)


def _weights_of_present(job: Job, plan: Plan, region: Region, blocks: HostArrays) -> HostArray:
    """Add up the weights of the cells that are present in each plane of a chunk."""
    each_cell = binning(plan.input_shape, (0,), [1])
    counting = Job(
        each_cell, Options(Operation.COUNT, missing=_in_chunk(job)), ByRole(target=UINT8)
    )
    flags = compute(counting, region, blocks.replace(weights=None)).target
    adding = Job(plan, Options(Operation.SUM, average=Average(divisor=1.0)), ByRole(target=FLOAT64))
    return present(compute(adding, region, ByRole(flags, weights=blocks.weights)).target)


def _needs_exact_sums(job: Job, cells: DType) -> bool:
    """Whether the cells are integers whose float64 sums would not be good enough."""
    if is_floating(cells) or job.options.average.has_weights:
        return False
    if not _is_mean(job):
        return True
    return cells.itemsize >= 4 and not is_floating(present(job.results.target))


def _exact_sums(job: Job, region: Region, blocks: HostArrays) -> HostArray:
    """Add up each plane of a chunk of integers, into Python integers."""
    chunk, axes = present(blocks.source), present(job.plan).axes
    if chunk.itemsize <= 4:
        return _sums(job, _whole_planes(region, axes), region, blocks, INT64).astype(object)
    # No type holds a sum of 64-bit cells, so their halves are added apart.
    if blocks.where is not None or job.options.missing.nodata is not None:
        single_cells = binning(chunk.shape, (0,), [1])  # whose sums are 0 where they are missing
        chunk = _sums(job, single_cells, region, blocks, native(chunk.dtype))
    low = (chunk & 0xFFFFFFFF).sum(axes, np.int64, keepdims=True).astype(object)
    high = (chunk >> 32).sum(axes, np.int64, keepdims=True).astype(object)
    sums: HostArray = low + (high << 32)
    return sums


def _added(arrays: Sequence[HostArray]) -> HostArray:
    with np.errstate(all="ignore"):
        total: HostArray = np.stack(arrays).sum(0)
    return total


def _means(totals: Totals, dtype: DType) -> HostArray:
    """Divide the sums by the counts. Exact sums are rounded half up, into `dtype`."""
    counts = np.maximum(totals.counts, 1) if totals.weights is None else totals.weights
    if totals.scaled is None:
        limits, counts = np.iinfo(dtype), counts.astype(object)
        rounded: HostArray = (2 * totals.sums + counts) // (2 * counts)
        return rounded.clip(limits.min, limits.max).astype(dtype)
    with np.errstate(all="ignore"):
        means, scaled = totals.sums / counts, totals.scaled / counts
        largest = np.finfo(np.float64).max  # which rounding may have carried a mean past
        restored = np.where(np.isinf(scaled), scaled, (scaled * _SCALE).clip(-largest, largest))
    return np.where(np.isfinite(means), means, restored)


def _whole_sums(totals: Totals, dtype: DType) -> HostArray:
    """Give the sums in a type that the kernels read.

    If an exact sum does not fit `dtype`, it becomes infinite, so that the last step refuses it.
    """
    sums = totals.sums
    if totals.scaled is not None:
        with np.errstate(over="ignore"):
            return np.where(np.isfinite(sums), sums, totals.scaled * _SCALE)
    if is_floating(dtype):
        return sums.astype(FLOAT64)
    limits = np.iinfo(dtype)
    fits = (limits.min <= sums) & (sums <= limits.max)
    return sums.astype(dtype) if fits.all() else np.where(fits, 0, np.inf)


def _last_step(
    job: Job, options: Options, region: Region, values: HostArray, enough: HostArray
) -> HostArrays:
    """Give the job's target and gaps, by pooling each value alone with the given operation.

    An output is a gap where `enough` is false.
    """
    given = job.options.missing
    has_nat = given.has_nat and job.options.operation.like_cells
    missing = Missing(fill=given.fill, avoided=given.avoided, has_nat=has_nat)
    options = options._replace(missing=missing, compact_mask=False)
    last = Job(
        _whole_planes(region, present(job.plan).axes), options, job.results.replace(mask=None)
    )
    return compute(last, region, ByRole(values, where=enough))
