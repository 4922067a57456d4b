"""Word the fault that a kernel reports: a bad mask entry, a bad input or a refused result."""

from __future__ import annotations

import numpy as np

from .._core import EQUALS_FILL, IS_NAN, POSITION_BITS
from .._spec.dtypes import DType
from .._spec.operations import Options
from .._spec.plan import Shape
from .._spec.planning import Job
from .layout import Order

NO_FAULT = -1


def position_of(fault: int) -> int:
    return fault % (1 << POSITION_BITS)


def index_of(fault: int, shape: Shape, order: Order) -> Shape:
    """The fault's place in an array whose axes the kernel saw in this order."""
    in_memory = np.unravel_index(position_of(fault), [shape[axis] for axis in order])
    return tuple(int(in_memory[order.index(axis)]) for axis in range(len(order)))


def cause_of(fault: int) -> int:
    return fault >> POSITION_BITS


def reason_for(fault: int, options: Options, dtype: DType) -> str:
    """The rest of a sentence whose subject is the result."""
    cause = cause_of(fault)
    if cause == EQUALS_FILL:
        return (
            f"is {options.missing.avoided}, which marks missing cells and so would read as a gap: "
            "pass a fill that no sum has"
        )
    if cause == IS_NAN and not options.operation.blends:
        return f"has no cell, and dtype {dtype} has no NaN to say so: pass a fill"
    if cause == IS_NAN:
        return (
            f"does not fit dtype {dtype}, because it is NaN: pass a fill for such outputs, or a "
            "floating dtype"
        )
    return f"does not fit dtype {dtype}"


def refused_result(fault: int, options: Options, index: Shape, dtype: DType) -> str:
    return f"the {options.noun} for the output at {index} {reason_for(fault, options, dtype)}"


def bad_weight(index: Shape, value: object) -> str:
    return (
        f"weights must be finite and not negative, but the cell at {index} has the weight {value}"
    )


def bad_entry(job: Job, index: Shape, value: object) -> str:
    """The message for an entry of the mask, or of the x of stochastic pooling."""
    operation = job.options.operation
    entry = f"{'mask' if operation.reads_mask else 'x'}[{', '.join(map(str, index))}] is {value}"
    if not operation.reads_mask:
        return f"{entry}, but stochastic pooling needs finite values that are not negative"
    if job.plan is None:
        return f"{entry}, not -1 or the number of one of {len(job.options.coeffs)} inputs"
    if operation.mask_in_window:
        return f"{entry}, which is neither -1 nor the index of a cell in that output's window"
    return f"{entry}, which is neither -1 nor an index below {job.plan.cells}"
