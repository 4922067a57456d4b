"""What the host knows of each reducer. A row of the table gives it all forward loops."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._spec.dtypes import FLOAT64, DType, is_floating
from ...._spec.operations import Operation
from .builder import Template


class Spec(NamedTuple):
    """What a state's size can depend on."""

    source: DType
    target: DType
    index_bytes: int
    omit_nan: bool
    taps: int  # no window has more real cells


class Reducer(NamedTuple):
    template: Template
    # The bytes of each member of its State, for large windows. cuda/loops/passes.cuh checks them.
    state: Callable[[Spec], list[int]]
    unrolled: bool = True  # False if it is bound by arithmetic, so that unrolling would not pay
    # Whether `finish` may refuse a result. It then gets the fault word as its y.
    refuses: Callable[[Spec], bool] = lambda _: False


def _sum_state(spec: Spec) -> list[int]:
    if is_floating(spec.source):
        total = [8] * (4 if FLOAT64 in (spec.source, spec.target) else 1)
    else:
        total = [16 if spec.source.itemsize >= 4 else 8]
    return total + [spec.index_bytes] * spec.omit_nan


def _variance_state(spec: Spec) -> list[int]:
    return [8] * (8 if spec.source == FLOAT64 else 4)


def _sum_may_not_fit(spec: Spec) -> bool:
    if is_floating(spec.target):
        return False
    if is_floating(spec.source):
        return True
    (low, high), (lowest, highest) = _range_of(spec.source), _range_of(spec.target)
    return low * spec.taps < lowest or high * spec.taps > highest


def _count_may_not_fit(spec: Spec) -> bool:
    return not is_floating(spec.target) and spec.taps > _range_of(spec.target)[1]


def _range_of(dtype: DType) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def state_bytes(members: list[int]) -> int:
    return -(-sum(members) // max(members)) * max(members)


def _counted(name: str, plain: Reducer) -> Reducer:
    """As Counted wraps it (cuda/reducers/present_only.cuh)."""

    def state(spec: Spec) -> list[int]:
        members = plain.state(spec)
        return [max(members)] * (state_bytes(members) // max(members)) + [spec.index_bytes]

    return plain._replace(template=Template("missing_cells.cu", name), state=state)


REDUCERS = {
    Operation.EXTREMUM: Reducer(
        Template("extremum.cu", "Extremum"), lambda spec: [spec.source.itemsize, spec.index_bytes]
    ),
    Operation.AVERAGE: Reducer(Template("average.cu", "Average"), _sum_state),
    Operation.SUM: Reducer(Template("sum.cu", "SumPool"), _sum_state, refuses=_sum_may_not_fit),
    Operation.LP: Reducer(Template("lp.cu", "Lp"), lambda _: [8, 8, 8], unrolled=False),
}
DIVISOR = Reducer(Template("average.cu", "DivisorWithoutNan"), lambda spec: [spec.index_bytes])

# For stages.py. These pass over missing cells of any kind.
REDUCERS_OF_PRESENT = {
    Operation.EXTREMUM: _counted("ExtremumOfPresent", REDUCERS[Operation.EXTREMUM]),
    Operation.AVERAGE: _counted("AverageOfPresent", REDUCERS[Operation.AVERAGE]),
    Operation.SUM: _counted("SumOfPresent", REDUCERS[Operation.SUM]),
    Operation.COUNT: Reducer(
        Template("missing_cells.cu", "CountOfPresent"),
        lambda spec: [spec.index_bytes],
        refuses=_count_may_not_fit,
    ),
    Operation.VARIANCE: Reducer(
        Template("variance.cu", "VarianceOfPresent"), _variance_state, unrolled=False
    ),
}
SHARE = Reducer(Template("missing_cells.cu", "ShareOfPresent"), lambda spec: [spec.index_bytes])
AREA = Reducer(
    Template("area.cu", "AreaOfPresent"),
    lambda spec: [*_sum_state(spec), 8, spec.index_bytes],
    unrolled=False,
)
