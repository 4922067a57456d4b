"""Choose the kernel for a job on NumPy arrays. A window operation takes any view as it lies."""

from __future__ import annotations

import math

from ... import _core
from ..._core import ByRole
from ..._spec.dtypes import DType, HostArray, is_time, type_number
from ..._spec.operations import Options
from ..._spec.plan import Geometry, Shape
from ..._spec.planning import Job, Slot
from ..._spec.regions import Regions
from ..base import Work, present
from ..dense import DenseCall, plan_for_kernel, types_of
from ..layout import Order, has_distinct_cells
from ..numpy_arrays import Allocation, NumpyBackend
from .kernels import CpuKernel, HostArrays
from .many_axes import ManyAxesKernel
from .other_types import ComplexKernel, TimeKernel
from .piecewise import PiecewiseKernel, fits_buffers
from .views import Layout, kernel_order, view_of

CpuCall = DenseCall[HostArray, Allocation, CpuKernel]


class CpuBackend(NumpyBackend[CpuKernel]):
    def choose_kernel(self, job: Job, arrays: HostArrays, shape: Shape) -> CpuCall:
        """No large array is copied whole for its layout."""
        if job.plan is None and fits_buffers(arrays, shape):
            return super().choose_kernel(job, arrays, shape)
        order = self.result_order(job, arrays)
        allocations = job.results.map(lambda dtype: self.allocation(shape, dtype, order))
        writable = [slot for slot, _ in job.results.items() if _has_distinct_cells(arrays[slot])]
        call = CpuCall(job, order, allocations, writable, {}, None)
        if 0 in shape:
            return call
        # The kernel writes a new array in place of an `out` whose cells share memory.
        written = {
            slot: Layout.of(present(arrays[slot]))
            if slot in writable
            else Layout.dense(shape, dtype, order)
            for slot, dtype in job.results.items()
        }
        layouts = arrays.map(Layout.of).updated(written)
        if job.plan is None:
            call.kernel = self._elementwise_kernel(job, layouts, shape, order)
        else:
            call.kernel, call.order = self._window_kernel(job, arrays, layouts, order)
        return call

    def _window_kernel(
        self, job: Job, arrays: HostArrays, layouts: ByRole[Layout], order: Order
    ) -> tuple[CpuKernel, Order]:
        """The kernel, and the order in which it sees the axes."""
        plan, dtype = plan_for_kernel(job, arrays), present(arrays.source).dtype
        if dtype.kind in "mMc":
            return (TimeKernel if is_time(dtype) else ComplexKernel)(job, self.compute), order
        if len(plan.axes) > 3:
            return ManyAxesKernel(job, self.compute), order
        has_mask = arrays.mask is not None or job.results.mask is not None
        if plan.weighs_area or (plan.has_ranges and not has_mask):
            plan = plan.squeezed()
        if plan is not job.plan:
            order = self.result_order(job._replace(plan=plan), arrays)
        order = kernel_order(plan, job.options, layouts, order)
        views = layouts.map(lambda layout: view_of(layout, order, plan.axes))
        types = types_of(job, arrays).map(type_number)
        return _core.PreparedJob(job.options, plan.geometry(order), types, views), order

    def _elementwise_kernel(
        self, job: Job, layouts: ByRole[Layout], shape: Shape, order: Order
    ) -> CpuKernel:
        def kernel_for(cells: int) -> CpuKernel:
            return self.dense_kernel(Geometry.of_cells(cells), job.options, types, ByRole())

        types = types_of(job, layouts)
        buffered: dict[Slot, DType] = {
            slot: present(types[slot])
            for slot, layout in layouts.items()
            if not layout.is_plain(order)
        }
        if not buffered:
            return kernel_for(math.prod(shape))
        return PiecewiseKernel(job, shape, order, buffered, kernel_for, self)

    def dense_kernel(
        self, geometry: Geometry, options: Options, types: ByRole[DType], in_place: HostArrays
    ) -> _core.PreparedJob:
        if options.operation.elementwise:  # the binding has one type for all terms or gradients
            term = types.terms[0] if types.terms else types.source
            source, target = (term, types.target) if types.source is None else (types.source,) * 2
            types = ByRole(source, target, types.mask, x=term)
        return _core.PreparedJob(options, geometry, types.map(type_number), ByRole())

    def shortcut(self, call: CpuCall, arrays: HostArrays) -> _core.DirectCall | None:
        if isinstance(call.kernel, _core.PreparedJob):
            return _core.DirectCall(call.kernel, call.allocations)
        return None

    def launch(self, kernel: CpuKernel, arrays: HostArrays, key: int) -> int:
        return kernel.run(arrays, key)

    def launch_regions(self, regions: Regions, arrays: HostArrays, backward: bool) -> int:
        return regions.table.run(arrays, backward, regions.bins.fill_lowest)

    def describe_regions(self, regions: Regions, arrays: HostArrays) -> Work:
        return {**self.describe(None), **regions.table.describe(arrays)}

    def describe(self, kernel: CpuKernel | None) -> Work:
        if kernel is None:
            level = _core.instruction_set()
            return {"backend": "cpu", "instruction_set": level, "threads": 0, "scratch_bytes": 0}
        return {"backend": "cpu", **kernel.describe()}


def _has_distinct_cells(out: HostArray | None) -> bool:
    return out is not None and has_distinct_cells(out.shape, out.strides, out.dtype.itemsize)


CPU = CpuBackend()
