"""Launch an elementwise sum, product or max, or its gradient (cuda/ops/eltwise.cu)."""

from __future__ import annotations

import struct
from typing import NamedTuple

from ...._core import ByRole
from ...faults import NO_FAULT
from ..runtime.launcher import FAULT_WORD, Launcher
from ..runtime.source import Source, source
from .arguments import integers
from .operands import Addressed

# Up to this many terms travel in the kernel's argument. More lie in a table in device memory.
MOST_INLINE_TERMS = 8

UPLOAD = source(["ops/copy.cu"], "upload", "UploadJob", {}, {})
_UPLOAD_BYTES = 8 * 500  # of one UploadJob
_TERM = struct.Struct("=QQd")  # the addresses of an input and of its gradient, and a coefficient


class ElementwiseProgram(NamedTuple):
    """The launches of an operation. It serves any dense arrays of the planned size and types."""

    kernel: Source
    check: Source | None  # the kernel that checks a mask before it is read
    coeffs: tuple[float, ...]  # one for each term
    cells: int
    items: int  # the number of threads that the kernel has work for
    scratch_bytes: int  # for the partial products in the gradient of a long product

    @property
    def kernels(self) -> list[Source]:
        """The kernels that `explain` names."""
        return [self.kernel]

    def unchecked(self) -> ElementwiseProgram:
        """Give the launches without the check of the mask, and so without that wait."""
        return self._replace(check=None)

    def run(self, launcher: Launcher, arrays: ByRole[Addressed], key: int) -> int:
        """Launch on `arrays`. Give NO_FAULT, or the offset of the mask's first bad entry.

        No elementwise operation draws at random, so `key` is not used.
        """
        count, mask = len(self.coeffs), _address(arrays.mask)
        absent = [None] * count
        inputs = map(_address, arrays.terms or absent)
        gradients = map(_address, arrays.gradients or absent)
        terms = b"".join(map(_TERM.pack, inputs, gradients, self.coeffs))
        inline = count <= MOST_INLINE_TERMS
        word = launcher.allocate(0 if self.check is None else FAULT_WORD.size)
        table = launcher.allocate(0 if inline else len(terms))
        suffixes = launcher.allocate(self.scratch_bytes)
        with launcher:
            if self.check is not None and not launcher.is_capturing():
                launcher.zero(word.address, FAULT_WORD.size)
                argument = integers(mask, word.address, self.cells, count)
                launcher.launch(self.check, self.cells, argument)
                if (fault := launcher.first_fault(word.address)) != NO_FAULT:
                    return fault
            if not inline:
                _upload(launcher, table.address, terms)
                terms = integers(table.address, count, suffixes.address)
            head = integers(_address(arrays.target), _address(arrays.source), mask, self.cells)
            launcher.launch(self.kernel, self.items, head + terms)
        return NO_FAULT


def _address(array: Addressed | None) -> int:
    return 0 if array is None else array.address


def _upload(launcher: Launcher, address: int, content: bytes) -> None:
    """Write `content` to device memory, by passing it as the argument of kernels.

    A copy from the host would wait, and a captured graph would not keep the bytes that it copies.
    """
    for start in range(0, len(content), _UPLOAD_BYTES):
        part = content[start : start + _UPLOAD_BYTES]
        argument = integers(address + start, len(part) // 8) + part.ljust(_UPLOAD_BYTES, b"\0")
        launcher.launch(UPLOAD, len(part) // 8, argument)
