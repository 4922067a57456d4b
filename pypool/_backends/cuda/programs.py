"""Choose, launch and describe the program of a job, for both CUDA back ends."""

from __future__ import annotations

import math
from functools import partial

from ..._core import ByRole
from ..._spec.dtypes import DType
from ..._spec.operations import Options
from ..._spec.plan import Geometry
from ..base import Work
from . import support
from .array import DeviceArray
from .launch.elementwise import ElementwiseProgram
from .launch.listed import ListedProgram
from .launch.program import WindowProgram
from .planning.elementwise import elementwise_program_for
from .planning.planner import window_program_for
from .planning.windows import has_ranges
from .runtime.launcher import Launcher

Program = WindowProgram | ListedProgram | ElementwiseProgram


def program_for(
    geometry: Geometry, options: Options, types: ByRole[DType], aligned: bool
) -> Program:
    """Choose the launches for dense arrays of these types.

    `aligned` says that every array starts on a multiple of 16 bytes, which allows wide accesses.
    """
    if options.operation.elementwise:
        return elementwise_program_for(geometry.outer, options, types, aligned)
    if not has_ranges(geometry):
        return window_program_for(geometry, options, types, aligned)
    plan = partial(window_program_for, options=options, dtypes=types, aligned=aligned)
    cells = geometry.outer * math.prod(axis.length for axis in geometry.windows) * geometry.inner
    limits = partial(support.require_few_visits, options.operation, cells)
    return ListedProgram(geometry, options.operation, plan, limits)


def launch(launcher: Launcher, program: Program, arrays: ByRole[DeviceArray], key: int) -> int:
    """Run `program`, and give NO_FAULT or its first fault. pypool's own masks are not checked."""
    if arrays.mask is not None and arrays.mask.checked:
        program = program.unchecked()
    return program.run(launcher, arrays, key)


def describe(program: Program | None) -> Work:
    """Give the fields of an Explanation. There is no program if the result is empty."""
    if program is None:
        return {"backend": "cuda", "loop": None, "scratch_bytes": 0}
    loop = ", ".join(kernel.name.removeprefix("pypool_") for kernel in program.kernels)
    return {"backend": "cuda", "loop": loop, "scratch_bytes": program.scratch_bytes}
