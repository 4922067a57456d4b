"""Bring strided arrays into the dense form that the CPU and CUDA kernels take."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, combinations
from typing import Any

import numpy as np

from .._spec.dtypes import DType
from .._spec.operations import FORWARD_KERNELS, EltwiseOp, EltwiseRule, Kernel, Rule
from .._spec.plan import Geometry, Plan, Shape
from .base import Array, Result
from .layout import Order, c_order, carries_in_order, is_dense, memory_order
from .overlap import overlap_groups

NO_FAULT = -1

_geometry = lru_cache(maxsize=1024)(Plan.geometry)


class DenseBackend(ABC):
    """A back end whose arrays have `shape`, `strides` in bytes, and `dtype`.

    The launch methods get non-empty arrays of the planned shapes, dense in one order, aligned and
    in native byte order. They return NO_FAULT, or the flat position in memory of a bad value: a
    mask entry (checked before anything is written), or a cell that stochastic pooling refuses.
    """

    @abstractmethod
    def view(self, name: str, array: Any) -> Array: ...

    @abstractmethod
    def view_out(self, name: str, array: Any) -> Array: ...

    @abstractmethod
    def export(self, array: Array) -> Any: ...

    @abstractmethod
    def reshape(self, array: Array, shape: Shape) -> Array: ...

    @abstractmethod
    def empty(self, shape: Shape, dtype: DType, order: Order) -> Array: ...

    @abstractmethod
    def copy(self, target: Array, source: Array) -> None:
        """Copy between arrays of one shape and type, with any strides."""

    @abstractmethod
    def is_native(self, array: Array) -> bool:
        """Whether the elements are aligned and in native byte order."""

    @abstractmethod
    def overlaps(self, first: Array, second: Array) -> bool:
        """Whether the two may share memory."""

    @abstractmethod
    def address(self, array: Array) -> int: ...

    @abstractmethod
    def item(self, array: Array, index: Shape) -> Any:
        """One element, for an error message."""

    @abstractmethod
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
        """Run a window kernel. Nothing that it writes overlaps another operand."""

    @abstractmethod
    def launch_eltwise(
        self, rule: EltwiseRule, inputs: Sequence[Array], target: Array, mask: Array | None
    ) -> None:
        """The target may be one of the inputs, cell for cell."""

    @abstractmethod
    def launch_eltwise_backward(
        self,
        rule: EltwiseRule,
        dy: Array,
        inputs: Sequence[Array],
        mask: Array | None,
        targets: Sequence[Array | None],
    ) -> int:
        """A target may be `dy`, cell for cell."""

    def snapshot(self, array: Array) -> Array:
        return self._copied(array, memory_order(array.shape, array.strides, ()))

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
        self._require_planned(plan, rule, source, target, new_mask, mask, x, y)
        order = self._working_order(plan, rule, source, target.out)
        source = self._dense(source, order)
        mask = None if mask is None else self._dense(mask, order)
        x = None if x is None else self._dense(x, order)
        y = None if y is None else self._dense(y, order)
        inputs = (source, mask, x, y)
        shape = plan.output_shape if rule.kernel in FORWARD_KERNELS else plan.input_shape
        written = self._room(target, shape, order, inputs)
        if rule.keep and written is not target.out:
            self.copy(written, target.out)
        if new_mask is not None:
            self._require_apart([target, new_mask])
            mask = self._room(new_mask, shape, order, inputs)
        if 0 not in shape:
            fault = self.launch(_geometry(plan, order), rule, source, written, mask, x, y)
            if fault != NO_FAULT:
                raise ValueError(self._describe_fault(plan, rule, source, mask, order, fault))
        return self._settle(target, written), new_mask and self._settle(new_mask, mask)

    def eltwise(
        self, rule: EltwiseRule, inputs: Sequence[Array], target: Result, new_mask: Result | None
    ) -> tuple[Array, Array | None]:
        shape = inputs[0].shape
        _require_alike(inputs, shape, len(rule.coeffs))
        _require_room("out", target, shape)
        _require_room("out[1]", new_mask, shape)
        order = memory_order(shape, inputs[0].strides, ())
        inputs = [self._dense(array, order) for array in inputs]
        written = self._room(target, shape, order, self._other_than(target.out, inputs))
        mask = None
        if new_mask is not None:
            self._require_apart([target, new_mask])
            mask = self._room(new_mask, shape, order, inputs)
        if 0 not in shape:
            self.launch_eltwise(rule, inputs, written, mask)
        return self._settle(target, written), new_mask and self._settle(new_mask, mask)

    def eltwise_backward(
        self,
        rule: EltwiseRule,
        dy: Array,
        inputs: Sequence[Array],
        mask: Array | None,
        targets: Sequence[Result | None],
    ) -> list[Array | None]:
        _require_alike(inputs, dy.shape, len(rule.coeffs) if rule.op == EltwiseOp.PROD else 0)
        _require_shape("mask", mask, dy.shape)
        for number, target in enumerate(targets):
            _require_room(f"out[{number}]", target, dy.shape)
        self._require_apart(targets)
        order = memory_order(dy.shape, dy.strides, ())
        dy = self._dense(dy, order)
        inputs = [self._dense(array, order) for array in inputs]
        mask = None if mask is None else self._dense(mask, order)
        near = self._near(targets, inputs if mask is None else [*inputs, mask])
        written = [
            target
            and self._room(
                target, dy.shape, order, chain(self._other_than(target.out, [dy]), near.get(n, ()))
            )
            for n, target in enumerate(targets)
        ]
        if 0 not in dy.shape:
            fault = self.launch_eltwise_backward(rule, dy, inputs, mask, written)
            if fault != NO_FAULT:
                entry = self._entry("mask", mask, order, fault)
                raise ValueError(f"{entry}, not -1 or the number of one of {len(targets)} inputs")
        return [
            target and self._settle(target, array)
            for target, array in zip(targets, written, strict=True)
        ]

    def _require_planned(
        self,
        plan: Plan,
        rule: Rule,
        source: Array,
        target: Result,
        new_mask: Result | None,
        mask: Array | None,
        x: Array | None,
        y: Array | None,
    ) -> None:
        cells, outputs = plan.input_shape, plan.output_shape
        forward = rule.kernel in FORWARD_KERNELS
        _require_shape("the source", source, cells if forward else outputs)
        _require_room("out", target, outputs if forward else cells)
        _require_room("out[1]", new_mask, outputs)
        _require_shape("mask", mask, outputs)
        _require_shape("x", x, cells)
        _require_shape("y", y, outputs)

    def _working_order(self, plan: Plan, rule: Rule, source: Array, out: Array | None) -> Order:
        order = memory_order(source.shape, source.strides, plan.axes)
        if out is not None:
            # Axes of length 1 let a source lie in several orders at once.
            preferred = memory_order(out.shape, out.strides, plan.axes)
            if preferred != order and self._is_ready(source, preferred):
                order = preferred
        # Draws are numbered by plane, so the planes must come in the same order in any layout.
        if rule.key and not carries_in_order(order, source.shape, plan.axes):
            return c_order(len(order), plan.axes)
        return order

    def _is_ready(self, array: Array, order: Order) -> bool:
        dense = is_dense(array.shape, array.strides, array.dtype.itemsize, order)
        return dense and self.is_native(array)

    def _dense(self, array: Array, order: Order) -> Array:
        return array if self._is_ready(array, order) else self._copied(array, order)

    def _copied(self, array: Array, order: Order) -> Array:
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
        copy = self.empty(array.shape, dtype, order)
        self.copy(copy, array)
        return copy

    def _room(
        self, result: Result, shape: Shape, order: Order, inputs: Iterable[Array | None]
    ) -> Array:
        """The caller's `out` if a kernel can write straight into it, or else a fresh array."""
        out = result.out
        if (
            out is not None
            and self._is_ready(out, order)
            and not any(array is not None and self.overlaps(out, array) for array in inputs)
        ):
            return out
        return self.empty(shape, result.dtype, order)

    def _settle(self, result: Result, written: Array) -> Array:
        if result.out is None or result.out is written:
            return written
        self.copy(result.out, written)
        return result.out

    def _other_than(self, out: Array | None, inputs: Sequence[Array]) -> Sequence[Array]:
        """The inputs that are not `out`, cell for cell."""
        if out is None:
            return inputs
        place = (self.address(out), out.dtype)
        return [array for array in inputs if (self.address(array), array.dtype) != place]

    def _near(
        self, results: Sequence[Result | None], inputs: Sequence[Array]
    ) -> dict[int, list[Array]]:
        """By the number of a result, the inputs that its `out` might overlap."""
        outs = _outs(results)
        if not (outs and inputs):
            return {}
        numbers, arrays = list(outs), [*outs.values(), *inputs]
        near = {}
        for group in overlap_groups(arrays, self.address):
            read = [arrays[n] for n in group if n >= len(outs)]
            near.update({numbers[n]: read for n in group if n < len(outs)})
        return near

    def _require_apart(self, results: Sequence[Result | None]) -> None:
        outs = _outs(results)
        if len(outs) < 2:
            return
        numbers = list(outs)
        for group in overlap_groups(list(outs.values()), self.address):
            for first, second in combinations(sorted(numbers[n] for n in group), 2):
                if self.overlaps(outs[first], outs[second]):
                    raise ValueError(f"out[{first}] and out[{second}] overlap in memory")

    def _entry(self, name: str, array: Array, order: Order, position: int) -> str:
        in_memory = np.unravel_index(position, [array.shape[axis] for axis in order])
        index = tuple(int(in_memory[order.index(axis)]) for axis in range(len(order)))
        return f"{name}[{', '.join(map(str, index))}] is {self.item(array, index)}"

    def _describe_fault(
        self, plan: Plan, rule: Rule, source: Array, mask: Array, order: Order, position: int
    ) -> str:
        if rule.kernel in (Kernel.STOCHASTIC, Kernel.EXPECTATION):
            entry = self._entry("x", source, order, position)
            return f"{entry}, but stochastic pooling needs finite values that are not negative"
        entry = self._entry("mask", mask, order, position)
        if rule.kernel == Kernel.ROUTE:
            return f"{entry}, which is neither -1 nor the index of a cell in that output's window"
        return f"{entry}, which is neither -1 nor an index below {plan.cells}"


def _outs(results: Sequence[Result | None]) -> dict[int, Array]:
    return {n: r.out for n, r in enumerate(results) if r is not None and r.out is not None}


def _require_shape(name: str, array: Array | None, shape: Shape) -> None:
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the plan has shape {shape}")


def _require_dtype(name: str, array: Array, dtype: DType) -> None:
    if array.dtype != dtype and array.dtype.name != dtype.name:  # byte orders may differ
        raise ValueError(f"{name} has dtype {array.dtype}, but the plan has dtype {dtype}")


def _require_room(name: str, result: Result | None, shape: Shape) -> None:
    if result is not None and result.out is not None:
        _require_shape(name, result.out, shape)
        _require_dtype(name, result.out, result.dtype)


def _require_alike(inputs: Sequence[Array], shape: Shape, count: int) -> None:
    if len(inputs) != count:
        raise ValueError(f"there are {len(inputs)} arrays, but the plan has {count}")
    for number, array in enumerate(inputs):
        if array.shape != shape or array.dtype != inputs[0].dtype:
            _require_shape(f"arrays[{number}]", array, shape)
            _require_dtype(f"arrays[{number}]", array, inputs[0].dtype)
