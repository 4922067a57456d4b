"""What a back end is asked to compute, apart from the geometry."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .dtypes import INT64, DType, type_number

METHODS = ("linear", "midpoint", "lower", "higher", "nearest")  # of a quantile, by their numbers
FIRST_PICKING = METHODS.index("lower")  # the methods from here on pick a cell


class Operation(IntEnum):
    """The rows of ``pyx/core/operations.h``, which numbers and describes them."""

    @staticmethod
    def _generate_next_value_(name: str, *_: Any) -> int:
        return [row[0] for row in _core.OPERATIONS].index(name)

    EXTREMUM = auto()
    AVERAGE = auto()
    SUM = auto()
    LP = auto()
    STOCHASTIC = auto()
    STOCHASTIC_INFERENCE = auto()
    UNPOOL = auto()
    EXTREMUM_BACKWARD = auto()
    AVERAGE_BACKWARD = auto()
    LP_BACKWARD = auto()
    ALL_TIES_BACKWARD = auto()
    UNPOOL_BACKWARD = auto()
    COUNT = auto()
    VARIANCE = auto()
    QUANTILE = auto()
    MODE = auto()
    ELTWISE_SUM = auto()
    ELTWISE_PROD = auto()
    ELTWISE_MAX = auto()
    ELTWISE_SUM_BACKWARD = auto()
    ELTWISE_PROD_BACKWARD = auto()
    ELTWISE_MAX_BACKWARD = auto()

    def __init__(self, number: int) -> None:
        _, direction, mask, self._reads, self._gradient = _core.OPERATIONS[number]
        # Whether the target has the plan's output shape and the source its input shape.
        self.to_outputs = direction == "to_outputs"
        self.elementwise = direction == "elementwise"
        self.writes_mask = mask == "writes"
        self.reads_mask = mask in ("in_window", "in_range")
        self.mask_in_window = mask == "in_window"
        self.moves_cells = mask == "in_range" and not self.elementwise  # so it takes any type

    @property
    def gradient(self) -> Operation | None:
        return None if self._gradient is None else Operation(self._gradient)

    @property
    def may_refuse_results(self) -> bool:
        """Whether the caller chooses the result's type, so that a fault is about an output."""
        return self.name in ("AVERAGE", "SUM", "COUNT", "VARIANCE", "QUANTILE")

    def result_dtype(self, dtype: DType, method: int = 0) -> DType:
        if dtype.kind in "mMc":
            return INT64 if self == Operation.COUNT else dtype
        number = type_number(dtype)
        result = _core.result_type(self, number, method)
        return dtype if result == number else np.dtype(_core.TYPE_NAMES[result])


class Missing(NamedTuple):
    """See ``pyx/core/missing.pxd``. The values are the caller's until `missing.typed` has run."""

    nodata: Any = None
    fill: Any = None
    avoided: Any = None  # a result that equals it takes the next value; an integer sum is refused
    min_count: int = 1
    has_nat: bool = False
    where_hides: bool = False  # the `where` operand is true at the missing cells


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
    missing: Missing = Missing()
    fill_value: Any = None  # of a masked result, unless it is to have NumPy's default
    pad_value: Any = 0  # the plan's, in x's type
    ddof: int = 0
    root: bool = False  # of the variance
    q: float = 0.5
    method: int = 0  # of a quantile, as numbered in operations.pxd
    first_tie: bool = False  # of a mode

    @property
    def noun(self) -> str:
        """What errors call one result."""
        return "standard deviation" if self.root else self.operation.name.lower()

    @property
    def reads_x(self) -> bool:
        reads = self.operation._reads
        if reads == "x_if_omitting":
            return self.omit_nan or self.missing.nodata is not None
        return reads is not None


EXTREMUM_BACKWARD = Options(Operation.EXTREMUM_BACKWARD)
UNPOOL = Options(Operation.UNPOOL)
