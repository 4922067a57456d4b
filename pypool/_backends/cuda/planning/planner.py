"""Turn a geometry and its options into a program, with the narrowest indices that will do."""

from __future__ import annotations

import numpy as np

from ...._spec.dtypes import BOOL, UINT8, DType
from ...._spec.edges import padded
from ...._spec.operations import Operation, Options
from ...._spec.plan import Geometry
from ..launch.program import Program
from .builder import Builder, Operand, Operands
from .missing import needs_stage, stage_arguments
from .recipes import Recipes
from .stages import Stages
from .windows import largest_number, simplified

# Below this, indices are 32 bits wide, and a step past the end cannot overflow.
NARROW_LIMIT = 2**30


def program_for(
    geometry: Geometry, options: Options, aligned: bool, *dtypes: DType | None
) -> Program:
    """`dtypes` are those of source, target, mask, x, y, where and gaps.

    `aligned` allows wide accesses.
    """
    operands = Operands(
        *(Operand() if dtype is None else Operand(n, dtype) for n, dtype in enumerate(dtypes))
    )
    if options.operation == Operation.AVERAGE and operands.target.dtype == BOOL:
        operands = operands._replace(target=operands.target._replace(dtype=UINT8))  # in a pyramid
    depth, height, width = map(padded, geometry.windows)
    with_padding = geometry._replace(windows=(depth, height, width))

    def with_indices_of(bits: int) -> Program:
        if not needs_stage(geometry, options, operands):
            return Recipes(Builder(geometry, options, bits), operands, aligned).program()
        stage = stage_arguments(geometry, options, np.dtype(operands.target.dtype), bits)
        builder = Builder(with_padding, options, bits, stage)
        return Stages(builder, geometry, operands, aligned).program()

    if largest_number(simplified(with_padding)) < NARROW_LIMIT:
        program = with_indices_of(32)
        if all(step.items < NARROW_LIMIT for step in program.steps):
            return program
    return with_indices_of(64)
