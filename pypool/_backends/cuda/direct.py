"""A shortcut for a call that copies nothing.

`DenseBackend.run` takes longer on the host than a small kernel takes on the card.
"""

from __future__ import annotations

from typing import Any

from ..dense import NO_FAULT, DenseCall
from .array import DeviceAllocation, DeviceArray
from .exchange import as_gpuarray
from .programs import DeviceArrays
from .launch.operands import addresses_of
from .launch.program import WindowProgram
from .runtime.launcher import launcher_for


class DirectLaunch:
    """Runs a prepared window operation on dense arrays, without `where` or `gaps`."""

    __slots__ = ("_input_sizes", "_new_mask", "_program", "_target", "_unchecked")

    def __init__(self, call: DenseCall, inputs: DeviceArrays) -> None:
        target, new_mask = call.rooms
        assert isinstance(target, DeviceAllocation)
        assert new_mask is None or isinstance(new_mask, DeviceAllocation)
        self._target, self._new_mask = target, new_mask
        self._program: WindowProgram = call.job
        self._unchecked = self._program.unchecked()
        self._input_sizes = [  # the position of each input that is present, and its bytes
            (position, array.size * array.dtype.itemsize)
            for position, array in enumerate(inputs)
            if array is not None
        ]

    def run(self, arrays: DeviceArrays, key: int) -> tuple[Any, Any] | None:
        """Launch on `arrays`, which are the four inputs and then the caller's two outs.

        It allocates the results for which there is no out, and gives the target and the mask that
        it allocated, as PyCUDA's arrays if the source is one. It gives None if an out overlaps
        another array, the contexts differ or a kernel reports a fault. The caller must then use
        `DenseBackend.run`, which handles those cases.
        """
        source, mask, x, y, target, new_mask = arrays
        assert source is not None
        if target is not None and self._overlaps_input(target.address, self._target.size, arrays):
            return None
        if new_mask is not None:
            assert self._new_mask is not None
            start, size = new_mask.address, self._new_mask.size
            if self._overlaps_input(start, size, arrays):
                return None
            if target is not None and -self._target.size < target.address - start < size:
                return None
        launcher = launcher_for(source.context, arrays)
        if launcher is None:
            return None
        program = self._unchecked if mask is not None and mask.checked else self._program
        fresh = fresh_mask = None
        if target is None:
            target = fresh = DeviceArray.allocated(launcher, self._target)
        if new_mask is not None:
            mask = new_mask
        elif self._new_mask is not None:
            mask = fresh_mask = DeviceArray.allocated(launcher, self._new_mask)
        addresses = addresses_of(source=source, target=target, mask=mask, x=x, y=y)
        if program.run(launcher, addresses, key) != NO_FAULT:
            return None
        if source.of_gpuarray:
            return fresh and as_gpuarray(fresh), fresh_mask and as_gpuarray(fresh_mask)
        return fresh, fresh_mask

    def _overlaps_input(self, address: int, size: int, arrays: DeviceArrays) -> bool:
        for position, input_size in self._input_sizes:
            array = arrays[position]
            if array is not None and -input_size < array.address - address < size:
                return True
        return False


def direct_launch(call: DenseCall, inputs: DeviceArrays, outs: DeviceArrays) -> DirectLaunch | None:
    """Give the shortcut for a prepared call, or None if the call needs `DenseBackend.run`."""
    if not isinstance(call.job, WindowProgram) or len(inputs) != 4 or len(outs) != 2:
        return None
    given = sum(out is not None for out in outs)
    if any(call.copies) or len(call.ready) != given or (call.options.keep and not given):
        return None
    return DirectLaunch(call, inputs)
