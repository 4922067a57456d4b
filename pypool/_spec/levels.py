"""The levels of a pyramid: their windows, and how much of x lies under each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import _core
from .arguments import integer, integers, is_sequence
from .dtypes import DType
from .operations import Options
from .plan import Axis, Plan, Shape
from .windows import Ints, checked_axes, for_each_axis, pooled_axes, refuse_colours

MOST_LEVELS = 64

Factors = Ints | Sequence[Ints]  # for all levels, or for each


class Levels(NamedTuple):
    """Some or all levels of a pyramid, whose totals or label counts pass from each to the next."""

    plans: list[Plan]  # each from the level before
    weights: list[int]  # the most cells of x under an entry of the source, and then of each level
    options: Options  # planned
    cell_dtype: DType
    dtype: DType
    gives_gaps: bool
    first: int = 1  # the number of the first in the whole pyramid

    def split(self, count: int) -> tuple[Levels, Levels]:
        """The first `count` levels, and the rest."""
        plans, weights = self.plans, self.weights
        return (
            self._replace(plans=plans[:count], weights=weights[: count + 1]),
            self._replace(plans=plans[count:], weights=weights[count:], first=self.first + count),
        )

    def steps(self) -> list[int]:
        """For each axis, the entries of the source under an output of the last level."""
        steps = [1] * len(self.plans[0].input_shape)
        for plan in self.plans:
            for axis, window in zip(plan.axes, plan.windows, strict=True):
                steps[axis] *= window.kernel
        return steps

    def of_block(self, shape: Shape) -> Levels:
        """For a part of the source that cuts no window in two."""
        plans = []
        for plan in self.plans:
            plans.append(binning(shape, plan.axes, [window.kernel for window in plan.windows]))
            shape = plans[-1].output_shape
        return self._replace(plans=plans)


def binning(shape: Shape, axes: Shape, kernel: list[int]) -> Plan:
    """Windows that tile the axes, with a shorter last one where they do not fit."""
    windows = [
        Axis(
            shape[axis], _core.count_windows(_core.CEIL, shape[axis], size, size, 0, 0), size, size
        )
        for axis, size in zip(axes, kernel, strict=True)
    ]
    return Plan(shape, axes, tuple(windows))


def factors_by_level(factor: Factors) -> list[Any] | None:
    """The entries of a list with a factor for each level, or None if all levels have one."""
    if is_sequence(factor) and any(map(is_sequence, factor)):
        return list(factor)
    return None


def level_plans(shape: Shape, factor: Factors, levels: object, axes: Ints | None) -> list[Plan]:
    """Check a pyramid's arguments, and plan each level from the one before."""
    listed = factors_by_level(factor)
    given = [integers("factor", each, 1) for each in listed or [factor]]
    longest = max(given, key=lambda sizes: len(sizes) if isinstance(sizes, tuple) else 0)
    pooled = pooled_axes(shape, checked_axes(axes), "factor", longest)
    if axes is None:
        refuse_colours(shape, pooled)
    factors = [for_each_axis("factor", sizes, pooled) for sizes in given]
    if listed:
        count = integer("the number of factors", len(listed), 1, MOST_LEVELS)
        if levels is not None and integer("levels", levels, 0) != count:
            raise ValueError(f"levels is {levels}, but factor has entries for {count}")
    elif levels is None and set(factors[0]) == {1}:
        raise ValueError(f"factor {given[0]} shrinks no axis, so the levels would never end")
    else:
        count = MOST_LEVELS if levels is None else integer("levels", levels, 0, MOST_LEVELS)
    plans: list[Plan] = []
    for sizes in factors if listed else factors * count:
        kernel = [min(size, shape[axis]) for axis, size in zip(pooled, sizes, strict=True)]
        if levels is None and not listed and math.prod(kernel) == 1:
            break
        plans.append(binning(shape, pooled, kernel))
        shape = plans[-1].output_shape
    return plans


def plans_from_x(plans: list[Plan]) -> list[Plan]:
    """The same levels, each pooled from the first one's input."""
    direct: list[Plan] = plans[:1]
    for plan in plans[1:]:
        pairs = zip(direct[-1].windows, plan.windows, strict=True)
        kernel = [min(below.kernel * window.kernel, below.length) for below, window in pairs]
        direct.append(binning(plans[0].input_shape, plan.axes, kernel))
    return direct
