"""The operands of a window operation, by name, and the slots that hold their addresses.

A program is planned once and runs on many arrays, so its launches cannot hold addresses. They hold
slots, which are positions in a list of addresses that each run makes: first the caller's arrays,
then a null pointer, and then the scratch memory.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from ...._spec.dtypes import DType

SOURCE, TARGET, MASK, X, Y, WHERE, GAPS, NULL = range(8)
FIRST_SCRATCH = NULL + 1

T = TypeVar("T")


class Addressed(Protocol):
    address: int


@dataclass
class CallOperands(Generic[T]):
    """The arrays of a call, or their dtypes. None stands for one that the call does not have.

    Job, in ``cuda/core/job.cuh``, says what each array is.
    """

    source: T | None = None
    target: T | None = None
    mask: T | None = None
    x: T | None = None
    y: T | None = None
    where: T | None = None
    gaps: T | None = None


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
    """The pointers of one launch, with the names and in the order that Job has them."""

    source: Operand = Operand()
    target: Operand = Operand()
    mask: Operand = Operand()
    x: Operand = Operand()
    y: Operand = Operand()
    where: Operand = Operand()
    gaps: Operand = Operand()
    dy: Operand = Operand()
    factors: Operand = Operand()
    # The rest are slots of scratch memory, whose element types the kernels decide.
    fault: int = NULL
    earlier_states: int = NULL
    states: int = NULL
    bounds: int = NULL
    last_writers: int = NULL
    sort_keys: int = NULL

    def arrays(self) -> dict[str, Operand]:
        """Give the operands that have an element type, by name."""
        return {name: each for name, each in self._asdict().items() if isinstance(each, Operand)}

    def slots(self) -> list[int]:
        """Give the slot of each of Job's pointers."""
        return [each.slot if isinstance(each, Operand) else each for each in self]


def operands_of(dtypes: CallOperands[DType]) -> Operands:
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
    )


def addresses_of(
    *,
    source: Addressed | None = None,
    target: Addressed | None = None,
    mask: Addressed | None = None,
    x: Addressed | None = None,
    y: Addressed | None = None,
    where: Addressed | None = None,
    gaps: Addressed | None = None,
) -> list[int]:
    """Give the addresses in the slots from SOURCE to NULL, as `WindowProgram.run` takes them."""
    return [
        0 if source is None else source.address,
        0 if target is None else target.address,
        0 if mask is None else mask.address,
        0 if x is None else x.address,
        0 if y is None else y.address,
        0 if where is None else where.address,
        0 if gaps is None else gaps.address,
        0,
    ]
