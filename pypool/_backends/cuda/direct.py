"""The shortcut for a call that copies nothing.

`DenseBackend.run` takes longer on the host than a small kernel takes on the card.
"""

from __future__ import annotations

from ..._core import ByRole
from ..faults import NO_FAULT
from .array import DeviceAllocation, DeviceArray
from .programs import Program
from .runtime.launcher import launcher_for


class DirectLaunch:
    """Runs a program that writes a target and perhaps a mask, on arrays that are all dense."""

    __slots__ = ("_new_mask", "_program", "_target", "_unchecked")

    def __init__(
        self, program: Program, target: DeviceAllocation, new_mask: DeviceAllocation | None
    ) -> None:
        self._program, self._unchecked = program, program.unchecked()
        self._target, self._new_mask = target, new_mask

    def run(self, arrays: ByRole[DeviceArray], key: int, /) -> ByRole[DeviceArray] | None:
        """Allocate the results that are not given, launch the program, and give all the arrays.

        It gives None if an `out` overlaps another array, the contexts differ or a kernel reports a
        fault. `DenseBackend.run` then handles the call.
        """
        source, target, mask, terms = arrays.source, arrays.target, arrays.mask, arrays.terms
        x, y, where, weights = arrays.x, arrays.y, arrays.where, arrays.weights
        inputs = (source, *terms, x, y, where, weights)
        if target is not None and _overlaps_any(target, (*inputs, mask)):
            return None
        if mask is not None and self._new_mask is not None and _overlaps_any(mask, inputs):
            return None
        first = source or terms[0]
        assert first is not None
        launcher = launcher_for(first.context, (*inputs, mask, target))
        if launcher is None:
            return None
        program = self._unchecked if mask is not None and mask.checked else self._program
        if target is None:
            target = DeviceArray.allocated(launcher, self._target)
        if mask is None and self._new_mask is not None:
            mask = DeviceArray.allocated(launcher, self._new_mask)
        results = ByRole(source, target, mask, x, y, where, None, weights, terms, (), arrays.ranges)
        return results if program.run(launcher, results, key) == NO_FAULT else None


def _overlaps_any(out: DeviceArray, others: tuple[DeviceArray | None, ...]) -> bool:
    """Whether a dense array shares memory with any of some other dense arrays."""
    size = out.nbytes
    for other in others:
        if other is not None and -other.nbytes < other.address - out.address < size:
            return True
    return False
