"""Word the fault by which a kernel refuses a result that its type cannot hold."""

from __future__ import annotations

from .._core import EQUALS_FILL, IS_NAN, POSITION_BITS
from .._spec.dtypes import DType
from .._spec.operations import Options


def position_of(fault: int) -> int:
    return fault % (1 << POSITION_BITS)


def reason_for(fault: int, options: Options, dtype: DType) -> str:
    """The rest of a sentence whose subject is the result."""
    cause = fault >> POSITION_BITS
    if cause == EQUALS_FILL:
        return (
            f"is {options.missing.avoided}, which marks missing cells and so would read as a gap: "
            "pass a fill that no sum has"
        )
    if cause == IS_NAN:
        return (
            f"does not fit dtype {dtype}, because it is NaN: pass a fill for such outputs, or a "
            "floating dtype"
        )
    return f"does not fit dtype {dtype}"
