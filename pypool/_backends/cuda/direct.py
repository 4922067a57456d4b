"""The short way for a call that copies nothing, since the long one outlasts a small kernel."""

from __future__ import annotations

from typing import Any

from ..base import Arrays
from ..dense import NO_FAULT, DenseCall
from .array import DeviceArray
from .exchange import as_gpuarray
from .launch.program import Program
from .runtime.launcher import launcher_for


class DirectLaunch:
    """A window operation on dense arrays, with a source, mask, x and y, and two results."""

    __slots__ = ("_allocation", "_mask_allocation", "_program", "_sizes", "_unchecked")

    def __init__(self, call: DenseCall, inputs: Arrays) -> None:
        self._program: Program = call.job
        self._unchecked = self._program.unchecked()
        self._allocation: Any = call.rooms[0]
        self._mask_allocation: Any = call.rooms[1]
        self._sizes = [(n, a.size * a.dtype.itemsize) for n, a in enumerate(inputs) if a]

    def run(self, arrays: tuple[Any, ...], key: int) -> tuple[Any, Any] | None:
        """On the four inputs and the two outs. Gives the fresh results, if any.

        None stands for an overlap, a mixture of contexts or a fault: the long way deals with them.
        """
        source, mask, x, y, target, new_mask = arrays
        allocation, mask_allocation = self._allocation, self._mask_allocation
        if target is not None and self._meets(target.address, allocation[0], arrays):
            return None
        if new_mask is not None:
            start, size = new_mask.address, mask_allocation[0]
            if self._meets(start, size, arrays) or (
                target is not None and -allocation[0] < target.address - start < size
            ):
                return None
        launcher = launcher_for(source.context, arrays)
        if launcher is None:
            return None
        program = self._unchecked if mask is not None and mask.checked else self._program
        fresh = fresh_mask = None
        if target is None:
            target = fresh = DeviceArray.allocated(launcher, allocation)
        if new_mask is not None:
            mask = new_mask
        elif mask_allocation is not None:
            mask = fresh_mask = DeviceArray.allocated(launcher, mask_allocation)
        slots = [
            source.address,
            target.address,
            0 if mask is None else mask.address,
            0 if x is None else x.address,
            0 if y is None else y.address,
            0,
            0,
            0,
        ]
        if program.run(launcher, slots, key) != NO_FAULT:
            return None
        if source.of_gpuarray:
            return fresh and as_gpuarray(fresh), fresh_mask and as_gpuarray(fresh_mask)
        return fresh, fresh_mask

    def _meets(self, address: int, size: int, inputs: tuple[Any, ...]) -> bool:
        for number, input_size in self._sizes:
            if -input_size < inputs[number].address - address < size:
                return True
        return False


def direct_launch(call: DenseCall, inputs: Arrays, outs: Arrays) -> DirectLaunch | None:
    given = sum(out is not None for out in outs)
    plain = len(inputs) == 4 and len(outs) == 2 and len(call.ready) == given
    if not plain or not isinstance(call.job, Program) or any(call.copies):
        return None
    return None if call.options.keep and not given else DirectLaunch(call, inputs)
