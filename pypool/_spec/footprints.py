"""A footprint, which says which taps of a window's box count."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._core import MOST_FOOTPRINT_ENTRIES, FootprintTable, Keyed, digest_of
from .conversion import unmasked


class Footprint(Keyed):
    """A private copy of a caller's booleans, with a dimension for each pooled axis."""

    def __init__(self, flags: NDArray[np.bool_]) -> None:
        self.flags: NDArray[np.bool_] = np.ascontiguousarray(flags != 0)
        self.cache_key = (self.flags.shape, digest_of(self.flags))

    def along(self, dimensions: Sequence[int]) -> Footprint:
        """The footprint with these dimensions, in this order. All others must have length 1."""
        if list(dimensions) == list(range(self.flags.ndim)):
            return self
        others = [number for number in range(self.flags.ndim) if number not in dimensions]
        return Footprint(self.flags.transpose(*others, *dimensions)[(0,) * len(others)])

    def in_three_dimensions(self) -> NDArray[np.bool_]:
        return self.flags.reshape((1, 1, *self.flags.shape)[-3:])

    @cached_property
    def table(self) -> FootprintTable:
        """What the kernels read. The footprint must have three dimensions at most."""
        return FootprintTable(self.in_three_dimensions().view(np.uint8))

    def __reduce__(self) -> tuple[type[Footprint], tuple[NDArray[np.bool_]]]:
        return Footprint, (self.flags,)

    def __repr__(self) -> str:
        return f"Footprint{self.cache_key}"  # Dask names its tasks by this


def is_footprint(kernel: object) -> bool:
    """Whether a kernel is meant as a footprint, and not as the sizes of a box."""
    if isinstance(kernel, (list, tuple)):
        return bool(kernel) and all(
            isinstance(entry, (bool, np.bool_)) or _is_row(entry) for entry in kernel
        )
    rank = getattr(kernel, "ndim", 0)
    return rank > 1 or (rank == 1 and getattr(kernel, "dtype", None) == np.dtype(bool))


def _is_row(entry: object) -> bool:
    return isinstance(entry, (list, tuple)) or getattr(entry, "ndim", 0) > 0


def checked_flags(kernel: object) -> NDArray[np.bool_]:
    """The booleans of a kernel that `is_footprint`."""
    flags = unmasked("kernel", kernel)
    if flags.dtype.kind not in "biu":
        raise TypeError(
            f"kernel has shape {flags.shape} and dtype {flags.dtype}, but a footprint must hold "
            "booleans: pass kernel != 0, or for weights a pypool.Weights for each axis"
        )
    if flags.size > MOST_FOOTPRINT_ENTRIES:
        raise ValueError(
            f"kernel is a footprint of shape {flags.shape}, which has over "
            f"{MOST_FOOTPRINT_ENTRIES} entries"
        )
    if not flags.any():
        raise ValueError(f"kernel is a footprint of shape {flags.shape} with no true entry")
    if flags.dtype != bool and (flags.min() < 0 or flags.max() > 1):
        raise ValueError(
            f"kernel is a footprint of integers from {flags.min()} to {flags.max()}, but may hold "
            "only 0 and 1: for weights, pass a pypool.Weights for each axis"
        )
    return flags.astype(bool)
