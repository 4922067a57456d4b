"""Run an elementwise job on arrays of any layout, a cache-sized piece at a time.

``numpy.nditer`` buffers in the same way, but before NumPy 2.3 it takes at most 32 or 64 arrays.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from operator import itemgetter

import numpy as np

from ..._spec.dtypes import DType
from ..._spec.plan import Shape
from ..._spec.planning import Job, Slot
from ..base import Work, present
from ..faults import NO_FAULT
from ..layout import Order, pieces
from ..numpy_arrays import NumpyBackend
from .kernels import CpuKernel, HostArrays

_BUFFER_BYTES = 2**20  # for all arrays together


def fits_buffers(arrays: HostArrays, shape: Shape) -> bool:
    """Whether the arrays are so small that whole copies take no more memory than the buffers."""
    cell_bytes = sum(array.dtype.itemsize for _, array in arrays.items())
    return math.prod(shape) * cell_bytes <= _BUFFER_BYTES


class PiecewiseKernel:
    """Copies the arrays in the `buffered` slots through dense buffers of the given types.

    The other arrays are dense in `order`. `kernel_for` prepares the kernel for a number of cells.
    """

    def __init__(
        self,
        job: Job,
        shape: Shape,
        order: Order,
        buffered: dict[Slot, DType],
        kernel_for: Callable[[int], CpuKernel],
        backend: NumpyBackend[CpuKernel],
    ) -> None:
        self._shape, self._order, self._buffered = shape, order, buffered
        self._kernel_for, self._backend = cache(kernel_for), backend
        self._results = [slot for slot, _ in job.results.items()]
        self._cell_bytes = sum(dtype.itemsize for dtype in buffered.values())
        self._capacity = min(max(_BUFFER_BYTES // self._cell_bytes, 1), math.prod(shape))
        self._checks_first = job.options.operation.reads_mask

    def describe(self) -> Work:
        work = self._kernel_for(self._capacity).describe()
        work["scratch_bytes"] += self._capacity * self._cell_bytes
        return work

    def run(self, arrays: HostArrays, key: int) -> int:
        if self._checks_first:  # so that a bad mask is found before any result is written
            fault = self._run(arrays.updated(dict.fromkeys(self._results)))
            if fault != NO_FAULT:
                return fault
        return self._run(arrays)

    def _run(self, arrays: HostArrays) -> int:
        buffers = {
            slot: np.empty(self._capacity, dtype)
            for slot, dtype in self._buffered.items()
            if arrays[slot] is not None
        }
        done = 0
        for parts in self._pieces(arrays):
            first = present(parts.terms[0] if parts.source is None else parts.source)
            shape = tuple(first.shape[axis] for axis in self._order)
            dense = {slot: buffer[: first.size].reshape(shape) for slot, buffer in buffers.items()}
            for slot in dense.keys() - self._results:
                self._backend.copy(dense[slot], present(parts[slot]).transpose(self._order))
            fault = self._kernel_for(first.size).run(parts.updated(dense), 0)
            if fault != NO_FAULT:
                return done + fault
            for slot in dense.keys() & self._results:
                self._backend.copy(present(parts[slot]).transpose(self._order), dense[slot])
            done += first.size
        return NO_FAULT

    def _pieces(self, arrays: HostArrays) -> Iterator[HostArrays]:
        """The same piece of each array, in the order of the job's cells."""
        shape = tuple(self._shape[axis] for axis in self._order)
        for cuts in pieces(shape, tuple(range(len(shape), 0, -1)), self._capacity):
            piece = tuple(cuts[self._order.index(axis)] for axis in range(len(shape)))
            yield arrays.map(itemgetter(piece))
