"""What the CPU and CUDA back ends share: results, overlap, and any dense copies."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._core import Keyed, prepared
from .._spec.dtypes import DType, native
from .._spec.operations import Operation, Options
from .._spec.plan import Geometry, Plan, Shape
from .base import Array, Arrays, Result, Results
from .layout import Order, c_order, carries_in_order, is_dense, memory_order
from .overlap import overlap_groups
from .refusals import position_of, reason_for

NO_FAULT = -1

Allocation = tuple[Any, ...]  # the arguments of a back end's `allocate`
DTypes = list[DType | None]


class DenseCall(NamedTuple):
    plan: Plan | None
    options: Options
    order: Order  # in which the job sees the axes
    copies: list[Allocation | None]  # for each input that the job cannot read
    dtypes: DTypes  # of the results
    rooms: list[Allocation | None]  # for each result
    ready: list[int]  # the results whose `out` the job can write
    job: Any  # None if there is nothing to compute


class DenseBackend(ABC, Keyed):
    """A back end whose arrays have `shape`, `strides` in bytes, and `dtype`."""

    cache_key = None  # its class is all that a prepared call depends on

    @abstractmethod
    def view(self, name: str, array: Any) -> Array: ...

    @abstractmethod
    def view_out(self, name: str, array: Any) -> Array: ...

    def export(self, array: Array) -> Any:
        return array

    def reshape(self, array: Array, shape: Shape) -> Array:
        return array.reshape(shape)

    @abstractmethod
    def allocation(self, shape: Shape, dtype: DType, order: Order) -> Allocation: ...

    @abstractmethod
    def allocate(self, allocation: Allocation) -> Array: ...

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
    def job(
        self, geometry: Geometry, options: Options, read: DTypes, written: DTypes, in_place: Arrays
    ) -> Any:
        """What `launch` runs. `in_place` are the caller's arrays that it may get uncopied."""

    @abstractmethod
    def launch(self, job: Any, options: Options, inputs: Arrays, results: Arrays, key: int) -> int:
        """Give NO_FAULT, or the flat position in memory of what the operation refuses.

        The arrays lie as the job was told. No result overlaps another operand, but an elementwise
        one may be a term or dy, cell for cell.
        """

    @abstractmethod
    def describe(self, job: Any) -> dict[str, Any]:
        """The fields of an Explanation that depend on the job, which may be None."""

    def require_support(
        self, plan: Plan | None, options: Options, inputs: Arrays, results: Results
    ) -> None:
        """A back end that cannot do everything refuses the rest here, by name."""

    def empty(self, shape: Shape, dtype: DType, order: Order) -> Array:
        return self.allocate(self.allocation(shape, dtype, order))

    def snapshot(self, array: Array) -> Array:
        return self._copied(array, prepared((DenseBackend._twin,), (self, array)))

    def prepare(
        self, plan: Plan | None, options: Options, inputs: Arrays, results: Results
    ) -> DenseCall:
        plan = plan and plan_for_job(plan, options, inputs, results)
        self.require_support(plan, options, inputs, results)
        outs = [result and result.out for result in results]
        if plan is None:
            shape, order = _elementwise_layout(options, inputs, results)
            geometry = Geometry.of_cells(math.prod(shape))
        else:
            shape = planned_shape(plan, options, inputs, results)
            order = self.result_order(plan, options, inputs[0], outs[0])
            geometry = plan.geometry(order)
        copies = [
            None if array is None or self.is_ready(array, order) else self._twin(array, order)
            for array in inputs
        ]
        rooms = [result and self.allocation(shape, result.dtype, order) for result in results]
        ready = [n for n, out in enumerate(outs) if out is not None and self.is_ready(out, order)]
        job, written = None, [None if result is None else result.dtype for result in results]
        if 0 not in shape:
            read = [None if array is None else native(array.dtype) for array in inputs]
            in_place = [*_uncopied(inputs, copies), *(outs[n] for n in ready)]
            job = self.job(geometry, options, read, written, in_place)
        return DenseCall(plan, options, order, copies, written, rooms, ready, job)

    def run(self, call: DenseCall, inputs: Arrays, outs: Arrays, key: int = 0) -> list[Array]:
        plan, options, _, copies, dtypes, rooms, ready, job = call
        if any(copies):
            pairs = zip(inputs, copies, strict=True)
            inputs = [self._copied(array, copy) if copy else array for array, copy in pairs]
        given = {n: out for n, out in enumerate(outs) if out is not None}
        taken = given and self._taken(call, inputs, given)
        if plan is not None and len(taken) < len(ready):
            # The job has the strides of an `out` that it must not write.
            wanted = [None if d is None else Result(d, taken.get(n)) for n, d in enumerate(dtypes)]
            call = prepared((type(self).prepare,), (self, plan, options, inputs, wanted))
            rooms, job = call.rooms, call.job
        results = [taken[n] if n in taken else r and self.allocate(r) for n, r in enumerate(rooms)]
        if options.keep and not taken:
            self.copy(results[0], outs[0])
        if job is not None:
            fault = self.launch(job, options, inputs, results, key)
            if fault != NO_FAULT:
                raise ValueError(self._describe_fault(call, inputs, results[0], fault))
        for number, out in given.items():
            if number not in taken:
                self.copy(out, results[number])
                results[number] = out
        return results

    def compute(
        self, plan: Plan | None, options: Options, inputs: Arrays, results: Results, key: int = 0
    ) -> list[Array]:
        call = prepared((type(self).prepare,), (self, plan, options, inputs, results))
        return self.run(call, inputs, [result and result.out for result in results], key)

    def explain(self, call: DenseCall, inputs: Arrays, outs: Arrays) -> dict[str, Any]:
        given = {n: out for n, out in enumerate(outs) if out is not None}
        taken = self._taken(call, _uncopied(inputs, call.copies), given)
        copied = [array for array, copy in zip(inputs, call.copies, strict=True) if copy]
        copied += [out for number, out in given.items() if number not in taken]
        size = sum(array.size * array.dtype.itemsize for array in copied if array is not None)
        return {**self.describe(call.job), "copied_bytes": size}

    def result_order(self, plan: Plan, options: Options, source: Array, out: Array) -> Order:
        order = memory_order(source.shape, source.strides, plan.axes)
        if out is not None:
            # Axes of length 1 let a source lie in several orders at once.
            preferred = memory_order(out.shape, out.strides, plan.axes)
            if preferred != order and self.is_ready(source, preferred):
                order = preferred
        # Draws are numbered by plane, so the planes must come in the same order in any layout.
        draws = options.operation == Operation.STOCHASTIC
        if draws and not carries_in_order(order, source.shape, plan.axes):
            return c_order(len(order), plan.axes)
        return order

    def is_ready(self, array: Array, order: Order) -> bool:
        dense = is_dense(array.shape, array.strides, array.dtype.itemsize, order)
        return dense and self.is_native(array)

    def _twin(self, array: Array, order: Order | None = None) -> Allocation:
        order = order or memory_order(array.shape, array.strides, ())
        return self.allocation(array.shape, native(array.dtype), order)

    def _copied(self, array: Array, allocation: Allocation) -> Array:
        copy = self.allocate(allocation)
        self.copy(copy, array)
        return copy

    def _taken(self, call: DenseCall, inputs: Arrays, outs: dict[int, Array]) -> dict[int, Array]:
        """Those of the caller's `outs` that a job can write straight into."""
        if len(outs) > 1:
            self._require_apart(outs)
        read = [array for array in inputs if array is not None]
        near = dict.fromkeys(call.ready, read)
        if call.plan is None and len(call.ready) > 1:
            # Comparing each of many gradients with each of many terms would take long.
            ready = [outs[n] for n in call.ready]
            near = {n: [] for n in call.ready}
            for group in overlap_groups([*ready, *read], self.address):
                rivals = [read[n - len(ready)] for n in group if n >= len(ready)]
                near.update({call.ready[n]: rivals for n in group if n < len(ready)})
        return {
            number: outs[number]
            for number, rivals in near.items()
            if not any(
                self.overlaps(outs[number], array)
                and not self._works_in_place(call, number, outs[number], array, inputs)
                for array in rivals
            )
        }

    def _works_in_place(
        self, call: DenseCall, number: int, out: Array, array: Array, inputs: Arrays
    ) -> bool:
        if call.plan is not None:
            return False
        if inputs[0] is None:  # no dy, so a forward pass
            allowed = number == 0
        else:
            allowed = array is inputs[0] and sum(array is other for other in inputs) == 1
        if not allowed or (self.address(out), out.dtype) != (self.address(array), array.dtype):
            return False
        steps = zip(out.shape, out.strides, array.strides, strict=True)
        return out is array or all(length == 1 or a == b for length, a, b in steps)

    def _require_apart(self, outs: dict[int, Array]) -> None:
        numbers = list(outs)
        for group in overlap_groups(list(outs.values()), self.address):
            for first, second in combinations(sorted(numbers[n] for n in group), 2):
                if self.overlaps(outs[first], outs[second]):
                    raise ValueError(f"out[{first}] and out[{second}] overlap in memory")

    def _describe_fault(self, call: DenseCall, inputs: Arrays, target: Array, fault: int) -> str:
        operation, order = call.options.operation, call.order
        name, array = ("mask", inputs[1]) if operation.reads_mask else ("x", inputs[0])
        if operation.may_refuse_results:
            array = target
        assert array is not None
        in_memory = np.unravel_index(position_of(fault), [array.shape[axis] for axis in order])
        index = tuple(int(in_memory[order.index(axis)]) for axis in range(len(order)))
        if operation.may_refuse_results:
            reason = reason_for(fault, call.options, target.dtype)
            return f"the {call.options.noun} for the output at {index} {reason}"
        entry = f"{name}[{', '.join(map(str, index))}] is {self.item(array, index)}"
        if not operation.reads_mask:
            return f"{entry}, but stochastic pooling needs finite values that are not negative"
        if call.plan is None:
            return f"{entry}, not -1 or the number of one of {len(call.rooms)} inputs"
        if operation.mask_in_window:
            return f"{entry}, which is neither -1 nor the index of a cell in that output's window"
        return f"{entry}, which is neither -1 nor an index below {call.plan.cells}"


def plan_for_job(plan: Plan, options: Options, inputs: Arrays, results: Results) -> Plan:
    """The lean plan, unless a mask's indices count through all the pooled axes."""
    names_cells = (inputs[1] is not None or results[1] is not None) and not options.compact_mask
    return plan if names_cells else plan.lean()


def _uncopied(inputs: Arrays, copies: list[Allocation | None]) -> Arrays:
    return [None if copy else array for array, copy in zip(inputs, copies, strict=True)]


# A kernel trusts its operands' sizes, so these check them once more, whoever the caller is.


def planned_shape(plan: Plan, options: Options, inputs: Arrays, results: Results) -> Shape:
    """The results' shape."""
    cells, outputs = plan.input_shape, plan.output_shape
    source, target = (cells, outputs) if options.operation.to_outputs else (outputs, cells)
    shapes = {"the source": source, "mask": outputs, "x": cells, "y": outputs, "where": cells}
    for (name, shape), array in zip(shapes.items(), inputs, strict=False):
        _require(name, array, shape)
    _require_rooms(results, target)
    return target


def _elementwise_layout(options: Options, inputs: Arrays, results: Results) -> tuple[Shape, Order]:
    dy, mask, *terms = inputs
    count = len(options.coeffs) if options.reads_x else 0
    if len(terms) != count:
        raise ValueError(f"there are {len(terms)} arrays, but the plan has {count}")
    first: Array = terms[0] if dy is None else dy
    _require("mask", mask, first.shape)
    for number, term in enumerate(terms):
        _require(f"arrays[{number}]", term, first.shape, terms[0].dtype)  # type: ignore[union-attr]
    _require_rooms(results, first.shape)
    return first.shape, memory_order(first.shape, first.strides, ())


def _require_rooms(results: Results, shape: Shape) -> None:
    for number, result in enumerate(results):
        if result is not None:
            _require(f"out[{number}]", result.out, shape, result.dtype)


def _require(name: str, array: Array | None, shape: Shape, dtype: DType | None = None) -> None:
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the plan has shape {shape}")
    if array is not None and dtype is not None and native(array.dtype) != native(dtype):
        raise ValueError(f"{name} has dtype {array.dtype}, but the plan has dtype {dtype}")
