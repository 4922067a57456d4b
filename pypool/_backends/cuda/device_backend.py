"""The back end for arrays that are on a device already."""

from __future__ import annotations

from ..._core import ByRole
from ..._spec.dtypes import DType
from ..._spec.operations import Options
from ..._spec.plan import Geometry, Shape
from ..._spec.planning import Job
from ..._spec.regions import Regions
from ..base import Work, present
from ..dense import DenseBackend, DenseCall
from ..layout import Order
from . import programs, support
from .array import DeviceAllocation, DeviceArray
from .direct import DirectLaunch
from .exchange import as_gpuarray, imported
from .launch.regions import FORWARD_WORK, launch_regions
from .launch.strided import copy_strided, may_overlap
from .programs import Program
from .runtime.context import Context
from .runtime.launcher import Launcher, launcher_for


class DeviceBackend(DenseBackend[DeviceArray, DeviceAllocation, Program]):
    """Serves one call. The first array that it views decides the context and the result's type."""

    _context: Context
    _first_name = ""
    _gives_gpuarrays = False
    _launcher: Launcher | None = None

    def __init__(self, ordinal: int | None = None) -> None:
        self._ordinal = ordinal
        self._views: list[DeviceArray] = []

    def view(self, name: str, array: object) -> DeviceArray:
        """View any library's device array, and note its context and its stream for this call."""
        view = imported(name, array)
        if not self._first_name:
            self._first_name, self._context = name, view.context
            self._gives_gpuarrays = view.of_gpuarray
        if 0 not in view.shape:  # an empty array has no memory, and so no device
            if view.context is not self._context or self._ordinal is not None:
                self._require_same_context(name, view.context)
            self._views.append(view)
            self._launcher = None  # its stream may be another
        return view

    def view_out(self, name: str, array: object) -> DeviceArray:
        view = self.view(name, array)
        if not view.writable:
            raise ValueError(f"{name} is read-only")
        if 0 in view.strides and 0 not in view.shape and _repeats_cells(view):
            raise ValueError(f"{name} has strides {view.strides}, so its elements share memory")
        return view

    def export(self, array: DeviceArray) -> object:
        return as_gpuarray(array) if self._gives_gpuarrays else array

    def reshape(self, array: DeviceArray, shape: Shape) -> DeviceArray:
        return array.reshape(shape)

    def allocation(self, shape: Shape, dtype: DType, order: Order) -> DeviceAllocation:
        return DeviceAllocation.of(shape, dtype, order)

    def allocate(self, allocation: DeviceAllocation) -> DeviceArray:
        return DeviceArray.allocated(self.launcher(), allocation)

    def copy(self, target: DeviceArray, source: DeviceArray) -> None:
        if 0 not in target.shape:
            with self.launcher() as launcher:
                copy_strided(launcher, target, source)

    def is_native(self, array: DeviceArray) -> bool:
        return True  # `imported` refuses the others

    def overlaps(self, first: DeviceArray, second: DeviceArray) -> bool:
        return may_overlap(first, second)

    def address(self, array: DeviceArray) -> int:
        return array.address

    def item(self, array: DeviceArray, index: Shape) -> object:
        offset = sum(position * step for position, step in zip(index, array.strides, strict=True))
        address = array.address + offset
        cell = DeviceArray(array.context, address, (), (), array.dtype, array, array.stream)
        return cell.get()[()]

    def require_support(self, job: Job, arrays: ByRole[DeviceArray]) -> None:
        support.require_support(job, arrays)

    def dense_kernel(
        self,
        geometry: Geometry,
        options: Options,
        types: ByRole[DType],
        in_place: ByRole[DeviceArray],
    ) -> Program:
        aligned = all(array.is_aligned for _, array in in_place.items())
        return programs.program_for(geometry, options, types, aligned)

    def shortcut(
        self, call: DenseCall[DeviceArray, DeviceAllocation, Program], arrays: ByRole[DeviceArray]
    ) -> DirectLaunch | None:
        """There is none for a job that copies an input, or writes gaps or several gradients."""
        results = call.allocations
        if call.copies or results.target is None or results.gaps is not None:
            return None
        return DirectLaunch(present(call.kernel), results.target, results.mask)

    def launch(self, kernel: Program, arrays: ByRole[DeviceArray], key: int) -> int:
        return programs.launch(self.launcher(), kernel, arrays, key)

    def describe(self, kernel: Program | None) -> Work:
        return programs.describe(kernel)

    def launch_regions(self, regions: Regions, arrays: ByRole[DeviceArray], backward: bool) -> int:
        trusts_mask = arrays.mask is not None and arrays.mask.checked
        return launch_regions(self.launcher(), regions, arrays, backward, trusts_mask)

    def describe_regions(self, regions: Regions, arrays: ByRole[DeviceArray]) -> Work:
        return FORWARD_WORK

    def launcher(self) -> Launcher:
        """Give the launcher for the arrays that have been viewed so far."""
        if self._launcher is None:
            self._launcher = launcher_for(self._context, self._views)
        assert self._launcher is not None
        return self._launcher

    def _require_same_context(self, name: str, context: Context) -> None:
        place = f"{name} is on cuda:{context.ordinal}"
        if self._ordinal not in (None, context.ordinal):
            raise ValueError(f"{place}, but device is 'cuda:{self._ordinal}'")
        if context.handle != self._context.handle:
            same_card = context.ordinal == self._context.ordinal
            other = "in another context there" if same_card else f"on cuda:{self._context.ordinal}"
            raise ValueError(f"{place}, but {self._first_name} is {other}")


def _repeats_cells(array: DeviceArray) -> bool:
    """Whether a stride of 0 makes several elements share one address."""
    return any(n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True))
