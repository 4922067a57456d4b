"""Several quantiles from one sort of each window, which the loop for ranges can give."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._core import ByRole, PreparedJob, prepared
from ..._spec.dtypes import BOOL, HostArray
from ..._spec.operations import Options
from ..._spec.plan import Axis, Plan
from ..._spec.planning import Job
from ..._spec.ranges import Ranges, adopted
from ..base import present
from ..faults import NO_FAULT
from .backend import CPU, CpuBackend
from .kernels import HostArrays

# Other loops are so quick that a run for each quantile takes less time: those for smaller windows,
# for narrower cells, and for windows that slide along several axes.
_FEWEST_QUANTILES, _FEWEST_TAPS, _FEWEST_SLIDING_TAPS, _NARROWEST_CELL = 3, 32, 100, 4


def write_quantiles(
    plan: Plan,
    options: Options,
    shares: Sequence[float],
    inputs: HostArrays,
    results: HostArray,
    gaps: HostArray | None,
) -> bool:
    """Write each quantile of planned `options` to an entry of `results`.

    It gives False if one run for each is quicker, is the only way, or must word a fault.
    """
    if not (results.size and len(shares) > 1):
        return False
    if not plan.has_ranges:
        is_wide = present(inputs.source).itemsize >= _NARROWEST_CELL
        if not is_wide or len(shares) < _FEWEST_QUANTILES or (listed := _as_ranges(plan)) is None:
            return False
        plan, inputs = listed[0], inputs.with_ranges((listed[1],))
    types = ByRole(target=results.dtype, gaps=None if gaps is None else BOOL)
    job = Job(plan, options._replace(coeffs=tuple(shares)), types)
    arrays = inputs.replace(target=results[0], gaps=None if gaps is None else gaps[0])
    kernel = prepared(CpuBackend.prepare, CPU, job, arrays).kernel
    if not isinstance(kernel, PreparedJob):
        return False
    with_all = ByRole(
        arrays.source,
        arrays.target,
        where=arrays.where,
        gaps=arrays.gaps,
        gradients=tuple(results),
        ranges=arrays.ranges,
    )
    if kernel.run(with_all) != NO_FAULT:
        return False
    if gaps is not None:
        gaps[1:] = gaps[0]
    return True


def _as_ranges(plan: Plan) -> tuple[Plan, Ranges] | None:
    """The same windows with one axis listed, or None if that cannot be or would not pay."""
    sliding = [w for w in plan.windows if w.stride < w.kernel]
    if plan.footprint is not None or plan.taps < (
        _FEWEST_SLIDING_TAPS if sliding else _FEWEST_TAPS
    ):
        return None
    if sliding and sum(window.kernel > 1 for window in plan.windows) > 1:
        return None
    plain = [w for w in plan.windows if w.dilation == 1 and not w.pad_mode and w.kernel > 1]
    if not plain:
        return None
    window, windows = plain[-1], list(plan.windows)
    outputs = np.arange(window.outputs, dtype=np.int64)
    starts, stops = np.clip([window.start(outputs), window.stop(outputs)], 0, window.length)
    number = max(n for n, each in enumerate(windows) if each is window)
    windows[number] = Axis.of_ranges(window.length, window.outputs, 1)
    listed = Plan(plan.input_shape, plan.axes, tuple(windows), pad_value=plan.pad_value)
    return listed, adopted(starts, stops)
