"""Plan, launch and describe the jobs of both CUDA back ends.

The back ends get their operands as lists, in the order that `Backend` documents. This file gives
them names, and the code that it calls takes them only by name.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from ..._spec.dtypes import DType
from ..._spec.operations import Options
from ..._spec.plan import Geometry
from ..dense import DTypes
from .array import DeviceArray
from .launch.elementwise import ElementwiseProgram, ElementwiseAddresses
from .launch.operands import CallOperands, addresses_of
from .launch.program import WindowProgram
from .planning.elementwise import ElementwiseTypes, elementwise_program_for
from .planning.planner import window_program_for
from .runtime.launcher import Launcher

Job = WindowProgram | ElementwiseProgram
DeviceArrays = Sequence[DeviceArray | None]

T = TypeVar("T")


def job_for(
    geometry: Geometry, options: Options, read: DTypes, written: DTypes, aligned: bool
) -> Job:
    """Plan the launches for dense arrays of these dtypes. `aligned` allows wide accesses."""
    if not options.operation.elementwise:
        return window_program_for(geometry, options, aligned, named(read, written))
    dy, mask, *terms = read
    values: DType | None = dy
    if dy is None:
        values, mask = written
    assert values is not None
    term = terms[0] if terms else values  # the gradient of a sum or a max reads no terms
    assert term is not None
    dtypes = ElementwiseTypes(terms=term, values=values, mask=mask)
    return elementwise_program_for(
        geometry.outer, options, dtypes, aligned, backward=dy is not None
    )


def launch(
    launcher: Launcher, job: Job, inputs: DeviceArrays, results: DeviceArrays, key: int
) -> int:
    """Run `job`, which reads `inputs` and writes `results`. Give NO_FAULT or the first fault."""
    _, mask, *_ = inputs
    if mask is not None and mask.checked:
        job = job.unchecked()
    if isinstance(job, WindowProgram):
        given = named(inputs, results)
        addresses = addresses_of(
            source=given.source,
            target=given.target,
            mask=given.mask,
            x=given.x,
            y=given.y,
            where=given.where,
            gaps=given.gaps,
        )
        return job.run(launcher, addresses, key)
    dy, old_mask, *terms = map(_address, inputs)
    if job.backward:
        gradients = [_address(result) for result in results]
        arrays = ElementwiseAddresses(terms=terms, mask=old_mask, dy=dy, gradients=gradients)
    else:
        result, new_mask = map(_address, results)
        arrays = ElementwiseAddresses(terms=terms, mask=new_mask, result=result)
    return job.run(launcher, arrays)


def describe(job: Job | None) -> dict[str, object]:
    """Give the fields of an Explanation. There is no job if the result is empty."""
    if job is None:
        return {"backend": "cuda", "loop": None, "scratch_bytes": 0}
    loop = ", ".join(kernel.name.removeprefix("pypool_") for kernel in job.kernels)
    return {"backend": "cuda", "loop": loop, "scratch_bytes": job.scratch_bytes}


def named(inputs: Sequence[T | None], results: Sequence[T | None]) -> CallOperands[T]:
    """Name the operands of a window operation. The lists may end before `where` and `gaps`."""
    source, old_mask, x, y, where, *_ = *inputs, None
    target, new_mask, gaps, *_ = *results, None
    mask = new_mask if old_mask is None else old_mask  # no operation has both
    return CallOperands(source=source, target=target, mask=mask, x=x, y=y, where=where, gaps=gaps)


def _address(array: DeviceArray | None) -> int:
    return 0 if array is None else array.address
