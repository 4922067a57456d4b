"""Make a pyramid's averages, sums or extrema from NumPy arrays, by ``pyx/stages/pyramid/``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._core import ByRole
from ..._spec.dtypes import BOOL, HostArray, native, type_number
from ..._spec.levels import Levels, plans_from_x
from ..._spec.operations import Operation
from ..._spec.plan import Geometry, Plan, Shape
from ..base import Work, present
from ..faults import NO_FAULT, bad_weight, cause_of, index_of, position_of, reason_for
from ..layout import Order, stride_order
from .kernels import HostArrays
from .views import Layout, View, view_of

# The exact total and the count under one output, which pass between jobs and between Dask tasks.
STATE = np.dtype((np.void, _core.STATE_BYTES))

# A job's blocks must hold whole windows of its last level, fit the cache, and still have long rows.
_LARGEST_WINDOW = 2**12  # in cells of its source
_MOST_ROWS = 32  # of a window, in each plane
_SMALLEST_WINDOW = 2**8  # that a job stops at, so that its states take little memory
_SMALL_SOURCE = 2**18  # cells, of which one job takes all levels


class LevelLayout(NamedTuple):
    """One level, as the binding takes it."""

    kernel: Shape  # over the level before, along the kernel's three axes
    weight: int  # the most cells of x under one output
    views: ByRole[View]  # of its target and its gaps


class _Prepared(NamedTuple):
    kernel: _core.PreparedPyramid
    order: Order  # in which it sees the axes, and in which states are dense


def write_levels(
    levels: Levels, inputs: HostArrays, outputs: Sequence[HostArrays], saves: bool = False
) -> HostArray | None:
    """Write each level's target and gaps, from x and `where`, or from a source of STATEs.

    If it `saves`, it gives the states of the last level.
    """
    jobs = _core.prepared(_split_into_jobs, levels)
    for own in jobs:
        count = len(own.plans)
        inputs = ByRole(_run(own, inputs, list(outputs[:count]), saves or own is not jobs[-1]))
        outputs = outputs[count:]
    return inputs.source


def explain_levels(levels: Levels, inputs: HostArrays) -> Work:
    """Describe the first job, which does nearly all the work, for new results."""
    own = _split_into_jobs(levels)[0]
    kernel = _prepare(own, inputs, [ByRole()] * len(own.plans), False).kernel
    return {"backend": "cpu", **kernel.describe(), "copied_bytes": 0}


def _split_into_jobs(levels: Levels) -> list[Levels]:
    jobs = []
    while levels.plans:
        own, levels = levels.split(_levels_in_one_job(levels))
        jobs.append(own)
    return jobs


def _levels_in_one_job(levels: Levels) -> int:
    most = min(len(levels.plans), _core.LEVELS_PER_JOB)
    if math.prod(levels.plans[0].input_shape) <= _SMALL_SOURCE:
        return most
    for count in range(1, most):
        window, larger = (math.prod(levels.split(n)[0].steps()) for n in (count, count + 1))
        *_, rows, _ = 1, *sorted(levels.split(count + 1)[0].steps())
        if larger > _LARGEST_WINDOW or (rows > _MOST_ROWS and window >= _SMALLEST_WINDOW):
            return count
    return most


def _prepare(
    levels: Levels, inputs: HostArrays, outputs: list[HostArrays], saves: bool
) -> _Prepared:
    source, axes = present(inputs.source), plans_from_x(levels.plans)[-1].squeezed().axes
    order = stride_order(source.shape, source.strides, axes, True)
    resumes = source.dtype == STATE

    def geometry(plan: Plan) -> Geometry:
        windows = tuple(plan.windows[plan.axes.index(axis)] for axis in axes)
        return Plan(plan.input_shape, axes, windows).geometry(order)

    def views(arrays: HostArrays) -> ByRole[View]:
        return arrays.map(lambda array: view_of(Layout.of(array), order, axes))

    types = ByRole(
        source=levels.cell_dtype,
        target=native(levels.dtype),
        where=None if inputs.where is None else BOOL,
        gaps=BOOL if levels.gives_gaps else None,
        weights=None if inputs.weights is None else native(inputs.weights.dtype),
    )
    layouts = [
        LevelLayout(tuple(window.kernel for window in geometry(plan).windows), weight, views(own))
        for plan, weight, own in zip(levels.plans, levels.weights[1:], outputs, strict=True)
    ]
    kernel = _core.PreparedPyramid(
        levels.options,
        geometry(levels.plans[0]),
        types.map(type_number),
        ByRole() if resumes else views(inputs),
        layouts,
        levels.weights[0] if resumes else None,
        saves,
    )
    return _Prepared(kernel, order)


def _run(
    levels: Levels, inputs: HostArrays, outputs: list[HostArrays], saves: bool
) -> HostArray | None:
    kernel, order = _core.prepared(_prepare, levels, inputs, outputs, saves)
    source, shape = present(inputs.source), levels.plans[-1].output_shape
    if source.dtype == STATE:
        inputs = ByRole(np.require(source.transpose(order), requirements=("C", "A")))
    states = np.empty([shape[axis] for axis in order], STATE) if saves else None
    fault = kernel.run_levels(inputs, outputs, states)
    if cause_of(fault) == _core.BAD_WEIGHT:
        index = index_of(fault, source.shape, order)
        raise ValueError(bad_weight(index, present(inputs.weights)[index]))
    if fault != NO_FAULT:
        number, options = levels.first + position_of(fault), levels.options
        subject = "a sum" if options.operation is Operation.SUM else "an average"
        raise ValueError(f"{subject} in level {number} {reason_for(fault, options, levels.dtype)}")
    return None if states is None else states.transpose(np.argsort(order))
