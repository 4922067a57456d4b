"""Run pyramids and area pooling on NumPy arrays, with the kernel of ``pyx/loops/area``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._spec.dtypes import BOOL, native, type_number
from .._spec.levels import Levels
from .._spec.missing import bits_of
from .._spec.operations import Operation, Options
from .._spec.plan import Geometry, Plan, Shape
from .base import Array, Arrays
from .dense import NO_FAULT
from .layout import Order, stride_order
from .refusals import position_of, reason_for
from .views import Layout, view_of

PARTIAL = np.dtype((np.void, _core.PARTIAL_BYTES))

_SHORTEST_ROW = 32  # cells. Shorter ones cost more than gathering along another axis does
_MOST_PARTIALS = 2**15  # enough for threads to share, and few enough to keep in memory


class _Arrangement(NamedTuple):
    """How a job sees the axes."""

    order: Order
    axes: Shape  # that it pools

    @classmethod
    def of(cls, plan: Plan, layout: Layout) -> _Arrangement:
        pairs = zip(plan.axes, plan.windows, strict=True)
        axes = tuple(axis for axis, window in pairs if not window.passes_through) or plan.axes[-1:]
        shape = plan.input_shape
        order = stride_order(layout.shape, layout.strides, axes, True)
        pooled = sorted(axes, key=order.index)
        if math.prod(shape[axis] for axis in order[order.index(pooled[-1]) :]) < _SHORTEST_ROW:
            pooled.sort(key=shape.__getitem__)
            carried = [axis for axis in order if axis not in axes]
            is_short = shape[pooled[-1]] < _SHORTEST_ROW
            order = (*pooled, *carried) if is_short else (*carried, *pooled)
        return cls(order, axes)

    def geometry(self, plan: Plan) -> Geometry:
        windows = tuple(plan.windows[plan.axes.index(axis)] for axis in self.axes)
        return Plan(plan.input_shape, self.axes, windows).geometry(self.order)


def area_job(
    plan: Plan,
    options: Options,
    source: Layout,
    where: Layout | None,
    target: Layout | None,
    gaps: Layout | None = None,
) -> _core.PreparedPyramid:
    assert target is not None
    weights = [1, math.prod(window.window_units or window.kernel for window in plan.windows)]
    levels = Levels([plan], weights, options, native(source.dtype), target.dtype, gaps is not None)
    return _job(levels, _Arrangement.of(plan, source), source, where, [target], [gaps])


def _job(
    levels: Levels,
    arrangement: _Arrangement,
    source: Layout | None,
    where: Layout | None,
    targets: Sequence[Layout | None],
    gaps: Sequence[Layout | None],
) -> _core.PreparedPyramid:
    """Without a `source`, it resumes from partial totals."""

    def view(layout: Layout | None) -> object:
        return layout and view_of(layout, *arrangement)

    def units(geometry: Geometry) -> list[tuple[int, int, int, int]]:
        return [
            (w.outputs, w.window_units or w.kernel, w.cell_units or 1, w.offset_units)
            for w in geometry.windows
        ]

    missing, dtype = levels.options.missing, native(levels.dtype)
    values = missing.nodata, missing.fill, missing.avoided
    dtypes = levels.cell_dtype, dtype, where and BOOL, BOOL if levels.gives_gaps else None
    geometries = list(map(arrangement.geometry, levels.plans))
    outer, windows, inner = geometries[0]
    columns = map(units, geometries), levels.weights[1:], map(view, targets), map(view, gaps)
    return _core.PreparedPyramid(
        levels.options,
        (outer, [window.length for window in windows], inner),
        list(map(type_number, dtypes)),
        (view(source), view(where)),
        list(zip(*columns, strict=True)),
        levels.weights[0],
        source is None,
        list(map(bits_of, values, (levels.cell_dtype, dtype, dtype))),
    )


def write_levels(
    levels: Levels, source: Array, where: Array, targets: Arrays, gaps: Arrays, saves: bool = False
) -> Array:
    """From x, or from partial totals. If it `saves`, it gives those of the last level.

    Threads share the last level of a job, so a first job stops before that is too small.
    """
    while levels.plans:
        sizes = [math.prod(plan.output_shape) for plan in levels.plans]
        count = sum(size > _MOST_PARTIALS for size in sizes) + 1 if source.size > 2**18 else 64
        count = min(count, len(sizes), _core.LEVELS_PER_JOB)
        own, levels = levels.split(count)
        keeps = saves or bool(levels.plans)
        source, where = _run(own, source, where, targets[:count], gaps[:count], keeps), None
        targets, gaps = targets[count:], gaps[count:]
    return source


def _run(
    levels: Levels, source: Array, where: Array, targets: Arrays, gaps: Arrays, saves: bool
) -> Array:
    def layouts(arrays: Arrays) -> list[Layout | None]:
        return [None if array is None else Layout.of(array) for array in arrays]

    arrangement = _Arrangement.of(levels.plans[0], Layout.of(source))
    order, shape = arrangement.order, levels.plans[-1].output_shape
    cells, present = layouts([None if source.dtype == PARTIAL else source, where])
    job = _job(levels, arrangement, cells, present, layouts(targets), layouts(gaps))
    if cells is None:
        source = np.require(source.transpose(order), requirements=("C", "A"))
    partials = np.empty([shape[axis] for axis in order], PARTIAL) if saves else None
    fault = job.run(source, where, targets, gaps, partials)
    if fault != NO_FAULT:
        number, options = levels.first + position_of(fault) - 1, levels.options
        subject = "a sum" if options.operation == Operation.SUM else "an average"
        raise ValueError(f"{subject} in level {number} {reason_for(fault, options, levels.dtype)}")
    return None if partials is None else partials.transpose(np.argsort(order))
