"""The gradient of an average that omits NaN, from passes whose cost ignores the window.

The kernel for it visits every tap, which is quicker only while few windows overlap.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .._spec.operations import Kernel, Rule
from .._spec.plan import Geometry
from .base import Array

_MOST_OVERLAP = 16  # windows over each cell


def needs_passes(geometry: Geometry, rule: Rule) -> bool:
    if not (rule.omit_nan and rule.kernel == Kernel.AVERAGE_BACKWARD):
        return False
    overlaps = (min(a.kernel, a.length) * a.outputs / a.length for a in geometry.windows)
    return math.prod(overlaps) > _MOST_OVERLAP


def spread_around_gaps(
    run: Callable[[Rule, Array, Array], object], rule: Rule, dy: Array, dx: Array, x: Array
) -> None:
    """`run(rule, source, target)` makes one pass. All arrays are dense in one order."""
    gaps = np.isnan(x.ravel("K"))
    ones = np.where(gaps, np.nan, 1.0)
    means, sums = np.empty((2, dy.size))
    # The mean of ones over their sum is one over the divisor, however the rule defines that.
    forward = rule._replace(kernel=Kernel.AVERAGE)
    run(forward, ones, means)
    run(forward._replace(divisor=1.0), ones, sums)
    with np.errstate(all="ignore"):
        shares = np.where(np.isnan(sums), 0, dy.ravel("K").astype(np.float64) * means / sums)
        run(Rule(Kernel.AVERAGE_BACKWARD, divisor=1.0), shares, ones)
        dx.ravel("K")[:] = np.where(gaps, 0, ones)
