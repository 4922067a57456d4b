"""The gradient of an average that omits NaN, from passes whose cost ignores the window.

The kernel for it visits every tap, which is quicker only while few windows overlap.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .. import _core
from .._spec.operations import Operation, Options
from .._spec.plan import Geometry
from .base import Array

_MOST_OVERLAP = 16  # windows over each cell


def needs_passes(geometry: Geometry, options: Options) -> bool:
    if not (options.omit_nan and options.operation == Operation.AVERAGE_BACKWARD):
        return False
    overlaps = (min(a.kernel, a.length) * a.outputs / a.length for a in geometry.windows)
    return math.prod(overlaps) > _MOST_OVERLAP


class AroundGaps(NamedTuple):
    """Stands in for a PreparedJob."""

    geometry: Geometry
    options: Options

    def run(self, dy: Array, dx: Array, mask: None, x: Array, y: None, key: int) -> int:
        gaps = np.isnan(x.ravel("K"))
        ones = np.where(gaps, np.nan, 1.0)
        means, sums = np.empty((2, dy.size))
        # The mean of ones over their sum is one over the divisor, however that is defined.
        forward = self.options._replace(operation=Operation.AVERAGE)
        self._pass(forward, ones, means)
        self._pass(forward._replace(divisor=1.0), ones, sums)
        with np.errstate(all="ignore"):
            shares = np.where(np.isnan(sums), 0, dy.ravel("K").astype(np.float64) * means / sums)
            fault = self._pass(Options(Operation.AVERAGE_BACKWARD, divisor=1.0), shares, ones)
            dx.ravel("K")[:] = np.where(gaps, 0, ones)
        return fault

    def _pass(self, options: Options, source: Array, target: Array) -> int:
        double = _core.TYPE_NAMES.index("float64")
        job = _core.PreparedJob(
            options.operation, options, self.geometry, (double, double, -1, -1, -1)
        )
        return job.run(source, target, None, None, None, 0)
