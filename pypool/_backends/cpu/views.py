"""Describe strided arrays to the CPU kernels, which read and write them where they lie."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._core import ByRole
from ..._spec.dtypes import DType, HostArray, is_floating
from ..._spec.operations import Operation, Options
from ..._spec.plan import Plan, Shape
from ..base import present
from ..layout import Order, carries_in_order, dense_strides, is_dense, stride_order

_SHORTEST_LINE = 256  # cells that repay the start of a tile of ranges


class Layout(NamedTuple):
    """How an array lies in memory."""

    shape: Shape
    strides: Shape
    dtype: DType
    aligned: bool = True

    @classmethod
    def of(cls, array: HostArray) -> Layout:
        aligned = array.flags.aligned and array.dtype.alignment == array.dtype.itemsize
        return cls(array.shape, array.strides, array.dtype, aligned)

    @classmethod
    def dense(cls, shape: Shape, dtype: DType, order: Order) -> Layout:
        return cls(shape, dense_strides(shape, dtype.itemsize, order), dtype)

    def is_dense(self, order: Order) -> bool:
        return is_dense(self.shape, self.strides, self.dtype.itemsize, order)

    def is_plain(self, order: Order) -> bool:
        """Whether it is dense in this order, aligned, and in native byte order."""
        return self.aligned and self.dtype.isnative and self.is_dense(order)


class Step(NamedTuple):
    length: int
    stride: int


class View(NamedTuple):
    """The struct of that name in ``pyx/core/job.pxd``."""

    dims: list[list[Step]]  # for each of the five dimensions, its axes from the fastest
    swapped: bool
    unaligned: bool


def kernel_order(plan: Plan, options: Options, layouts: ByRole[Layout], results: Order) -> Order:
    """The order in which a kernel sees the axes: that of its largest array, if it may.

    Otherwise it is the order of the `results`.
    """
    operation = options.operation
    largest = present(layouts.source if operation.to_outputs else layouts.target)
    if plan.has_ranges and _has_many_short_lines(plan, results):
        return (*plan.axes, *(axis for axis in results if axis not in plan.axes))
    if largest.is_dense(results):
        return results
    # The first cell in C order takes a tie, and tied floats can differ: in sign, or as NaNs.
    ties = (
        layouts.mask is not None
        or options.mode.first_tie
        or (operation is Operation.EXTREMUM and is_floating(largest.dtype))
    )
    draws = operation is Operation.STOCHASTIC
    order = stride_order(largest.shape, largest.strides, plan.axes, not (ties or draws))
    return results if draws and not carries_in_order(order, largest.shape, plan.axes) else order


def _has_many_short_lines(plan: Plan, order: Order) -> bool:
    """Whether ranges are quicker with all planes as channels, although that transposes them."""
    geometry = plan.geometry(order)
    return plan.cells * geometry.inner < _SHORTEST_LINE and geometry.outer >= 8


def view_of(layout: Layout, order: Order, axes: Shape) -> View | None:
    """The view of an array whose `axes` are pooled, or None if it needs none."""
    if layout.is_plain(order) or 0 in layout.shape:
        return None
    first = min(map(order.index, axes))
    last = first + len(axes)
    pooled = [(), (), *((axis,) for axis in order[first:last])][-3:]
    dims = [_steps(layout, dim) for dim in (order[:first], *pooled, order[last:])]
    return View(dims, not layout.dtype.isnative, not layout.aligned)


def _steps(layout: Layout, axes: Sequence[int]) -> list[Step]:
    """The steps of some axes, from the fastest. Axes that go on evenly become one."""
    steps: list[Step] = []
    for axis in reversed(axes):
        length, stride = layout.shape[axis], layout.strides[axis]
        if steps and stride == steps[-1].length * steps[-1].stride:
            steps[-1] = Step(steps[-1].length * length, steps[-1].stride)
        elif length > 1:
            steps.append(Step(length, stride))
    return steps or [Step(1, 0)]
