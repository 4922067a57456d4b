"""The kernels that a call would launch, found without running any."""

import numpy as np

from pypool._backends.cuda.planning.planner import window_program_for
from pypool._backends.layout import memory_order
from pypool._core import ByRole
from pypool._spec.operations import Operation, Options
from pypool._spec.planning import STORED, cell_types, mask_type
from pypool._spec.windows import adaptive, sliding


def geometry_of(shape, window, order=None):
    if "kernel" in window:
        plan = sliding(**window).plan(shape)
    else:
        plan = adaptive(window.get("output_size", 1), window.get("axes")).plan(shape)
    order = order or range(len(shape))
    strides = tuple(-(2 ** (len(shape) - order.index(axis))) for axis in range(len(shape)))
    return plan.geometry(memory_order(shape, strides, plan.axes)), plan


def sources(geometry, options, source, target, mask=None, x=None, y=None):
    named = {"source": source, "target": target, "mask": mask, "x": x, "y": y}
    dtypes = ByRole(**{name: np.dtype(dtype) for name, dtype in named.items() if dtype})
    return window_program_for(geometry, options, dtypes, aligned=True).kernels


def mean_dtype(dtype):
    return cell_types(Options(Operation.AVERAGE), np.dtype(dtype)).target


def step(op, geometry, plan, dtype="float32"):
    """The kernels of a layer's forward pass, and those of its backward pass."""
    real = mean_dtype(dtype).name
    if op == "avg":
        forward = sources(geometry, Options(Operation.AVERAGE), dtype, real)
        return forward, sources(geometry, Options(Operation.AVERAGE_BACKWARD), real, real)
    mask = mask_type(plan, STORED).name
    forward = sources(geometry, Options(Operation.EXTREMUM, compact_mask=True), dtype, dtype, mask)
    return forward, sources(
        geometry, Options(Operation.EXTREMUM_BACKWARD, compact_mask=True), real, real, mask
    )
