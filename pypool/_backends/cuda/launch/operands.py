"""The operands of a window operation, by name, and the slots that hold their addresses.

A program is planned once and runs on many arrays, so its launches cannot hold addresses. They hold
slots, which are positions in a list of addresses that each run makes: first the caller's arrays,
then the bounds of any Ranges, a null pointer, and the scratch memory.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

from ...._core import ByRole
from ...._spec.dtypes import DType

SOURCE, TARGET, MASK, X, Y, WHERE, GAPS, WEIGHTS, RANGES, NULL = range(10)
FIRST_SCRATCH = NULL + 1


class Addressed(Protocol):
    address: int


class Operand(NamedTuple):
    """An array of a launch. The default is an array that is absent."""

    slot: int = NULL
    dtype: DType | None = None

    @property
    def is_present(self) -> bool:
        return self.slot != NULL

    @property
    def known_dtype(self) -> DType:
        """The dtype of an array that must be present."""
        assert self.dtype is not None
        return self.dtype


class Operands(NamedTuple):
    """The pointers of one launch, with the names and in the order of ``cuda/core/job.cuh``."""

    source: Operand = Operand()
    target: Operand = Operand()
    mask: Operand = Operand()
    x: Operand = Operand()
    y: Operand = Operand()
    where: Operand = Operand()
    gaps: Operand = Operand()
    weights: Operand = Operand()
    dy: Operand = Operand()
    factors: Operand = Operand()
    # The rest are slots of scratch memory, whose element types the kernels decide.
    fault: int = NULL
    earlier_states: int = NULL
    states: int = NULL
    bounds: int = NULL
    last_writers: int = NULL
    sort_keys: int = NULL
    taps: int = NULL
    ranges: int = RANGES

    def arrays(self) -> dict[str, Operand]:
        """Give the operands that have an element type, by name."""
        return {name: each for name, each in self._asdict().items() if isinstance(each, Operand)}

    def slots(self) -> list[int]:
        """Give the slot of each pointer."""
        return [each.slot if isinstance(each, Operand) else each for each in self]


def operands_of(dtypes: ByRole[DType]) -> Operands:
    """Give each of a call's arrays its slot."""

    def operand(slot: int, dtype: DType | None) -> Operand:
        return Operand() if dtype is None else Operand(slot, dtype)

    return Operands(
        source=operand(SOURCE, dtypes.source),
        target=operand(TARGET, dtypes.target),
        mask=operand(MASK, dtypes.mask),
        x=operand(X, dtypes.x),
        y=operand(Y, dtypes.y),
        where=operand(WHERE, dtypes.where),
        gaps=operand(GAPS, dtypes.gaps),
        weights=operand(WEIGHTS, dtypes.weights),
    )


def addresses_of(arrays: ByRole[Addressed], ranges: int) -> list[int]:
    """Give the addresses in the slots from SOURCE to NULL."""
    return [
        0 if arrays.source is None else arrays.source.address,
        0 if arrays.target is None else arrays.target.address,
        0 if arrays.mask is None else arrays.mask.address,
        0 if arrays.x is None else arrays.x.address,
        0 if arrays.y is None else arrays.y.address,
        0 if arrays.where is None else arrays.where.address,
        0 if arrays.gaps is None else arrays.gaps.address,
        0 if arrays.weights is None else arrays.weights.address,
        ranges,
        0,
    ]
