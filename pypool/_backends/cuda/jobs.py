"""Launch each operation on dense device arrays."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from ..._spec.dtypes import DType
from ..._spec.operations import Operation, Options
from ..._spec.options import eltwise_name
from ..._spec.plan import Geometry
from ..base import Arrays
from ..dense import NO_FAULT, DTypes
from .launch.arguments import integers
from .launch.program import Program
from .planning.planner import program_for
from .runtime.launcher import Launcher
from .runtime.source import Source, cell_type, cells_per_access, source

_TERM = struct.Struct("=QQd")
_MOST_INLINE_TERMS = 8
_UPLOAD_BYTES = 8 * 500  # of one UploadJob (cuda/ops/copy.cu)
_UPLOAD = source(["ops/copy.cu"], "upload", "UploadJob", {}, {})


class Elementwise(NamedTuple):
    """The launches of an elementwise operation (cuda/ops/eltwise.cu)."""

    kernel: Source
    check: Source | None  # of a mask that it reads
    coeffs: tuple[float, ...]
    cells: int
    items: int
    suffix_bytes: int  # scratch for the gradient of a long product

    def unchecked(self) -> Elementwise:
        return self._replace(check=None)

    def run(self, launcher: Launcher, read: list[int], written: list[int]) -> int:
        count, (dy, mask, *terms) = len(self.coeffs), read
        own, gradients = ([dy, mask], written) if dy else (written, [0] * count)
        packed = b"".join(map(_TERM.pack, terms or [0] * count, gradients, self.coeffs))
        inline = count <= _MOST_INLINE_TERMS
        sizes = 0 if self.check is None else 8, 0 if inline else len(packed), self.suffix_bytes
        blocks = [launcher.allocate(size) if size else (0, None) for size in sizes]
        word, table, suffixes = (address for address, _ in blocks)
        with launcher:
            if self.check is not None and not launcher.is_capturing():
                launcher.zero(word, 8)
                launcher.launch(self.check, self.cells, integers(mask, word, self.cells, count))
                if (fault := launcher.first_fault(word)) != NO_FAULT:
                    return fault
            if not inline:
                _upload(launcher, table, packed)
                packed = integers(table, count, suffixes)
            launcher.launch(self.kernel, self.items, integers(*own, self.cells) + packed)
        return NO_FAULT


def _upload(launcher: Launcher, address: int, content: bytes) -> None:
    """As kernels' arguments. A copy would wait, and a graph would not keep what it copies."""
    for start in range(0, len(content), _UPLOAD_BYTES):
        part = content[start : start + _UPLOAD_BYTES]
        job = integers(address + start, len(part) // 8) + part.ljust(_UPLOAD_BYTES, b"\0")
        launcher.launch(_UPLOAD, len(part) // 8, job)


def job_for(
    geometry: Geometry, options: Options, read: DTypes, written: DTypes, aligned: bool
) -> Program | Elementwise:
    source, mask, *others = read
    if options.operation.writes_mask:
        mask = written[1]
    if not options.operation.elementwise:
        x, y, where = [*others, None][:3]
        gaps = [*written, None][2]
        return program_for(geometry, options, aligned, source, written[0], mask, x, y, where, gaps)
    count, cells, operation = len(options.coeffs), geometry.outer, options.operation
    values = written[0] if source is None else source
    inline = count <= _MOST_INLINE_TERMS
    template, suffix_bytes = "eltwise" if source is None else "eltwise_backward", 0
    if operation == Operation.ELTWISE_PROD_BACKWARD and not inline:
        template, suffix_bytes = "product_backward", 8 * count * cells
    lanes = cells_per_access(aligned and not suffix_bytes, values)
    dtypes = others[0] if others else values, values, mask
    kernel = _elementwise(template, eltwise_name(options), count * inline, lanes, *dtypes)
    check = _checking(mask) if operation.reads_mask else None
    return Elementwise(kernel, check, options.coeffs, cells, -(-cells // lanes), suffix_bytes)


def launch(
    launcher: Launcher, job: Program | Elementwise, inputs: Arrays, results: Arrays, key: int
) -> int:
    if inputs[1] is not None and inputs[1].checked:
        job = job.unchecked()
    read = [0 if array is None else array.address for array in inputs]
    written = [0 if array is None else array.address for array in results]
    if isinstance(job, Elementwise):
        return job.run(launcher, read, written)
    source, mask, x, y, where = [*read, 0][:5]
    target, new_mask, gaps = [*written, 0][:3]
    return job.run(launcher, [source, target, mask or new_mask, x, y, where, gaps, 0], key)


def describe(job: Program | Elementwise | None) -> dict[str, Any]:
    kernels, scratch = [], 0
    if isinstance(job, Elementwise):
        kernels, scratch = [job.kernel], job.suffix_bytes
    elif job is not None:
        kernels, scratch = [step.kernel for step in job.steps], sum(s.size for s in job.scratch)
    loop = ", ".join(kernel.name.removeprefix("pypool_") for kernel in kernels)
    return {"backend": "cuda", "loop": loop or None, "scratch_bytes": scratch}


def _elementwise(template: str, op: str, count: int, lanes: int, *dtypes: DType | None) -> Source:
    types = dict(zip(("Source", "Target", "Mask"), map(cell_type, dtypes), strict=True))
    constants = {"op": ("sum", "prod", "max").index(op), "count": count, "lanes": lanes}
    return source(["ops/eltwise.cu"], template, "EltwiseJob<Spec::count>", types, constants)


def _checking(dtype: DType | None) -> Source:
    return source(["ops/eltwise.cu"], "check_winners", "WinnersJob", {"Mask": cell_type(dtype)}, {})
