"""Run an elementwise CPU job on operands of any layout, a cache-sized piece at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from .._spec.operations import Options
from .._spec.plan import Shape
from .base import Arrays
from .dense import NO_FAULT, DenseBackend, DTypes
from .layout import Order, pieces

_STAGE_BYTES = 2**20  # for all operands together


class PiecewiseJob:
    """`staged` has a type for each input, then each result, that goes through dense scratch.

    The others are dense in `order`. If it `checks`, a bad mask is found before any result is
    written. `job_of` prepares the kernel for a number of cells.
    """

    def __init__(
        self, shape: Shape, order: Order, staged: DTypes, checks: bool, job_of: Callable[[int], Any]
    ) -> None:
        self.shape, self.order, self.checks, self.job_of = shape, order, checks, cache(job_of)
        self.staged = {number: dtype for number, dtype in enumerate(staged) if dtype is not None}
        self.cell_bytes = sum(dtype.itemsize for dtype in self.staged.values())
        self.room = min(max(_STAGE_BYTES // self.cell_bytes, 1), math.prod(shape))
        self.is_whole = self.room == math.prod(shape)

    def describe(self) -> tuple[str, str, int, int]:
        loop, level, threads, scratch = self.job_of(self.room).describe()
        return loop, level, threads, scratch + math.ceil(self.room * self.cell_bytes / threads)

    def run(self, backend: DenseBackend, options: Options, inputs: Arrays, results: Arrays) -> int:
        if self.checks and not self.is_whole:
            fault = self._run(backend, options, inputs, [None] * len(results))
            if fault != NO_FAULT:
                return fault
        return self._run(backend, options, inputs, results)

    def _run(self, backend: DenseBackend, options: Options, inputs: Arrays, results: Arrays) -> int:
        arrays: list[Any] = [*inputs, *results]
        read, order, done = len(inputs), self.order, 0
        stages = {
            n: np.empty(self.room, t) for n, t in self.staged.items() if arrays[n] is not None
        }
        for parts in (arrays,) if self.is_whole else self._pieces(arrays):
            dense = list(parts)
            for number, stage in stages.items():
                part = parts[number].transpose(order)
                dense[number] = stage[: part.size].reshape(part.shape)
                if number < read:
                    backend.copy(dense[number], part)
            cells = parts[2 if parts[0] is None else 0].size  # of the first term, or dy
            fault = backend.launch(self.job_of(cells), options, dense[:read], dense[read:], 0)
            if fault != NO_FAULT:
                return done + fault
            for number in stages:
                if number >= read:
                    backend.copy(parts[number].transpose(order), dense[number])
            done += cells
        return NO_FAULT

    def _pieces(self, arrays: list[Any]) -> Iterator[list[Any]]:
        """In the order of the job's cells."""
        shape = tuple(self.shape[axis] for axis in self.order)
        for cuts in pieces(shape, tuple(range(len(shape), 0, -1)), self.room):
            piece = tuple(cuts[self.order.index(axis)] for axis in range(len(shape)))
            yield [None if array is None else array[piece] for array in arrays]
