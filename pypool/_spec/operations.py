"""What a back end is asked to compute, apart from the geometry."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from .dtypes import FLOAT64, DType, is_floating


class Operation(IntEnum):
    EXTREMUM = 0
    AVERAGE = 1
    LP = 2
    STOCHASTIC = 3
    STOCHASTIC_INFERENCE = 4
    UNPOOL_BACKWARD = 5
    EXTREMUM_BACKWARD = 6
    AVERAGE_BACKWARD = 7
    LP_BACKWARD = 8
    ALL_TIES_BACKWARD = 9
    UNPOOL = 10
    ELTWISE_SUM = 11
    ELTWISE_PROD = 12
    ELTWISE_MAX = 13
    ELTWISE_SUM_BACKWARD = 14
    ELTWISE_PROD_BACKWARD = 15
    ELTWISE_MAX_BACKWARD = 16

    def __init__(self, number: int) -> None:
        self.to_outputs, self.elementwise = number <= 5, number >= 11
        self.writes_mask = number in (0, 3, 13)
        self.reads_mask = number in (5, 6, 10, 16)
        self.reads_x = number in (8, 9, 11, 12, 13, 15)
        self.moves_cells = number in (5, 10)

    @property
    def gradient(self) -> Operation | None:
        number = {0: 6, 1: 7, 2: 8, 3: 6, 10: 5, 11: 14, 12: 15, 13: 16}.get(self)
        return None if number is None else Operation(number)

    def result_dtype(self, dtype: DType) -> DType:
        return dtype if self.writes_mask or is_floating(dtype) else FLOAT64


class Options(NamedTuple):
    """An operation and its options."""

    operation: Operation
    # The mask holds tap numbers, (td * Kh + th) * Kw + tw, and all ones for "no winner".
    # Taps count from the window's start, padding included; K is Axis.kernel.
    compact_mask: bool = False
    minimum: bool = False
    omit_nan: bool = False
    # A window without a winner gives the lowest finite value instead of NaN.
    fill_lowest: bool = False
    count_padding: bool = False
    divisor: float = 0.0  # 0 counts the cells
    divisor_rest: float = 0.0  # what a whole divisor above 2**53 lost in being rounded
    p: float = 2.0
    # UNPOOL_BACKWARD gives 0 to an entry whose cell a later entry of its plane names too.
    last_writer: bool = False
    # Gradients write keep * target + scale * gradient. They do not read the
    # target if keep is 0.
    keep: float = 0.0
    scale: float = 1.0
    coeffs: tuple[float, ...] = ()  # one for each elementwise term, though only a sum uses them


EXTREMUM_BACKWARD = Options(Operation.EXTREMUM_BACKWARD)
UNPOOL = Options(Operation.UNPOOL)
