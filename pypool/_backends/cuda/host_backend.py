"""The back end for NumPy arrays with ``device="cuda"``: copy over, launch, and copy back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ..._spec.operations import Options
from ..._spec.plan import Geometry
from ..base import Arrays
from ..dense import NO_FAULT, DenseCall, DTypes
from ..layout import memory_order
from ..numpy_arrays import NumpyBackend
from . import programs, support
from .array import DeviceArray
from .programs import Job
from .runtime.context import Context
from .runtime.launcher import Launcher

HostArrays = Sequence[NDArray[Any] | None]


class HostBackend(NumpyBackend):
    require_support = staticmethod(support.require_support)

    def __init__(self, context: Context) -> None:
        self._context = context

    def job(
        self, geometry: Geometry, options: Options, read: DTypes, written: DTypes, in_place: Arrays
    ) -> Job:
        return programs.job_for(geometry, options, read, written, aligned=True)

    def launch(
        self, job: Job, options: Options, inputs: HostArrays, results: HostArrays, key: int
    ) -> int:
        """Copy the inputs to the card, run the job, and copy the results back unless it failed."""
        for_result = self.uploaded if options.keep else self._empty_like  # `keep` reads the target
        read = [None if array is None else self.uploaded(array) for array in inputs]
        written = [None if array is None else for_result(array) for array in results]
        launcher = Launcher(self._context, self._context.default)
        fault = programs.launch(launcher, job, read, written, key)
        if fault == NO_FAULT:
            for result, on_device in zip(results, written, strict=True):
                if on_device is not None:
                    on_device.get(result)
        return fault

    def describe(self, job: Job | None) -> dict[str, object]:
        return programs.describe(job)

    def explain(self, call: DenseCall, inputs: Arrays, outs: Arrays) -> dict[str, Any]:
        """Give the fields of an Explanation, in which every input and result counts as copied."""
        fields = super().explain(call, inputs, outs)
        fields["copied_bytes"] += sum(array.nbytes for array in inputs if array is not None)
        for shape, dtype, *_ in filter(None, call.rooms):
            fields["copied_bytes"] += math.prod(shape) * dtype.itemsize
        return fields

    def uploaded(self, array: NDArray[Any]) -> DeviceArray:
        """Copy `array` to the card, in the memory order that it has."""
        on_device = self._empty_like(array)
        on_device.set(array)
        return on_device

    def _empty_like(self, array: NDArray[Any]) -> DeviceArray:
        order = memory_order(array.shape, array.strides, ())
        return DeviceArray.empty(self._context, array.shape, array.dtype, order)
