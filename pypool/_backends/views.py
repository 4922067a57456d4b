"""Describe strided operands to the CPU kernels, which read and write them where they lie."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._spec.dtypes import DType, is_floating
from .._spec.operations import Operation, Options
from .._spec.plan import Plan, Shape
from .base import Array
from .layout import Order, carries_in_order, is_dense, stride_order

Steps = list[tuple[int, int]]  # the lengths and strides of some axes, from the fastest


class Layout(NamedTuple):
    shape: Shape
    strides: Shape
    dtype: DType
    aligned: bool = True

    @classmethod
    def of(cls, array: Array) -> Layout:
        aligned = array.flags.aligned and array.dtype.alignment == array.dtype.itemsize
        return cls(array.shape, array.strides, array.dtype, aligned)

    def is_dense(self, order: Order) -> bool:
        return is_dense(self.shape, self.strides, self.dtype.itemsize, order)


def job_order(
    plan: Plan, options: Options, has_mask: bool, largest: Layout, result_order: Order
) -> Order:
    """The order in which a job sees the axes: if it may, that of its `largest` operand."""
    if largest.is_dense(result_order):
        return result_order
    operation = options.operation
    # The first cell in C order takes a tie, and tied floats can differ: in sign, or as NaNs.
    ties = (
        has_mask
        or options.first_tie
        or (operation == Operation.EXTREMUM and is_floating(largest.dtype))
    )
    draws = operation == Operation.STOCHASTIC
    order = stride_order(largest.shape, largest.strides, plan.axes, not (ties or draws))
    return (
        result_order if draws and not carries_in_order(order, largest.shape, plan.axes) else order
    )


def view_of(layout: Layout, order: Order, axes: Shape) -> tuple[list[Steps], bool, bool] | None:
    """A View of ``pyx/core/job.pxd``, or None for an array that needs none."""
    if layout.aligned and layout.dtype.isnative and layout.is_dense(order):
        return None
    first = min(map(order.index, axes))
    last = first + len(axes)
    pooled = [(), (), *((axis,) for axis in order[first:last])][-3:]
    dims = [_steps(layout, dim) for dim in (order[:first], *pooled, order[last:])]
    return dims, not layout.dtype.isnative, not layout.aligned


def _steps(layout: Layout, axes: Sequence[int]) -> Steps:
    """Axes that go on evenly become one."""
    steps: Steps = []
    for axis in reversed(axes):
        length, stride = layout.shape[axis], layout.strides[axis]
        if steps and stride == steps[-1][0] * steps[-1][1]:
            steps[-1] = steps[-1][0] * length, steps[-1][1]
        elif length > 1:
            steps.append((length, stride))
    return steps or [(1, 0)]
