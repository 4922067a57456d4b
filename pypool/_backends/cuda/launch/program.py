"""A window operation as a sequence of launches, and how to run one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...._core import ByRole
from ...faults import NO_FAULT
from ..runtime.launcher import Launcher
from ..runtime.source import Source
from .arguments import CALL_MEMBERS
from .operands import FIRST_SCRATCH, Addressed, addresses_of

_MASK_CHECK = "pypool_check_mask"  # without it, a bad entry counts as -1


class Scratch(NamedTuple):
    """A block of memory that lives for one run of a program."""

    size: int  # in bytes
    zeroed: bool


class Step(NamedTuple):
    """One launch of a kernel."""

    kernel: Source
    items: int  # the number of threads that it has work for
    pointers: Callable[[list[int]], Sequence[int]]  # picks its pointers from a run's addresses
    members: bytes  # the rest of the kernel's argument
    fault_slot: int | None  # where it reports bad input, which ends the program


class WindowProgram(NamedTuple):
    """The launches of an operation. It serves any dense arrays of the planned shapes and types."""

    steps: tuple[Step, ...]
    scratch: tuple[Scratch, ...]  # for the slots from FIRST_SCRATCH on

    @property
    def kernels(self) -> list[Source]:
        return [step.kernel for step in self.steps]

    @property
    def scratch_bytes(self) -> int:
        return sum(scratch.size for scratch in self.scratch)

    def unchecked(self) -> WindowProgram:
        """Give the program without the launch that checks its mask, and so without that wait."""
        words = [step.fault_slot for step in self.steps if step.kernel.name == _MASK_CHECK]
        if not words:
            return self
        slots = enumerate(self.scratch, FIRST_SCRATCH)
        return WindowProgram(
            tuple(step for step in self.steps if step.kernel.name != _MASK_CHECK),
            tuple(Scratch(0, False) if slot in words else scratch for slot, scratch in slots),
        )

    def run(self, launcher: Launcher, arrays: ByRole[Addressed], key: int, ranges: int = 0) -> int:
        """Allocate the scratch memory, and launch each step on `arrays`.

        `key` is that of stochastic pooling's draws, and `ranges` is the address of any bounds. The
        host waits only after a step that can report a fault. The result is NO_FAULT, or the first
        fault, which holds the offset of the element that was refused.
        """
        program, addresses = self, addresses_of(arrays, ranges)
        if self.scratch:
            blocks = [launcher.allocate(scratch.size) for scratch in self.scratch]
            addresses += [block.address for block in blocks]
        with launcher:
            if self.scratch:
                if self._waits() and launcher.is_capturing():
                    program = self._for_graphs()
                for slot, scratch in enumerate(program.scratch, FIRST_SCRATCH):
                    if scratch.zeroed:
                        launcher.zero(addresses[slot], scratch.size)
            for step in program.steps:
                argument = CALL_MEMBERS.pack(*step.pointers(addresses), key) + step.members
                launcher.launch(step.kernel, step.items, argument)
                if step.fault_slot is not None:
                    fault = launcher.first_fault(addresses[step.fault_slot])
                    if fault != NO_FAULT:
                        return fault
        return NO_FAULT

    def _waits(self) -> bool:
        return any(step.fault_slot is not None for step in self.steps)

    def _for_graphs(self) -> WindowProgram:
        """Give a program that never waits for the card, as a graph's capture requires."""
        program = self.unchecked()
        if program._waits():
            raise RuntimeError(
                "this call cannot be captured in a CUDA graph: it must wait for the card to check "
                "its cells, as stochastic pooling does, or that a sum fits its integer type, or "
                "that an integer result has no gap. Passing a fill avoids the last of these"
            )
        return program
