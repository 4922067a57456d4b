"""The kernels that a call would launch, found without running any."""

import numpy as np

from pypool._backends.cuda.launch.operands import CallOperands
from pypool._backends.cuda.planning.planner import window_program_for
from pypool._backends.layout import memory_order
from pypool._spec.dtypes import compact_mask
from pypool._spec.operations import Operation, Options
from pypool._spec.windows import adaptive, sliding


def geometry_of(shape, window, order=None):
    if "kernel" in window:
        plan = sliding(**window).plan(shape)
    else:
        plan = adaptive(window.get("output_size", 1), window.get("axes")).plan(shape)
    order = order or range(len(shape))
    strides = tuple(-(2 ** (len(shape) - order.index(axis))) for axis in range(len(shape)))
    return plan.geometry(memory_order(shape, strides, plan.axes)), plan.taps


def sources(geometry, options, source, target, mask=None, x=None, y=None):
    named = {"source": source, "target": target, "mask": mask, "x": x, "y": y}
    dtypes = CallOperands(**{name: np.dtype(dtype) for name, dtype in named.items() if dtype})
    return window_program_for(geometry, options, True, dtypes).kernels


def step(op, geometry, taps, dtype="float32"):
    """The kernels of a layer's forward pass, and those of its backward pass."""
    real = Operation.AVERAGE.result_dtype(np.dtype(dtype)).name
    if op == "avg":
        forward = sources(geometry, Options(Operation.AVERAGE), dtype, real)
        return forward, sources(geometry, Options(Operation.AVERAGE_BACKWARD), real, real)
    mask = compact_mask(taps).name
    forward = sources(geometry, Options(Operation.EXTREMUM, compact_mask=True), dtype, dtype, mask)
    return forward, sources(
        geometry, Options(Operation.EXTREMUM_BACKWARD, compact_mask=True), real, real, mask
    )
