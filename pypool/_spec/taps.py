"""Read a compact mask, which holds each winner's tap number instead of its index.

Taps are numbered in C order within the window, padding included. The largest value of the mask's
type stands for "no winner". See `Options.compact_mask`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .dtypes import HostArray
from .indices import unravel
from .plan import Plan


def places_of_taps(
    plan: Plan, outputs: Sequence[HostArray], mask: HostArray
) -> tuple[list[HostArray], HostArray]:
    """Give the winners' places along each pooled axis, and booleans that are true without one.

    For each pooled axis, `outputs` has the window number of each entry of `mask`, as an array that
    broadcasts to it. Places count from the first real cell, so they may lie in the padding.
    """
    taps = unravel(mask.astype(np.int64), [window.kernel for window in plan.windows])
    places = [
        window.start(numbers) + tap * window.dilation
        for window, numbers, tap in zip(plan.windows, outputs, taps, strict=True)
    ]
    return places, mask == np.iinfo(mask.dtype).max
