"""The usual call, worked out once: dense inputs, fresh results, and nothing to check.

Most kernels take only microseconds, so Python's share of a call matters.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from ..._dtypes import DType
from ..._plan import Plan, Shape
from ..._rule import FORWARD_KERNELS, Rule
from ..base import Result
from ..layout import dense_strides, is_dense, memory_order
from .array import DeviceArray
from .context import Context
from .program import Program
from .recipes import program_for
from .source import ALIGNMENT


class _Fresh(NamedTuple):
    size: int
    shape: Shape
    strides: Shape
    dtype: DType

    def allocate(self, context: Context) -> DeviceArray:
        size, shape, strides, dtype = self
        block = context.memory.allocate(size)
        return DeviceArray(context, block.address, shape, strides, dtype, block)


class Shortcut(NamedTuple):
    program: Program
    target: _Fresh
    new_mask: _Fresh | None

    def run(
        self,
        context: Context,
        streams: Collection[int],
        source: DeviceArray,
        mask: DeviceArray | None,
    ) -> tuple[DeviceArray, DeviceArray | None]:
        target = self.target.allocate(context)
        new_mask = None
        if self.new_mask is not None:
            mask = new_mask = self.new_mask.allocate(context)
        addresses = [source.address, target.address, 0 if mask is None else mask.address, 0, 0]
        with context.active(streams):
            self.program.run(context, addresses, 0)
        return target, new_mask


def shortcut_for(
    plan: Plan,
    rule: Rule,
    source: DeviceArray,
    target: Result,
    new_mask: Result | None,
    mask: DeviceArray | None,
) -> Shortcut | None:
    """None if the call must take the general way."""
    if source.address % ALIGNMENT or (mask is not None and mask.address % ALIGNMENT):
        return None
    read = (source.strides, source.dtype), mask and (mask.strides, mask.dtype)
    return _shortcut(plan, rule, *read, target.dtype, new_mask and new_mask.dtype)


@lru_cache(maxsize=1024)
def _shortcut(
    plan: Plan,
    rule: Rule,
    source: tuple[Shape, DType],
    mask: tuple[Shape, DType] | None,
    target_dtype: DType,
    new_mask_dtype: DType | None,
) -> Shortcut | None:
    shapes = (plan.input_shape, plan.output_shape)
    source_shape, shape = shapes if rule.kernel in FORWARD_KERNELS else shapes[::-1]
    order = memory_order(source_shape, source[0], plan.axes)
    if 0 in shape or not is_dense(source_shape, source[0], source[1].itemsize, order):
        return None
    if mask is not None and not is_dense(plan.output_shape, mask[0], mask[1].itemsize, order):
        return None
    dtypes = (source[1], target_dtype, new_mask_dtype if mask is None else mask[1], None, None)
    program = program_for(plan.geometry(order), rule, True, *dtypes)
    if any(step.fault_slot is not None for step in program.steps):
        return None

    def fresh(dtype: DType) -> _Fresh:
        strides = dense_strides(shape, dtype.itemsize, order)
        return _Fresh(math.prod(shape) * dtype.itemsize, shape, strides, dtype)

    new_mask = None if new_mask_dtype is None else fresh(new_mask_dtype)
    return Shortcut(program, fresh(target_dtype), new_mask)
