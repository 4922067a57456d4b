"""Run a window operation that has Ranges. Their bounds go to the card with each run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from ...._core import ByRole
from ...._spec.dtypes import INT64, HostArray
from ...._spec.operations import Operation
from ...._spec.plan import Geometry
from ...._spec.ranges import Ranges
from ..runtime.launcher import Launcher
from ..runtime.source import Source, power_of_two
from .operands import Addressed
from .program import WindowProgram
from .tables import uploaded

# It raises if windows of so many taps, with so many visits in all, are too much for the card.
Limits = Callable[[int, int], None]


class ListedProgram:
    """A WindowProgram for any bounds. Only a sort must be planned for its longest window."""

    def __init__(
        self,
        geometry: Geometry,
        operation: Operation,
        plan: Callable[[Geometry], WindowProgram],
        require_within: Limits,
    ) -> None:
        self._geometry, self._operation = geometry, operation
        self._plan, self._require_within = cache(plan), require_within

    @property
    def kernels(self) -> list[Source]:
        return self._for_longest([1, 1, 1]).kernels

    @property
    def scratch_bytes(self) -> int:
        return self._for_longest([1, 1, 1]).scratch_bytes

    def unchecked(self) -> ListedProgram:
        def plan(geometry: Geometry) -> WindowProgram:
            return self._plan(geometry).unchecked()

        return ListedProgram(self._geometry, self._operation, plan, self._require_within)

    def run(self, launcher: Launcher, arrays: ByRole[Addressed], key: int) -> int:
        geometry, backward = self._geometry, not self._operation.to_outputs
        parts = [_listing(ranges, backward) for ranges in arrays.ranges]
        # A sort gives each window a power of two of slots, so lengths are rounded up to that.
        longest = [power_of_two(int((p[1] - p[0]).max(initial=1))) for p in parts]
        taps, visits = 1, geometry.outer * geometry.inner
        for axis in geometry.windows:
            taps *= longest[axis.listed - 1] if axis.listed else min(axis.kernel, axis.length)
            visits *= _visits(parts[axis.listed - 1]) if axis.listed else axis.outputs * axis.kernel
        self._require_within(taps, visits)
        offsets = np.cumsum([len(parts), *(part.size for part in parts[:-1])], dtype=INT64)
        table = uploaded(launcher, b"".join(array.tobytes() for array in (offsets, *parts)))
        return self._for_longest(longest).run(launcher, arrays, key, table.address)

    def _for_longest(self, longest: list[int]) -> WindowProgram:
        if not self._operation.sorts:
            return self._plan(self._geometry)
        depth, height, width = (
            axis._replace(kernel=longest[axis.listed - 1]) if axis.listed else axis
            for axis in self._geometry.windows
        )
        return self._plan(self._geometry._replace(windows=(depth, height, width)))


def _listing(ranges: Ranges, backward: bool) -> HostArray:
    """The rows of one axis's part of the table in ``cuda/core/listing.cuh``."""
    rows = [ranges.starts, ranges.stops]
    if backward:
        by_start = np.argsort(ranges.starts, kind="stable")
        rows += [by_start, np.maximum.accumulate(ranges.stops[by_start])]
    return np.stack(rows, dtype=INT64)


def _visits(listing: HostArray) -> int:
    """The pairs of a window and a cell that the kernels try along one axis."""
    starts, stops, *for_gradient = listing
    if for_gradient:
        starts, stops = starts[for_gradient[0]], for_gradient[1]
    return int((stops - starts).sum(dtype=float))
