"""What the CUDA kernels do not do."""

from __future__ import annotations

import math

from ..._spec.dtypes import DType
from ..._spec.edges import padded
from ..._spec.operations import Options
from ..._spec.plan import Plan
from ..base import Arrays, Results
from .programs import named
from .planning.sorting import MOST_SORTED_CELLS, ORDERS

# Each window is sorted afresh, and Ctrl-C cannot stop a kernel.
_MOST_VISITS_PER_CELL, _MOST_VISITS = 4096, 2**38


def require_support(plan: Plan | None, options: Options, inputs: Arrays, results: Results) -> None:
    """Serve as `DenseBackend.require_support`. Elementwise operations have no plan and no limit."""
    if plan is not None:
        source = named(inputs, results).source
        assert source is not None
        require_supported(plan, options, source.dtype)


def require_supported(plan: Plan, options: Options, dtype: DType) -> None:
    """Raise NotImplementedError if no kernel runs this operation on a source of this `dtype`."""
    if lacking := _lacking(plan, options, dtype):
        raise NotImplementedError(f"the CUDA back end does not take {lacking}")


def _lacking(plan: Plan, options: Options, dtype: DType) -> str | None:
    """Name what the kernels lack for this call, or give None."""
    if len(plan.for_kernel().axes) > 3:
        return "windows over more than 3 axes"
    if len(plan.axes) > 3:
        return "a mask of indices in more than 3 axes: leave those with a kernel of 1 out of axes"
    if dtype.kind in "mMc":
        return f"dtype {dtype}"
    if options.operation not in ORDERS:
        return None
    name = options.operation.name.lower()
    taps = math.prod(min(axis.kernel, padded(axis).length) for axis in plan.windows)
    if taps > MOST_SORTED_CELLS:
        return f"the {name} of a window of {taps} cells: the limit is {MOST_SORTED_CELLS}"
    visits, cells = taps * math.prod(plan.output_shape), math.prod(plan.input_shape)
    if visits > max(_MOST_VISITS, _MOST_VISITS_PER_CELL * cells):
        return (
            f"the {name} of windows that would sort {visits} cells in all: the limit is "
            f"{_MOST_VISITS}, or {_MOST_VISITS_PER_CELL} for each of x's"
        )
    return None
