"""Make the levels of a pyramid on the card, with one call for each. x is copied there once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ..._core import ByRole
from ..._spec.dtypes import BOOL, DType, HostArray, native
from ..._spec.operations import Options
from ..._spec.plan import Plan
from ..._spec.planning import Job
from ..base import Array, present
from ..dense import DenseBackend
from ..layout import memory_order
from ..overlap import Strided
from .array import DeviceArray
from .device_backend import DeviceBackend
from .host_backend import HostBackend
from .support import require_support

A = TypeVar("A", bound=Strided)
Allocation = TypeVar("Allocation")
Kernel = TypeVar("Kernel")


class Levels(NamedTuple):
    """The request for a pyramid."""

    plans: list[Plan]  # one for each level
    first: Options  # of the first level
    later: Options  # of all the others
    dtype: DType  # of every level
    chained: bool  # each level pools the one before, whose gaps are its `where`, and not x
    gives_gaps: bool

    def jobs(self) -> Iterator[Job]:
        """Give the job of each level."""
        results = ByRole(target=self.dtype, gaps=BOOL if self.gives_gaps else None)
        for number, plan in enumerate(self.plans):
            yield Job(plan, self.first if number == 0 else self.later, results)


def require_levels(levels: Levels, x: Array) -> None:
    """Refuse a level that the kernels cannot make, before any is made."""
    for number, job in enumerate(levels.jobs(), 1):
        try:
            require_support(job._replace(plan=present(job.plan).for_kernel()), ByRole(x))
        except NotImplementedError as error:
            if number == 1:
                raise
            remedy = f"Level {number} needs that, so pass levels={number - 1} or fewer"
            raise NotImplementedError(f"{error}. {remedy}") from None


def on_device(
    backend: DeviceBackend,
    levels: Levels,
    inputs: ByRole[DeviceArray],
    outs: Sequence[DeviceArray | None],
) -> Iterator[ByRole[DeviceArray]]:
    """Make each level in turn, in its element of `outs`, or in a new array if that is None.

    The `inputs` are the source and any `where`. Each level is a target, with gaps if it has them.
    """
    inputs = _dense(backend, levels, inputs)
    for job, out in zip(levels.jobs(), outs, strict=True):
        level = backend.compute(job, inputs.replace(target=out))
        yield level
        if levels.chained:
            inputs = ByRole(level.target, where=level.gaps)


def from_host(
    host: HostBackend,
    levels: Levels,
    inputs: ByRole[HostArray],
    outputs: Sequence[ByRole[HostArray]],
) -> None:
    """Make the levels of a NumPy array, and copy each to the arrays that its output has."""
    backend = DeviceBackend(None)
    on_card = _dense(host, levels, inputs).map(lambda each: backend.view("x", host.uploaded(each)))
    made = on_device(backend, levels, on_card, [None] * len(outputs))
    for level, output in zip(made, outputs, strict=True):
        for slot, out in output.items():
            np.copyto(out, present(level[slot]).get())


def _dense(
    backend: DenseBackend[A, Allocation, Kernel], levels: Levels, inputs: ByRole[A]
) -> ByRole[A]:
    """Give the inputs in one memory order that the kernels take, so that no level copies them."""
    x = present(inputs.source)
    order = memory_order(x.shape, x.strides, levels.plans[0].for_kernel().axes)

    def dense(array: A) -> A:
        if backend.is_ready(array, order):
            return array
        copy = backend.empty(array.shape, native(array.dtype), order)
        backend.copy(copy, array)
        return copy

    return inputs.map(dense)
