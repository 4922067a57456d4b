"""What the CPU and CUDA back ends share: results, overlapping arrays, and any dense copies."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Generic, Protocol, TypeVar

from .._core import BAD_WEIGHT, IS_NAN, ByRole, Keyed, prepared
from .._spec.dtypes import DType, native
from .._spec.operations import Operation, Options
from .._spec.plan import Geometry, Plan, Shape
from .._spec.planning import Job, Slot
from .._spec.regions import Regions
from . import faults
from .base import Work, present
from .faults import NO_FAULT
from .layout import Order, c_order, carries_in_order, is_dense, memory_order
from .overlap import Strided, overlap_groups
from .shapes import checked_result_shape

A = TypeVar("A", bound=Strided)
Allocation = TypeVar("Allocation")  # what a back end needs to know to make a new array
Kernel = TypeVar("Kernel")  # what it launches


class Shortcut(Protocol[A]):
    def run(self, arrays: ByRole[A], key: int, /) -> ByRole[A] | None:
        """Do as `DenseBackend.run` does, but give None on any overlap or fault."""


@dataclass(slots=True)
class DenseCall(Generic[A, Allocation, Kernel]):
    """A job that is prepared for arrays of given layouts. Treat it as immutable."""

    job: Job
    order: Order  # in which the kernel sees the axes
    allocations: ByRole[Allocation]  # for each result
    writable: list[Slot]  # the results whose `out` the kernel can write where it lies
    copies: dict[Slot, Allocation]  # for each input that the kernel cannot read where it lies
    kernel: Kernel | None  # None if there is nothing to compute
    shortcut: Shortcut[A] | None = None  # only if the kernel can write every `out` where it lies


class DenseBackend(ABC, Keyed, Generic[A, Allocation, Kernel]):
    """A back end whose arrays lie in one memory, at strides."""

    cache_key = None  # its class is all that a prepared call depends on

    @abstractmethod
    def view(self, name: str, array: object) -> A: ...

    @abstractmethod
    def view_out(self, name: str, array: object) -> A: ...

    def export(self, array: A) -> object:
        return array

    @abstractmethod
    def reshape(self, array: A, shape: Shape) -> A: ...

    @abstractmethod
    def allocation(self, shape: Shape, dtype: DType, order: Order) -> Allocation: ...

    @abstractmethod
    def allocate(self, allocation: Allocation) -> A: ...

    @abstractmethod
    def copy(self, target: A, source: A) -> None:
        """Copy between arrays of one shape and type, with any strides."""

    @abstractmethod
    def is_native(self, array: A) -> bool:
        """Whether the elements are aligned and in native byte order."""

    @abstractmethod
    def overlaps(self, first: A, second: A) -> bool:
        """Whether the two may share memory."""

    @abstractmethod
    def address(self, array: A) -> int: ...

    @abstractmethod
    def item(self, array: A, index: Shape) -> object:
        """One element, for an error message."""

    @abstractmethod
    def dense_kernel(
        self, geometry: Geometry, options: Options, types: ByRole[DType], in_place: ByRole[A]
    ) -> Kernel:
        """The kernel for dense arrays. `in_place` are the caller's arrays that it gets uncopied."""

    @abstractmethod
    def launch(self, kernel: Kernel, arrays: ByRole[A], key: int) -> int:
        """Give NO_FAULT, or the flat position in memory of what the operation refuses.

        The arrays lie as the kernel was told. No result overlaps another array, but an elementwise
        one may be a term or dy, cell for cell.
        """

    @abstractmethod
    def describe(self, kernel: Kernel | None) -> Work: ...

    @abstractmethod
    def launch_regions(self, regions: Regions, arrays: ByRole[A], backward: bool) -> int:
        """Run RoI pooling or RoIAlign on native arrays with any strides, which do not overlap.

        It gives NO_FAULT, or the position of a bad mask entry, were the mask channels-last.
        """

    @abstractmethod
    def describe_regions(self, regions: Regions, arrays: ByRole[A]) -> Work: ...

    def require_support(self, job: Job, arrays: ByRole[A]) -> None:
        """A back end that cannot do everything refuses the rest here, by name."""

    def shortcut(
        self, call: DenseCall[A, Allocation, Kernel], arrays: ByRole[A]
    ) -> Shortcut[A] | None:
        """A quicker way to run a call that has a kernel, once its inputs have been copied."""
        return None

    def empty(self, shape: Shape, dtype: DType, order: Order) -> A:
        return self.allocate(self.allocation(shape, dtype, order))

    def snapshot(self, array: A) -> A:
        allocation = prepared(type(self)._snapshot_allocation, self, ByRole(array))
        return self._copied(array, allocation)

    def prepare(self, job: Job, arrays: ByRole[A]) -> DenseCall[A, Allocation, Kernel]:
        call = self.choose_kernel(job, arrays, checked_result_shape(job, arrays))
        outs = _outs(job, arrays)
        if call.kernel is not None and len(call.writable) == len(outs):
            call.shortcut = self.shortcut(call, arrays)
        return call

    def choose_kernel(
        self, job: Job, arrays: ByRole[A], shape: Shape
    ) -> DenseCall[A, Allocation, Kernel]:
        """Prepare a kernel for dense arrays, with a copy of each array that is not dense."""
        if job.plan is not None:
            job = job._replace(plan=plan_for_kernel(job, arrays))
        self.require_support(job, arrays)
        order = self.result_order(job, arrays)
        unready = [slot for slot, array in arrays.items() if not self.is_ready(array, order)]
        copies = {
            slot: self.allocation(array.shape, native(array.dtype), order)
            for slot, array in _inputs(job, arrays).items()
            if slot in unready
        }
        writable = [slot for slot in _outs(job, arrays) if slot not in unready]
        kernel = None
        if 0 not in shape:
            geometry = job.plan.geometry(order) if job.plan else Geometry.of_cells(math.prod(shape))
            in_place = arrays.updated(dict.fromkeys(unready))
            kernel = self.dense_kernel(geometry, job.options, types_of(job, arrays), in_place)
        allocations = job.results.map(lambda dtype: self.allocation(shape, dtype, order))
        return DenseCall(job, order, allocations, writable, copies, kernel)

    def run(
        self, call: DenseCall[A, Allocation, Kernel], arrays: ByRole[A], key: int = 0
    ) -> ByRole[A]:
        if call.copies:
            arrays = self._with_copies(call, arrays)
        if call.shortcut is not None and (results := call.shortcut.run(arrays, key)):
            return results
        return self._run_in_full(call, arrays, key)

    def _with_copies(self, call: DenseCall[A, Allocation, Kernel], arrays: ByRole[A]) -> ByRole[A]:
        copies = call.copies.items()
        return arrays.updated({s: self._copied(present(arrays[s]), a) for s, a in copies})

    def _run_in_full(
        self, call: DenseCall[A, Allocation, Kernel], arrays: ByRole[A], key: int
    ) -> ByRole[A]:
        """Run the kernel, on a new array for each `out` that it must not write. Word any fault."""
        outs = _outs(call.job, arrays)
        direct = self._safe_to_write(call, arrays, outs)
        indirect = {slot: out for slot, out in outs.items() if slot not in direct}
        if call.job.plan is not None and len(direct) < len(call.writable):
            # The kernel was prepared for the strides of an `out` that it must not write.
            call = prepared(
                type(self).prepare, self, call.job, arrays.updated(dict.fromkeys(indirect))
            )
        fresh = {s: self.allocate(each) for s, each in call.allocations.items() if s not in direct}
        results = arrays.updated(fresh)
        if call.job.options.blend.keep and indirect:
            self.copy(present(results.target), present(arrays.target))
        if call.kernel is not None:
            fault = self.launch(call.kernel, results, key)
            if fault != NO_FAULT:
                raise ValueError(self._describe_fault(call, results, fault))
        for slot, out in indirect.items():
            self.copy(out, fresh[slot])
        return results.updated(indirect) if indirect else results

    def compute(self, job: Job, arrays: ByRole[A], key: int = 0) -> ByRole[A]:
        """Prepare a job through the cache, and run it."""
        return self.run(prepared(type(self).prepare, self, job, arrays), arrays, key)

    def explain(self, call: DenseCall[A, Allocation, Kernel], arrays: ByRole[A]) -> Work:
        outs = _outs(call.job, arrays)
        direct = self._safe_to_write(call, arrays.updated(dict.fromkeys(call.copies)), outs)
        copied = [present(arrays[slot]) for slot in (*call.copies, *outs) if slot not in direct]
        size = sum(math.prod(array.shape) * array.dtype.itemsize for array in copied)
        return {**self.describe(call.kernel), "copied_bytes": size}

    def result_order(self, job: Job, arrays: ByRole[A]) -> Order:
        """The memory order of new results: that of the source, if the pooled axes allow it."""
        source = present(arrays.terms[0] if arrays.source is None else arrays.source)
        axes = () if job.plan is None else job.plan.axes
        order = memory_order(source.shape, source.strides, axes)
        if axes and arrays.target is not None:
            # Axes of length 1 let a source lie in several orders at once.
            preferred = memory_order(arrays.target.shape, arrays.target.strides, axes)
            if preferred != order and self.is_ready(source, preferred):
                order = preferred
        # Draws are numbered by plane, so the planes must come in the same order in any layout.
        draws = job.options.operation is Operation.STOCHASTIC
        if draws and not carries_in_order(order, source.shape, axes):
            return c_order(len(order), axes)
        return order

    def is_ready(self, array: A, order: Order) -> bool:
        """Whether a kernel for dense arrays can use this one where it lies."""
        dense = is_dense(array.shape, array.strides, array.dtype.itemsize, order)
        return dense and self.is_native(array)

    def _snapshot_allocation(self, arrays: ByRole[A]) -> Allocation:
        array = present(arrays.source)
        order = memory_order(array.shape, array.strides, ())
        return self.allocation(array.shape, native(array.dtype), order)

    def _copied(self, array: A, allocation: Allocation) -> A:
        copy = self.allocate(allocation)
        self.copy(copy, array)
        return copy

    def _safe_to_write(
        self, call: DenseCall[A, Allocation, Kernel], arrays: ByRole[A], outs: dict[Slot, A]
    ) -> list[Slot]:
        """Those of the caller's `outs` that the kernel can write without spoiling an input."""
        if len(outs) > 1:
            self._require_apart(outs)
        if not call.writable:
            return []
        inputs = _inputs(call.job, arrays)
        candidates = [*call.writable, *inputs]
        groups = [list(range(len(candidates)))]
        if call.job.plan is None:  # comparing each of many gradients with each term would take long
            groups = overlap_groups([present(arrays[slot]) for slot in candidates], self.address)
        unsafe = set()
        for group in groups:
            slots = [candidates[number] for number in group]
            unsafe |= {
                written
                for written in slots
                if written in outs
                for read in slots
                if read in inputs
                and self.overlaps(outs[written], inputs[read])
                and not self._works_in_place(arrays, written, read)
            }
        return [slot for slot in call.writable if slot not in unsafe]

    def _works_in_place(self, arrays: ByRole[A], written: Slot, read: Slot) -> bool:
        """Whether an elementwise result matches this input cell for cell, and may overwrite it."""
        if (written[0], read[0]) not in (("target", "terms"), ("gradients", "source")):
            return False
        out, array = present(arrays[written]), present(arrays[read])
        if (self.address(out), out.dtype) != (self.address(array), array.dtype):
            return False
        steps = zip(out.shape, out.strides, array.strides, strict=True)
        return all(length == 1 or own == other for length, own, other in steps)

    def _require_apart(self, outs: dict[Slot, A]) -> None:
        # The caller knows them as entries of `out`: a gradient each, or the values and the mask.
        numbers = [number or int(role == "mask") for role, number in outs]
        arrays = list(outs.values())
        for group in overlap_groups(arrays, self.address):
            for first, second in combinations(sorted(group), 2):
                if self.overlaps(arrays[first], arrays[second]):
                    pair = f"out[{numbers[first]}] and out[{numbers[second]}]"
                    raise ValueError(f"{pair} overlap in memory")

    def _describe_fault(
        self, call: DenseCall[A, Allocation, Kernel], arrays: ByRole[A], fault: int
    ) -> str:
        options, order = call.job.options, call.order
        is_about_result = options.operation.takes_dtype or faults.cause_of(fault) == IS_NAN
        if faults.cause_of(fault) == BAD_WEIGHT:
            array = present(arrays.weights)
        elif is_about_result:
            array = present(arrays.target)
        else:
            array = present(arrays.mask if options.operation.reads_mask else arrays.source)
        index = faults.index_of(fault, array.shape, order)
        if faults.cause_of(fault) == BAD_WEIGHT:
            return faults.bad_weight(index, self.item(array, index))
        if is_about_result:
            return faults.refused_result(fault, options, index, array.dtype)
        return faults.bad_entry(call.job, index, self.item(array, index))


AnyDenseBackend = DenseBackend[Any, Any, Any]


def plan_for_kernel(job: Job, arrays: ByRole[Strided]) -> Plan:
    """The plan squeezed for a kernel, unless a mask's indices count through all its axes."""
    plan, has_mask = present(job.plan), arrays.mask is not None or job.results.mask is not None
    return plan if has_mask and not job.options.compact_mask else plan.for_kernel()


def types_of(job: Job, arrays: ByRole[Strided]) -> ByRole[DType]:
    """The native type of every array that the job reads or writes."""
    return arrays.map(lambda array: native(array.dtype)).updated(dict(job.results.items()))


def _outs(job: Job, arrays: ByRole[A]) -> dict[Slot, A]:
    """The results for which the caller gave an array."""
    return {slot: out for slot, _ in job.results.items() if (out := arrays[slot]) is not None}


def _inputs(job: Job, arrays: ByRole[A]) -> dict[Slot, A]:
    written = {slot for slot, _ in job.results.items()}
    return {slot: array for slot, array in arrays.items() if slot not in written}
