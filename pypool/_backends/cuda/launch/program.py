"""A window operation as a sequence of launches, and how to run one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...dense import NO_FAULT
from ..runtime.launcher import Launcher
from ..runtime.source import Source
from .arguments import CALL_MEMBERS

# Slots in a run's list of addresses. Scratch memory follows them.
SOURCE, TARGET, MASK, X, Y, WHERE, GAPS, NULL = range(8)
FIRST_SCRATCH = NULL + 1

_MASK_CHECK = "pypool_check_mask"  # without it, a bad entry counts as -1


class Scratch(NamedTuple):
    size: int
    zeroed: bool


class Step(NamedTuple):
    kernel: Source
    items: int
    pointers: Callable[[list[int]], Sequence[int]]  # picks Job's pointers from the slots
    members: bytes  # the rest of the kernel's argument
    fault_slot: int | None  # where it reports bad input, which ends the program


class Program(NamedTuple):
    steps: tuple[Step, ...]
    scratch: tuple[Scratch, ...]

    def unchecked(self) -> Program:
        """The same for a mask that needs no check, so that nothing waits for one."""
        words = [step.fault_slot for step in self.steps if step.kernel.name == _MASK_CHECK]
        if not words:
            return self
        slots = enumerate(self.scratch, FIRST_SCRATCH)
        return Program(
            tuple(step for step in self.steps if step.kernel.name != _MASK_CHECK),
            tuple(Scratch(0, False) if slot in words else scratch for slot, scratch in slots),
        )

    def run(self, launcher: Launcher, slots: list[int], key: int) -> int:
        """Launch on the addresses of the slots up to NULL, and give NO_FAULT or an offset."""
        steps, scratch = self.steps, self.scratch
        if scratch:
            blocks = [launcher.allocate(size) if size else (0, None) for size, _ in scratch]
            slots = [*slots, *(address for address, _ in blocks)]
        with launcher:
            if scratch:
                if any(step.fault_slot for step in steps) and launcher.is_capturing():
                    steps, scratch = self._for_graphs()
                for (size, zeroed), address in zip(scratch, slots[FIRST_SCRATCH:], strict=True):
                    if zeroed:
                        launcher.zero(address, size)
            for kernel, items, pointers, members, fault_slot in steps:
                launcher.launch(kernel, items, CALL_MEMBERS.pack(*pointers(slots), key) + members)
                if fault_slot is not None:
                    fault = launcher.first_fault(slots[fault_slot])
                    if fault != NO_FAULT:
                        return fault
        return NO_FAULT

    def _for_graphs(self) -> Program:
        program = self.unchecked()
        if any(step.fault_slot for step in program.steps):
            raise RuntimeError(
                "this call cannot be captured in a CUDA graph: it must wait for the card to check "
                "its cells, as stochastic pooling does, or that a sum fits its integer type, or "
                "that an integer result has no gap. Passing a fill avoids the last of these"
            )
        return program
