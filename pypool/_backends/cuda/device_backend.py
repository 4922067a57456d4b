"""The back end for arrays that are on a device already."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._spec.dtypes import DType
from ..._spec.operations import EltwiseRule, Rule
from ..._spec.plan import Geometry, Plan, Shape
from ..base import Array, Result
from ..dense import DenseBackend
from ..layout import Order
from .array import DeviceArray
from .context import Context
from .exchange import imported, like
from .launches import launch_eltwise, launch_eltwise_backward, launch_windows
from .shortcut import shortcut_for
from .source import ALIGNMENT
from .strided import copy_strided, may_overlap


class DeviceBackend(DenseBackend):
    """Serves one call. The first array that it views decides the context and the result's type."""

    _context: Context

    def __init__(self, ordinal: int | None) -> None:
        self._ordinal = ordinal
        self._first_name = ""
        self._first: Any = None
        self._streams: set[int] = set()

    def view(self, name: str, array: Any) -> DeviceArray:
        view = imported(name, array)
        if not self._first_name:
            self._first_name, self._first, self._context = name, array, view.context
        if 0 not in view.shape:  # an empty array has no memory, and so no device
            self._require_same_context(name, view.context)
            self._streams.update(view.streams)
        return view

    def view_out(self, name: str, array: Any) -> DeviceArray:
        view = self.view(name, array)
        if not view.writable:
            raise ValueError(f"{name} is read-only")
        if 0 in view.strides and 0 not in view.shape and _repeats_cells(view):
            raise ValueError(f"{name} has strides {view.strides}, so its elements share memory")
        return view

    def export(self, array: DeviceArray) -> Any:
        return like(self._first, array)

    def reshape(self, array: DeviceArray, shape: Shape) -> DeviceArray:
        return array.reshape(shape)

    def empty(self, shape: Shape, dtype: DType, order: Order) -> DeviceArray:
        return DeviceArray.empty(self._context, shape, dtype, order)

    def copy(self, target: DeviceArray, source: DeviceArray) -> None:
        if 0 not in target.shape:
            with self._context.active(self._streams):
                copy_strided(self._context, target, source)

    def is_native(self, array: DeviceArray) -> bool:
        return True  # `imported` refuses the others

    def overlaps(self, first: DeviceArray, second: DeviceArray) -> bool:
        return may_overlap(first, second)

    def address(self, array: DeviceArray) -> int:
        return array.address

    def item(self, array: DeviceArray, index: Shape) -> Any:
        offset = sum(position * step for position, step in zip(index, array.strides, strict=True))
        cell = DeviceArray(array.context, array.address + offset, (), (), array.dtype, array)
        return cell.get()[()]

    def pool(
        self,
        plan: Plan,
        rule: Rule,
        source: Array,
        target: Result,
        new_mask: Result | None = None,
        mask: Array | None = None,
        x: Array | None = None,
        y: Array | None = None,
    ) -> tuple[Array, Array | None]:
        fresh = target.out is None and (new_mask is None or new_mask.out is None)
        if fresh and x is None and not rule.key:
            order = self._working_order(plan, rule, source, None)
            if self._allows_shortcut(source, order) and self._allows_shortcut(mask, order):
                masks = (new_mask and new_mask.dtype, mask and mask.dtype)
                if shortcut := shortcut_for(plan, rule, order, source.dtype, target.dtype, *masks):
                    self._require_planned(plan, rule, source, target, new_mask, mask, x, y)
                    return shortcut.run(self._context, self._streams, source, mask)
        return super().pool(plan, rule, source, target, new_mask, mask, x, y)

    def launch(
        self,
        geometry: Geometry,
        rule: Rule,
        source: Array,
        target: Array,
        mask: Array | None,
        x: Array | None,
        y: Array | None,
    ) -> int:
        with self._context.active(self._streams):
            return launch_windows(self._context, geometry, rule, (source, target, mask, x, y))

    def launch_eltwise(
        self, rule: EltwiseRule, inputs: Sequence[Array], target: Array, mask: Array | None
    ) -> None:
        with self._context.active(self._streams):
            launch_eltwise(self._context, rule, inputs, target, mask)

    def launch_eltwise_backward(
        self,
        rule: EltwiseRule,
        dy: Array,
        inputs: Sequence[Array],
        mask: Array | None,
        targets: Sequence[Array | None],
    ) -> int:
        with self._context.active(self._streams):
            return launch_eltwise_backward(self._context, rule, dy, inputs, mask, targets)

    def _allows_shortcut(self, array: DeviceArray | None, order: Order) -> bool:
        return array is None or (array.address % ALIGNMENT == 0 and self._is_ready(array, order))

    def _require_same_context(self, name: str, context: Context) -> None:
        place = f"{name} is on cuda:{context.ordinal}"
        if self._ordinal not in (None, context.ordinal):
            raise ValueError(f"{place}, but device is 'cuda:{self._ordinal}'")
        if context.handle != self._context.handle:
            same_card = context.ordinal == self._context.ordinal
            other = "in another context there" if same_card else f"on cuda:{self._context.ordinal}"
            raise ValueError(f"{place}, but {self._first_name} is {other}")


def _repeats_cells(array: DeviceArray) -> bool:
    return any(n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True))
