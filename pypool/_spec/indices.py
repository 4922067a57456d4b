"""The indices in a mask, and their coordinates along the pooled axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from .dtypes import HostArray
from .plan import Plan, Shape

_Index = TypeVar("_Index", int, HostArray)


def unravel(indices: HostArray, lengths: Sequence[int]) -> list[HostArray]:
    """Like ``numpy.unravel_index``, but it lets -1 pass, and dividing by a scalar is quicker."""
    coordinates = []
    for length in reversed(lengths[1:]):
        slower = indices // length
        coordinates.append(indices - slower * length)
        indices = slower
    return [indices, *reversed(coordinates)]


def ravel(coordinates: Sequence[_Index], lengths: Sequence[int]) -> _Index:
    """Like ``numpy.ravel_multi_index``, but it does not check the coordinates."""
    indices = coordinates[0]
    for coordinate, length in zip(coordinates[1:], lengths[1:], strict=True):
        indices = indices * length + coordinate
    return indices


def along(plan: Plan, axis: int, values: HostArray) -> HostArray:
    """One value per position on `axis`, shaped to broadcast over the other axes."""
    return values.reshape(-1, *(1,) * (len(plan.input_shape) - axis - 1))


def lengths(plan: Plan) -> Shape:
    """The shape of a plane, which is made of the pooled axes."""
    return tuple(window.length for window in plan.windows)
