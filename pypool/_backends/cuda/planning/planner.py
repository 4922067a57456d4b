"""Turn a geometry and its options into a program, with the narrowest indices that will do."""

from __future__ import annotations

from ...._core import ByRole
from ...._spec.dtypes import BOOL, UINT8, DType
from ...._spec.edges import padded
from ...._spec.operations import Options
from ...._spec.plan import Geometry
from ..launch.operands import operands_of
from ..launch.program import WindowProgram
from .builder import Builder
from .missing import needs_stage, stage_arguments
from .recipes import Recipes
from .stages import Stages
from .windows import largest_number, simplified

# Below this, indices are 32 bits wide, and a step past the end cannot overflow.
NARROW_LIMIT = 2**30


def window_program_for(
    geometry: Geometry, options: Options, dtypes: ByRole[DType], aligned: bool
) -> WindowProgram:
    """Plan the launches of a window operation on dense arrays of these `dtypes`."""
    operands = operands_of(dtypes)
    if options.operation.adds and dtypes.target == BOOL:
        # A pyramid of booleans keeps its type, and a rounded mean of them is the byte 0 or 1.
        operands = operands._replace(target=operands.target._replace(dtype=UINT8))
    depth, height, width = map(padded, geometry.windows)
    with_padding = geometry._replace(windows=(depth, height, width))

    def with_indices_of(bits: int) -> WindowProgram:
        if needs_stage(geometry, options, operands):
            stage = stage_arguments(geometry, options, operands, bits)
            builder = Builder(with_padding, options, bits, stage)
            Stages(builder, geometry, operands, aligned).add_launches()
        else:
            builder = Builder(geometry, options, bits)
            Recipes(builder, operands, aligned).add_launches()
        return builder.finished()

    if largest_number(simplified(with_padding)) < NARROW_LIMIT:
        program = with_indices_of(32)
        if all(step.items < NARROW_LIMIT for step in program.steps):
            return program
    return with_indices_of(64)
