"""What a back end is asked to compute, apart from the geometry."""

from __future__ import annotations

from typing import ClassVar, Literal, NamedTuple, TypedDict

from .. import _core
from .numbers import Scalar

METHODS = ("linear", "midpoint", "lower", "higher", "nearest")  # of a quantile, by their numbers
FIRST_PICKING = METHODS.index("lower")  # the methods from here on pick a cell


class OperationRow(TypedDict):
    """A row of ``pyx/core/operations.h``, which explains each column."""

    number: int
    name: str
    direction: Literal["to_outputs", "to_cells", "elementwise"]
    mask: Literal["writes", "in_window", "in_range"] | None
    reads: Literal["x_if_omitting", "x", "x_and_y"] | None
    gradient: str
    takes_dtype: bool
    takes_times: bool
    takes_complex: bool
    sorts: bool
    adds: bool
    blends: bool
    like_cells: bool
    must_fit: bool
    takes_no_cells: bool
    weighs_by_value: bool


class Operation(_core.Keyed):
    """One of the operations in the table. There is one object for each, named as its row is.

    A new row needs no line here, since ``Operation.named`` finds any.
    """

    EXTREMUM: ClassVar[Operation]
    AVERAGE: ClassVar[Operation]
    SUM: ClassVar[Operation]
    COUNT: ClassVar[Operation]
    VARIANCE: ClassVar[Operation]
    QUANTILE: ClassVar[Operation]
    MODE: ClassVar[Operation]
    LP: ClassVar[Operation]
    STOCHASTIC: ClassVar[Operation]
    STOCHASTIC_INFERENCE: ClassVar[Operation]
    UNPOOL: ClassVar[Operation]
    UNPOOL_BACKWARD: ClassVar[Operation]
    EXTREMUM_BACKWARD: ClassVar[Operation]
    AVERAGE_BACKWARD: ClassVar[Operation]
    LP_BACKWARD: ClassVar[Operation]
    ALL_TIES_BACKWARD: ClassVar[Operation]
    ELTWISE_SUM: ClassVar[Operation]
    ELTWISE_PROD: ClassVar[Operation]
    ELTWISE_MAX: ClassVar[Operation]
    ELTWISE_SUM_BACKWARD: ClassVar[Operation]
    ELTWISE_PROD_BACKWARD: ClassVar[Operation]
    ELTWISE_MAX_BACKWARD: ClassVar[Operation]

    def __init__(self, row: OperationRow) -> None:
        self.number = self.cache_key = row["number"]
        self.name = row["name"]
        # Whether the target has the plan's output shape and the source its input shape.
        self.to_outputs = row["direction"] == "to_outputs"
        self.elementwise = row["direction"] == "elementwise"
        self.writes_mask = row["mask"] == "writes"
        self.reads_mask = row["mask"] in ("in_window", "in_range")
        self.mask_in_window = row["mask"] == "in_window"
        self.moves_cells = row["mask"] == "in_range" and not self.elementwise  # so of any type
        self.reads = row["reads"]
        self.takes_dtype = row["takes_dtype"]  # so any fault is about a result that does not fit
        self.takes_times = row["takes_times"]
        self.takes_complex = row["takes_complex"]
        self.sorts = row["sorts"]
        self.adds = row["adds"]
        self.blends = row["blends"]
        self.like_cells = row["like_cells"]
        self.must_fit = row["must_fit"]
        self.takes_no_cells = row["takes_no_cells"]
        self.weighs_by_value = row["weighs_by_value"]
        self._gradient = row["gradient"]

    @classmethod
    def named(cls, name: str) -> Operation:
        operation: Operation = getattr(cls, name)
        return operation

    @property
    def gradient(self) -> Operation | None:
        return None if self._gradient == "NO_OPERATION" else self.named(self._gradient)

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return Operation.named, (self.name,)

    def __repr__(self) -> str:
        return f"Operation.{self.name}"


for _row in _core.OPERATIONS:
    setattr(Operation, _row["name"], Operation(_row))


# Each operation's own parameters. ``pyx/core/options.pxd`` has structs with the same fields.


class Extremum(NamedTuple):
    minimum: bool = False
    fill_lowest: bool = False  # a window without a winner gives the lowest finite value, not NaN


class Average(NamedTuple):
    count_padding: bool = False
    divisor: float = 0.0  # 0 counts the cells; the planner gives a sum the divisor 1
    divisor_rest: float = 0.0  # what a whole divisor above 2**53 lost in being rounded
    has_weights: bool = False  # of taps or of cells, so that even integers are added as floats


class Variance(NamedTuple):
    root: bool = False
    ddof: int = 0


class Quantile(NamedTuple):
    q: float = 0.5
    method: int = 0  # among METHODS


class Mode(NamedTuple):
    first_tie: bool = False


class Lp(NamedTuple):
    p: float = 2.0


class Unpool(NamedTuple):
    last_writer: bool = False  # going backward, only the last entry that names a cell gets gradient


class Blend(NamedTuple):
    """The target becomes keep * target + scale * gradient. It is not read if keep is 0."""

    keep: float = 0.0
    scale: float = 1.0


class Missing(NamedTuple):
    """Which cells are missing, and what marks the gaps: see ``pyx/core/missing.pxd``.

    At first the values are as the caller gave them. Once the job is planned, they are Python
    numbers that x's type or the result's type holds, and a time is its count of units.
    """

    omit_nan: bool = False
    nodata: Scalar | None = None
    fill: Scalar | None = None
    min_count: int = 1
    # The planner sets the rest.
    avoided: Scalar | None = None  # a result that equals it takes the next value, or is refused
    has_nat: bool = False
    where_hides: bool = False  # the `where` operand is true at the missing cells
    fill_is_hidden: bool = False  # nobody chose the fill, which is the 0 under a result's mask


class Options(NamedTuple):
    """An operation, its parameters, and its rules for missing cells."""

    operation: Operation
    # The mask holds tap numbers, (td * Kh + th) * Kw + tw, and all ones for "no winner".
    # Taps count from the window's start, padding included; K is Axis.kernel.
    compact_mask: bool = False
    missing: Missing = Missing()
    pad_value: Scalar = 0  # once planned, the plan's value in x's type
    coeffs: tuple[float, ...] = ()  # one for each elementwise term, though only a sum uses them
    extremum: Extremum = Extremum()
    average: Average = Average()
    variance: Variance = Variance()
    quantile: Quantile = Quantile()
    mode: Mode = Mode()
    lp: Lp = Lp()
    unpool: Unpool = Unpool()
    blend: Blend = Blend()

    def with_weights(self) -> Options:
        return self._replace(average=self.average._replace(has_weights=True))

    @property
    def noun(self) -> str:
        """What errors call one result."""
        return "standard deviation" if self.variance.root else self.operation.name.lower()

    @property
    def reads_x(self) -> bool:
        if self.operation.reads == "x_if_omitting":
            return self.missing.omit_nan or self.missing.nodata is not None
        return self.operation.reads is not None

    @property
    def gradient_reads_x(self) -> bool:
        gradient = self.operation.gradient
        return gradient is not None and self._replace(operation=gradient).reads_x

    @property
    def fill_value(self) -> Scalar | None:
        """That of a masked result, or None if it is to have NumPy's default."""
        return None if self.missing.fill_is_hidden else self.missing.fill


EXTREMUM_BACKWARD = Options(Operation.EXTREMUM_BACKWARD)
UNPOOL = Options(Operation.UNPOOL)
