"""Choose the kernels of an elementwise operation (cuda/ops/eltwise.cu)."""

from __future__ import annotations

from typing import NamedTuple

from ...._core import ByRole
from ...._spec.dtypes import DType
from ...._spec.operations import Operation, Options
from ...._spec.options import eltwise_name
from ...base import present
from ..launch.elementwise import MOST_INLINE_TERMS, ElementwiseProgram
from ..runtime.source import Source, cell_type, cells_per_access, source

_OPERATIONS = ("sum", "prod", "max")  # in the order of the kernels' enum

_FORWARD = [Operation.named(f"ELTWISE_{name.upper()}") for name in _OPERATIONS]
ELEMENTWISE_OPERATIONS = (*_FORWARD, *(operation.gradient for operation in _FORWARD))


class ElementwiseTypes(NamedTuple):
    terms: DType
    values: DType  # of the result going forward, and of dy and the gradients going backward
    mask: DType | None = None


def elementwise_program_for(
    cells: int, options: Options, types: ByRole[DType], aligned: bool
) -> ElementwiseProgram:
    """Plan an operation on arrays of so many `cells`. `aligned` allows wide loads and stores."""
    backward = types.source is not None  # which is dy
    values = present(types.source if backward else types.target)
    # The gradient of a sum or a max reads no terms.
    dtypes = ElementwiseTypes(
        present(types.terms[0]) if types.terms else values, values, types.mask
    )
    count = len(options.coeffs)
    inline_terms = count if count <= MOST_INLINE_TERMS else 0
    template = "eltwise_backward" if backward else "eltwise"
    lanes, scratch_bytes = cells_per_access(aligned, dtypes.values), 0
    if backward and options.reads_x and not inline_terms:
        template, lanes, scratch_bytes = "product_backward", 1, 8 * count * cells
    return ElementwiseProgram(
        kernel=elementwise_kernel(template, eltwise_name(options), inline_terms, lanes, dtypes),
        check=checking_kernel(dtypes.mask) if options.operation.reads_mask else None,
        coeffs=options.coeffs,
        cells=cells,
        items=-(-cells // lanes),
        scratch_bytes=scratch_bytes,
    )


def elementwise_kernel(
    template: str, operation: str, inline_terms: int, lanes: int, dtypes: ElementwiseTypes
) -> Source:
    """Write a kernel whose threads take `lanes` cells each.

    If `inline_terms` is 0, it reads any number of terms from a table.
    """
    types = {
        "Source": cell_type(dtypes.terms),
        "Target": cell_type(dtypes.values),
        "Mask": cell_type(dtypes.mask),
    }
    constants = {"op": _OPERATIONS.index(operation), "count": inline_terms, "lanes": lanes}
    return source(["ops/eltwise.cu"], template, "EltwiseJob<Spec::count>", types, constants)


def checking_kernel(mask: DType | None) -> Source:
    """Write the kernel that reports a mask entry which is neither -1 nor the number of a term."""
    return source(["ops/eltwise.cu"], "check_winners", "WinnersJob", {"Mask": cell_type(mask)}, {})
