"""Make a pyramid's averages, sums or extrema from NumPy arrays, by ``pyx/stages/pyramid/``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._core import ByRole
from ..._spec.dtypes import BOOL, HostArray, native, type_number
from ..._spec.levels import Levels
from ..._spec.operations import Operation
from ..._spec.plan import Geometry, Plan, Shape
from ..base import Work, present
from ..faults import NO_FAULT, position_of, reason_for
from ..layout import Order, stride_order
from .kernels import HostArrays
from .views import Layout, View, view_of

# The exact total and the count under one output, which pass between jobs and between Dask tasks.
STATE = np.dtype((np.void, _core.STATE_BYTES))

_LARGEST_WINDOW = 2**14  # in cells of a job's source, so that whole windows fit in the cache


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
    while levels.plans:
        count = _levels_in_one_job(levels)
        own, levels = levels.split(count)
        inputs = ByRole(_run(own, inputs, list(outputs[:count]), saves or bool(levels.plans)))
        outputs = outputs[count:]
    return inputs.source


def explain_levels(levels: Levels, inputs: HostArrays) -> Work:
    """Describe the first job, which does nearly all the work, for new results."""
    own = levels.split(_levels_in_one_job(levels))[0]
    kernel = _prepare(own, inputs, [ByRole()] * len(own.plans), False).kernel
    return {"backend": "cpu", **kernel.describe(), "copied_bytes": 0}


def _levels_in_one_job(levels: Levels) -> int:
    fitting = sum(weight <= _LARGEST_WINDOW * levels.weights[0] for weight in levels.weights[1:])
    return min(max(fitting, 1), _core.LEVELS_PER_JOB)


def _prepare(
    levels: Levels, inputs: HostArrays, outputs: list[HostArrays], saves: bool
) -> _Prepared:
    source, axes = present(inputs.source), levels.plans[0].squeezed().axes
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
    kernel, order = _prepare(levels, inputs, outputs, saves)
    source, shape = present(inputs.source), levels.plans[-1].output_shape
    if source.dtype == STATE:
        inputs = ByRole(np.require(source.transpose(order), requirements=("C", "A")))
    states = np.empty([shape[axis] for axis in order], STATE) if saves else None
    fault = kernel.run_levels(inputs, outputs, states)
    if fault != NO_FAULT:
        number, options = levels.first + position_of(fault), levels.options
        subject = "a sum" if options.operation is Operation.SUM else "an average"
        raise ValueError(f"{subject} in level {number} {reason_for(fault, options, levels.dtype)}")
    return None if states is None else states.transpose(np.argsort(order))
