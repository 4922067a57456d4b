"""The back end for NumPy arrays with ``device="cuda"``: copy over, launch, and copy back."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from ..._core import ByRole
from ..._spec.dtypes import DType, HostArray
from ..._spec.operations import Options
from ..._spec.plan import Geometry
from ..._spec.planning import Job
from ..._spec.regions import Regions
from ..base import Work, present
from ..dense import DenseCall
from ..faults import NO_FAULT
from ..layout import memory_order
from ..numpy_arrays import Allocation, NumpyBackend
from . import programs, support
from .array import DeviceArray
from .launch.regions import FORWARD_WORK, launch_regions
from .programs import Program
from .runtime.context import Context
from .runtime.launcher import Launcher


class HostKernel(NamedTuple):
    """A program, and which way its arrays must be copied."""

    program: Program
    written: set[str]  # the roles that come back from the card
    reads_results: bool  # they also go there, because the program blends into them


class HostBackend(NumpyBackend[HostKernel]):
    def __init__(self, context: Context) -> None:
        self._context = context

    def require_support(self, job: Job, arrays: ByRole[HostArray]) -> None:
        support.require_support(job, arrays)

    def dense_kernel(
        self,
        geometry: Geometry,
        options: Options,
        types: ByRole[DType],
        in_place: ByRole[HostArray],
    ) -> HostKernel:
        written = {"target", "gaps", "gradients"}
        if options.operation.writes_mask:
            written.add("mask")
        program = programs.program_for(geometry, options, types, aligned=True)
        return HostKernel(program, written, options.blend.keep != 0)

    def launch(self, kernel: HostKernel, arrays: ByRole[HostArray], key: int) -> int:
        run = partial(programs.launch, self._launcher(), kernel.program, key=key)
        return self._on_card(run, arrays, kernel.written, kernel.reads_results)

    def launch_regions(self, regions: Regions, arrays: ByRole[HostArray], backward: bool) -> int:
        run = partial(launch_regions, self._launcher(), regions, backward=backward)
        return self._on_card(run, arrays, ["target"] if backward else ["target", "mask"])

    def describe_regions(self, regions: Regions, arrays: ByRole[HostArray]) -> Work:
        return FORWARD_WORK

    def describe(self, kernel: HostKernel | None) -> Work:
        return programs.describe(None if kernel is None else kernel.program)

    def explain(
        self, call: DenseCall[HostArray, Allocation, HostKernel], arrays: ByRole[HostArray]
    ) -> Work:
        """Give the fields of an Explanation, in which every input and result counts as copied."""
        work, results = super().explain(call, arrays), dict(call.allocations.items())
        work["copied_bytes"] += sum(
            array.nbytes for slot, array in arrays.items() if slot not in results
        )
        for result in results.values():
            work["copied_bytes"] += math.prod(result.shape) * result.dtype.itemsize
        return work

    def uploaded(self, array: HostArray) -> DeviceArray:
        """Copy `array` to the card, in the memory order that it has."""
        on_device = self._empty_like(array)
        on_device.set(array)
        return on_device

    def _launcher(self) -> Launcher:
        return Launcher(self._context, self._context.default)

    def _on_card(
        self,
        run: Callable[[ByRole[DeviceArray]], int],
        arrays: ByRole[HostArray],
        written: Collection[str],
        reads_results: bool = False,
    ) -> int:
        """Copy the inputs to the card, run, and copy the results back unless that gave a fault."""
        on_card = arrays.map(self._empty_like)
        for (role, number), array in on_card.items():
            if reads_results or role not in written:
                array.set(present(arrays[role, number]))
        fault = run(on_card)
        if fault == NO_FAULT:
            for (role, number), array in on_card.items():
                if role in written:
                    array.get(arrays[role, number])
        return fault

    def _empty_like(self, array: HostArray) -> DeviceArray:
        order = memory_order(array.shape, array.strides, ())
        return DeviceArray.empty(self._context, array.shape, array.dtype, order)
