"""The back end for NumPy arrays with ``device="cuda"``: copy over, launch, and copy back."""

from __future__ import annotations

import math
from typing import Any

from ..._spec.operations import Options
from ..._spec.plan import Geometry
from ..base import Array, Arrays
from ..dense import NO_FAULT, DenseCall, DTypes
from ..layout import memory_order
from ..numpy_arrays import NumpyBackend
from . import jobs, support
from .array import DeviceArray
from .runtime.context import Context
from .runtime.launcher import Launcher


class HostBackend(NumpyBackend):
    require_support = staticmethod(support.require_support)

    def __init__(self, context: Context) -> None:
        self._context = context

    def job(
        self, geometry: Geometry, options: Options, read: DTypes, written: DTypes, in_place: Arrays
    ) -> Any:
        return jobs.job_for(geometry, options, read, written, True)

    def launch(self, job: Any, options: Options, inputs: Arrays, results: Arrays, key: int) -> int:
        read = list(map(self.uploaded, inputs))
        written = list(map(self.uploaded if options.keep else self._empty_like, results))
        launcher = Launcher(self._context, self._context.default)
        fault = jobs.launch(launcher, job, read, written, key)
        for result, on_device in zip(results, written, strict=True):
            if result is not None and fault == NO_FAULT:
                on_device.get(result)
        return fault

    def describe(self, job: Any) -> dict[str, Any]:
        return jobs.describe(job)

    def explain(self, call: DenseCall, inputs: Arrays, outs: Arrays) -> dict[str, Any]:
        fields = super().explain(call, inputs, outs)
        fields["copied_bytes"] += sum(array.nbytes for array in inputs if array is not None)
        fields["copied_bytes"] += sum(math.prod(r[0]) * r[1].itemsize for r in call.rooms if r)
        return fields

    def _empty_like(self, array: Array | None) -> Array:
        if array is None:
            return None
        order = memory_order(array.shape, array.strides, ())
        return DeviceArray.empty(self._context, array.shape, array.dtype, order)

    def uploaded(self, array: Array | None) -> Array:
        on_device = self._empty_like(array)
        if on_device is not None:
            on_device.set(array)
        return on_device
