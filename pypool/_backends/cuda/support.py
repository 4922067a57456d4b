"""What the CUDA kernels do not do."""

from __future__ import annotations

import math

from ..._core import ByRole
from ..._spec.dtypes import DType
from ..._spec.edges import padded
from ..._spec.operations import Operation
from ..._spec.plan import Plan
from ..._spec.planning import Job
from ..base import Array, present
from .planning.elementwise import ELEMENTWISE_OPERATIONS
from .planning.recipes import PLAIN_OPERATIONS
from .planning.reducers import REDUCERS_OF_PRESENT
from .planning.separable import takes_weights_along
from .planning.sorting import MOST_SORTED_CELLS, ORDERS

_WITH_KERNELS = {*PLAIN_OPERATIONS, *REDUCERS_OF_PRESENT, *ORDERS, *ELEMENTWISE_OPERATIONS}

# Sorts, footprints, weights and Ranges visit each window afresh, and Ctrl-C cannot stop a kernel.
_MOST_VISITS_PER_CELL, _MOST_VISITS = 4096, 2**38


def require_support(job: Job, arrays: ByRole[Array]) -> None:
    """Raise NotImplementedError if no kernel runs this job on these arrays."""
    dtype = present(arrays.terms[0] if arrays.source is None else arrays.source).dtype
    plan, operation = job.plan, job.options.operation
    if lacking := _lacking(plan, operation, dtype):
        raise _refusal(lacking)
    if plan and not plan.has_ranges and (operation.sorts or plan.footprint or plan.weighs_taps):
        taps = math.prod(min(axis.kernel, padded(axis).length) for axis in plan.windows)
        visits = taps * math.prod(plan.output_shape)
        if (
            plan.weighs_taps
            and operation.to_outputs
            and all(map(takes_weights_along, plan.windows))
        ):
            # The separable loop takes one axis apart from the others.
            visits //= min((axis.kernel for axis in plan.windows if axis.kernel > 1), default=1)
        require_few_visits(operation, math.prod(plan.input_shape), taps, visits)


def require_few_visits(operation: Operation, cells: int, taps: int, visits: int) -> None:
    """Refuse windows of up to so many `taps` that would make so many `visits` to x's `cells`."""
    name = operation.name.lower()
    if operation.sorts and taps > MOST_SORTED_CELLS:
        raise _refusal(f"the {name} of a window of {taps} cells: the limit is {MOST_SORTED_CELLS}")
    if visits > max(_MOST_VISITS, _MOST_VISITS_PER_CELL * cells):
        verb = "sort" if operation.sorts else "visit"
        raise _refusal(
            f"the {name} of windows that would {verb} {visits} cells in all: the limit is "
            f"{_MOST_VISITS}, or {_MOST_VISITS_PER_CELL} for each of x's"
        )


def _refusal(lacking: str) -> NotImplementedError:
    return NotImplementedError(f"the CUDA back end does not take {lacking}")


def _lacking(plan: Plan | None, operation: Operation, dtype: DType) -> str | None:
    """Name what the kernels lack for this call, or give None."""
    name = operation.name.lower()
    if operation not in _WITH_KERNELS:
        return f"the operation {name!r}"
    if plan is None:
        return None
    if len(plan.for_kernel().axes) > 3:
        return "windows over more than 3 axes"
    if len(plan.axes) > 3:
        return "a mask of indices in more than 3 axes: leave those with a kernel of 1 out of axes"
    if dtype.kind in "mMc":
        return f"dtype {dtype}"
    return None
