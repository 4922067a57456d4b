"""The shapes of a job's arrays.

A kernel trusts its operands' sizes, so they are checked here once more, whoever the caller is.
"""

from __future__ import annotations

from .._core import ByRole
from .._spec.dtypes import DType, native
from .._spec.plan import Plan, Shape
from .._spec.planning import Job
from .base import Array, present


def shapes_by_role(plan: Plan, to_outputs: bool) -> ByRole[Shape]:
    cells, outputs = plan.input_shape, plan.output_shape
    source, target = (cells, outputs) if to_outputs else (outputs, cells)
    return ByRole(
        source, target, mask=outputs, x=cells, y=outputs, where=cells, gaps=outputs, weights=cells
    )


def checked_result_shape(job: Job, arrays: ByRole[Array]) -> Shape:
    """Check each array's shape and each `out`'s type, and give the shape of the results."""
    if job.plan is None:
        return _checked_elementwise_shape(job, arrays)
    shapes = shapes_by_role(job.plan, job.options.operation.to_outputs)
    for slot, array in arrays.items():
        _require(slot[0], array, present(shapes[slot]), job.results[slot])
    return present(shapes.target)


def _checked_elementwise_shape(job: Job, arrays: ByRole[Array]) -> Shape:
    count = len(job.options.coeffs) if job.options.reads_x else 0
    if len(arrays.terms) != count:
        raise ValueError(f"there are {len(arrays.terms)} arrays, but the plan has {count}")
    shape = present(arrays.terms[0] if arrays.source is None else arrays.source).shape
    for (role, number), array in arrays.items():
        dtype = present(arrays.terms[0]).dtype if role == "terms" else job.results[role, number]
        _require(role if number is None else f"{role}[{number}]", array, shape, dtype)
    return shape


def _require(name: str, array: Array, shape: Shape, dtype: DType | None) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the plan has shape {shape}")
    if dtype is not None and native(array.dtype) != native(dtype):
        raise ValueError(f"{name} has dtype {array.dtype}, but the plan has dtype {dtype}")
