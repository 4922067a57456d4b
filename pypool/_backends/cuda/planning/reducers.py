"""What the host knows of each reducer. A row of the table gives it all forward loops."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._spec.dtypes import FLOAT64, DType, is_floating
from ...._spec.operations import Operation
from .builder import Template


class Reduction(NamedTuple):
    """The facts of a call that decide the size of a reducer's state, and whether it can fail."""

    source: DType
    target: DType
    index_bytes: int
    omit_nan: bool
    taps: int  # no window has more real cells
    plain_sums: bool = False  # whether weighted cells are added in one float64


class Reducer(NamedTuple):
    """A reducer in ``cuda/ops/``, and what the planner must know to launch it."""

    template: Template
    # The bytes of each member of its State, for large windows. cuda/loops/passes.cuh checks them.
    state: Callable[[Reduction], list[int]]
    unrolled: bool = True  # False if it is bound by arithmetic, so that unrolling would not pay
    # Whether `finish` may refuse a result. It then gets a fault word.
    refuses: Callable[[Reduction], bool] = lambda _: False


def _sum_state(reduction: Reduction) -> list[int]:
    """Give the sizes of the members of Sum's State (cuda/reducers/sum.cuh)."""
    if is_floating(reduction.source):
        total = [8] * (4 if FLOAT64 in (reduction.source, reduction.target) else 1)
    else:
        total = [16 if reduction.source.itemsize >= 4 else 8]
    if reduction.omit_nan:
        return [*total, reduction.index_bytes]  # it also counts the NaNs
    return total


def _variance_state(reduction: Reduction) -> list[int]:
    return [8] * (8 if reduction.source == FLOAT64 else 4)


def _sum_may_not_fit(reduction: Reduction) -> bool:
    if is_floating(reduction.target):
        return False
    if is_floating(reduction.source):
        return True
    (low, high), (lowest, highest) = _range_of(reduction.source), _range_of(reduction.target)
    return low * reduction.taps < lowest or high * reduction.taps > highest


def _count_may_not_fit(reduction: Reduction) -> bool:
    return not is_floating(reduction.target) and reduction.taps > _range_of(reduction.target)[1]


def _range_of(dtype: DType) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def state_bytes(members: list[int]) -> int:
    """Give the size of a C++ struct whose members have these sizes, with its padding."""
    return -(-sum(members) // max(members)) * max(members)


class Keyed(NamedTuple):
    """The sizes of a key of KeyedExtremum (cuda/reducers/keyed_extremum.cuh)."""

    key_bytes: int
    tail_bits: int

    @classmethod
    def of(cls, dtype: DType, plane_cells: int, has_mask: bool) -> Keyed:
        """Choose the narrowest key that holds a cell's rank and its position."""
        rank_bits = 19 if dtype == np.float16 else 8 * dtype.itemsize  # float32's exponent is wider
        needed = (2 * plane_cells - 1).bit_length() if has_mask or is_floating(dtype) else 1
        size = next(size for size in (4, 8, 16) if rank_bits + needed <= 8 * size)
        # A wider key gives the tail whole words, less a bit that keeps its mask within 64.
        return cls(size, {4: 32 - rank_bits, 8: 32, 16: 63}[size])

    def reducer(self, counted: bool) -> Reducer:
        plain = Reducer(Template("extremum.cu", "KeyedExtremum"), lambda _: [self.key_bytes])
        return _counted("KeyedExtremumOfPresent", plain) if counted else plain


def _counted(name: str, plain: Reducer) -> Reducer:
    """Give the row for a `plain` reducer that Counted wraps (cuda/reducers/present_only.cuh)."""

    def state(reduction: Reduction) -> list[int]:
        members = plain.state(reduction)
        return [max(members)] * (state_bytes(members) // max(members)) + [reduction.index_bytes]

    return plain._replace(template=Template("missing_cells.cu", name), state=state)


REDUCERS = {
    Operation.EXTREMUM: Reducer(
        Template("extremum.cu", "Extremum"),
        lambda reduction: [reduction.source.itemsize, reduction.index_bytes],
    ),
    Operation.AVERAGE: Reducer(Template("average.cu", "Average"), _sum_state),
    Operation.SUM: Reducer(Template("sum.cu", "SumPool"), _sum_state, refuses=_sum_may_not_fit),
    Operation.LP: Reducer(Template("lp.cu", "Lp"), lambda _: [8, 8, 8], unrolled=False),
}
DIVISOR = Reducer(
    Template("average.cu", "DivisorWithoutNan"), lambda reduction: [reduction.index_bytes]
)

# For stages.py. These pass over missing cells of any kind.
REDUCERS_OF_PRESENT = {
    Operation.EXTREMUM: _counted("ExtremumOfPresent", REDUCERS[Operation.EXTREMUM]),
    Operation.AVERAGE: _counted("AverageOfPresent", REDUCERS[Operation.AVERAGE]),
    Operation.SUM: _counted("SumOfPresent", REDUCERS[Operation.SUM]),
    Operation.COUNT: Reducer(
        Template("missing_cells.cu", "CountOfPresent"),
        lambda reduction: [reduction.index_bytes],
        refuses=_count_may_not_fit,
    ),
    Operation.VARIANCE: Reducer(
        Template("variance.cu", "VarianceOfPresent"), _variance_state, unrolled=False
    ),
}
SHIFTED_VARIANCE = Reducer(
    Template("variance.cu", "ShiftedVarianceOfPresent"), lambda _: [8] * 4, unrolled=False
)
SHARE = Reducer(
    Template("missing_cells.cu", "ShareOfPresent"), lambda reduction: [reduction.index_bytes]
)
AREA = Reducer(
    Template("area.cu", "AreaOfPresent"),
    lambda reduction: [*_sum_state(reduction), 8, reduction.index_bytes],
    unrolled=False,
)


def _weighted(name: str) -> Reducer:
    """Give the row for a reducer of ``cuda/ops/weighted.cu``."""
    return Reducer(
        Template("weighted.cu", name),
        lambda reduction: [8] * (2 if reduction.plain_sums else 5) + [reduction.index_bytes] * 2,
        unrolled=False,
        refuses=lambda reduction: (
            name == "WeightedSumOfPresent" and not is_floating(reduction.target)
        ),
    )


WEIGHTED = {
    Operation.AVERAGE: _weighted("WeightedMeanOfPresent"),
    Operation.SUM: _weighted("WeightedSumOfPresent"),
    Operation.AVERAGE_BACKWARD: _weighted("WeightedShareOfPresent"),
}
