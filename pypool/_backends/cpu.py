"""Run plans on NumPy arrays with the Cython kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _core
from .._spec.conversion import unmasked
from .._spec.dtypes import DType, type_number
from .._spec.operations import Options
from .._spec.plan import Geometry, Shape
from .base import Array, Arrays
from .dense import Allocation, DenseBackend, DenseCall, DTypes
from .gaps import AroundGaps, needs_passes
from .layout import PIECE_CELLS, Order, pieces

_OVERLAP_EFFORT = 10_000  # candidate solutions; interleaved slices take a handful


class CpuBackend(DenseBackend):
    def view(self, name: str, array: Any) -> Array:
        return array if type(array) is np.ndarray else unmasked(name, array)

    def view_out(self, name: str, array: Any) -> Array:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
        if not array.flags.writeable:
            raise ValueError(f"{name} is read-only")
        return self.view(name, array)

    def allocation(self, shape: Shape, dtype: DType, order: Order) -> Allocation:
        if order == tuple(range(len(order))):
            return shape, dtype, None
        transposition = tuple(map(order.index, range(len(order))))
        return tuple([shape[axis] for axis in order]), dtype, transposition

    def allocate(self, allocation: Allocation) -> Array:
        return _core.allocate(*allocation)

    def copy(self, target: Array, source: Array) -> None:
        if target.size <= PIECE_CELLS:
            np.copyto(target, source)
        else:
            for piece in pieces(target.shape, target.strides):
                np.copyto(target[piece], source[piece])

    def is_native(self, array: Array) -> bool:
        return bool(array.flags.aligned and array.dtype.isnative)

    def overlaps(self, first: Array, second: Array) -> bool:
        return np.may_share_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type]

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def item(self, array: Array, index: Shape) -> Any:
        return array[index]

    def job(
        self, geometry: Geometry, options: Options, read: DTypes, written: DTypes, in_place: Arrays
    ) -> Any:
        if needs_passes(geometry, options):
            return AroundGaps(geometry, options)
        (source, mask, *others), operation = read, options.operation
        if operation.writes_mask:
            mask = written[1]
        dtypes = [source, written[0], mask, *others]
        if operation.elementwise:
            term = others[0] if others else source
            dtypes = [term, written[0]] if source is None else [source, source]
            dtypes += [mask, term, None]
        types = list(map(type_number, dtypes))
        return _core.PreparedJob(operation, options, geometry, types, options.coeffs)

    def launch(self, job: Any, options: Options, inputs: Arrays, results: Arrays, key: int) -> int:
        source, mask, *others = inputs
        if options.operation.writes_mask:
            mask = results[1]
        if not options.operation.elementwise:
            fault: int = job.run(source, results[0], mask, others[0], others[1], key)
        else:
            fault = job.run(source, results[0] if source is None else results, mask, others, None)
        return fault

    def describe(self, job: Any) -> dict[str, Any]:
        loop, threads, scratch = (None, 0, 0) if job is None else job.describe()
        work = {"loop": loop, "threads": threads, "scratch_bytes": threads * scratch}
        return {"backend": "cpu", "instruction_set": _core.instruction_set(), **work}

    def direct(self, call: DenseCall, outs: Arrays) -> _core.DirectCall | None:
        """A window operation's call in the binding's hands, if no operand needs a copy."""
        copies = any(call.copies) or len(call.ready) < sum(out is not None for out in outs)
        if copies or not isinstance(call.job, _core.PreparedJob):
            return None
        return _core.DirectCall(call.job, *call.rooms)


CPU = CpuBackend()
