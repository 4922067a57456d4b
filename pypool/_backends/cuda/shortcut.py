"""The usual call, worked out once: dense inputs, fresh results, and nothing to check.

Most kernels take only microseconds, so Python's share of a call matters.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from ..._spec.dtypes import DType
from ..._spec.operations import FORWARD_KERNELS, Rule
from ..._spec.plan import Plan, Shape
from ..layout import Order, dense_strides
from .array import DeviceArray
from .context import Context
from .program import Program
from .recipes import program_for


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


@lru_cache(maxsize=1024)
def shortcut_for(
    plan: Plan,
    rule: Rule,
    order: Order,
    source_dtype: DType,
    target_dtype: DType,
    new_mask_dtype: DType | None,
    mask_dtype: DType | None,
) -> Shortcut | None:
    """For inputs that are dense in `order` and allow wide accesses."""
    shape = plan.output_shape if rule.kernel in FORWARD_KERNELS else plan.input_shape
    if 0 in shape:
        return None
    dtypes = (source_dtype, target_dtype, new_mask_dtype if mask_dtype is None else mask_dtype)
    program = program_for(plan.geometry(order), rule, True, *dtypes, None, None)
    if any(step.fault_slot is not None for step in program.steps):
        return None

    def fresh(dtype: DType) -> _Fresh:
        strides = dense_strides(shape, dtype.itemsize, order)
        return _Fresh(math.prod(shape) * dtype.itemsize, shape, strides, dtype)

    new_mask = None if new_mask_dtype is None else fresh(new_mask_dtype)
    return Shortcut(program, fresh(target_dtype), new_mask)
