"""The windows of one axis, listed by their bounds."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import BoundsTable, Keyed, digest_of, list_runs
from .conversion import unmasked
from .times import Closed, Span, trailing_bounds

Bounds = NDArray[np.signedinteger[Any]]

_MANY_LABELS = 30_000  # NumPy finds the runs of fewer as quickly


class Ranges(Keyed):
    """The windows of one axis, to pass as `kernel`. Output i pools ``x[starts[i]:stops[i]]``.

    Ranges may overlap, leave gaps, be empty and come in any order. An empty one gives `fill`. As
    the whole `kernel` they pool one axis, which `axes` must name unless `x` has only one. They may
    also be one entry of a tuple. Stride, padding, dilation and edge modes pass over their axis, and
    in a tuple of those their entry is None. They copy their bounds, and cannot be changed.

    Parameters
    ----------
    starts : array_like of int
        The first cell of each window.
    stops : array_like of int
        One past the last cell of each window.

    Returns
    -------
    ranges : Ranges
        Its length is the number of windows, and it has the attributes ``starts`` and ``stops``.

    See Also
    --------
    avg_pool : Takes ranges, as do the other statistics.
    roi_pool : Pools boxes of an image.

    Examples
    --------
    >>> pypool.sum_pool([1, 2, 3, 4], pypool.Ranges([0, 1], [3, 4])).tolist()
    [6, 9]
    """

    def __init__(self, starts: ArrayLike, stops: ArrayLike) -> None:
        first, last = _bounds("starts", starts), _bounds("stops", stops)
        if len(first) != len(last):
            raise ValueError(f"Ranges has {len(first)} starts, but {len(last)} stops")
        self._adopt(first, last)

    def _adopt(self, starts: Bounds, stops: Bounds, length: int | None = None) -> None:
        """Take arrays that nobody else has. The axis must have any `length` that is given."""
        starts.flags.writeable = stops.flags.writeable = False
        self._table, self._length = BoundsTable(starts, stops), length
        # A plan knows only how many ranges there are, so new bounds reuse it.
        self.cache_key = len(starts)
        if (bad := self._table.first_bad) >= 0:
            raise ValueError(
                f"range {bad} is from {starts[bad]} to {stops[bad]}, but must lie within the axis "
                "and must not stop before it starts"
            )

    @classmethod
    def from_offsets(cls, offsets: ArrayLike) -> Ranges:
        """Make consecutive segments, from ``offsets[i]`` up to ``offsets[i + 1]``.

        Parameters
        ----------
        offsets : array_like of int
            Where each segment starts, and then where the last one stops. Graph libraries call them
            ``ptr``, and sparse matrices ``indptr``.

        Returns
        -------
        ranges : Ranges
            One fewer than there are offsets.
        """
        bounds = _bounds("offsets", offsets)
        if not len(bounds):
            raise ValueError("offsets is empty, but needs one entry more than there are segments")
        return adopted(bounds[:-1], bounds[1:])

    @classmethod
    def from_labels(cls, labels: ArrayLike) -> Ranges:
        """Make a window for each run of equal labels.

        Parameters
        ----------
        labels : array_like
            A label of any type for each cell. None may be NaN, or return after another label.

        Returns
        -------
        ranges : Ranges
            One for each label, in the order in which they appear.
        """
        given = _one_dimensional("labels", labels)
        offsets = offsets_of_runs(given)
        _require_distinct(given.take(offsets[:-1]), offsets)
        return adopted(offsets[:-1], offsets[1:], len(given))

    @classmethod
    def trailing(cls, times: ArrayLike, span: Span, *, closed: Closed = "right") -> Ranges:
        """Make a window for each cell that reaches back in time, as pandas' ``rolling`` does.

        A window never holds a later cell, even one with the same time.

        Parameters
        ----------
        times : array_like
            The time of each cell, in order. They may be numbers, datetime64 or timedelta64.
        span : number or timedelta
            How far a window reaches back. It must be above 0.
        closed : {"right", "both", "left", "neither"}, default "right"
            Which ends a window includes. The right end is the cell's own time, and the left end
            is `span` before that.

        Returns
        -------
        ranges : Ranges
            One for each cell.
        """
        starts, stops = trailing_bounds("times", times, span, closed)
        return adopted(starts, stops, len(starts))

    @property
    def starts(self) -> Bounds:
        """The first cell of each window, as a read-only array."""
        return self._table.starts

    @property
    def stops(self) -> Bounds:
        """One past the last cell of each window, as a read-only array."""
        return self._table.stops

    def __len__(self) -> int:
        return len(self._table.starts)

    @cached_property
    def _digest(self) -> bytes:
        return digest_of(np.stack([self.starts, self.stops], dtype=np.int64))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ranges) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __reduce__(self) -> tuple[type[Ranges], tuple[Bounds, Bounds], dict[str, int | None]]:
        return Ranges, (self.starts, self.stops), {"length": self._length}

    def __setstate__(self, state: dict[str, int | None]) -> None:
        self._length = state["length"]

    def __repr__(self) -> str:
        starts, stops = (
            np.array2string(bounds, separator=", ", threshold=10)
            for bounds in (self.starts, self.stops)
        )
        return f"Ranges({starts}, {stops})"


def adopted(starts: Bounds, stops: Bounds, length: int | None = None) -> Ranges:
    """Make Ranges without a copy, from dense arrays of int32 or int64 that nobody else has."""
    ranges = Ranges.__new__(Ranges)
    ranges._adopt(starts, stops, length)
    return ranges


def fingerprint(ranges: Ranges) -> bytes:
    """Equal only for equal bounds, unlike their repr, which is cut short."""
    return ranges._digest


def offsets_of_runs(labels: NDArray[Any]) -> NDArray[np.int64]:
    """Where each run of equal labels starts, and then the number of labels."""
    if labels.dtype.kind in "iumM" and labels.itemsize >= 4 and len(labels) >= _MANY_LABELS:
        return list_runs(np.require(labels.view(f"i{labels.itemsize}"), None, ("C", "A")))
    changes = np.ones(len(labels) + 1, bool)
    np.not_equal(labels[1:], labels[:-1], out=changes[1:-1])
    return np.flatnonzero(changes).astype(np.int64, copy=False)


def require_fit(ranges: Ranges, axis: int, length: int) -> None:
    """Refuse ranges that were not made for an axis of this length."""
    if ranges._length not in (None, length):
        raise ValueError(
            f"the Ranges were made from {ranges._length} labels or times, but axis {axis} has "
            f"length {length}"
        )
    if ranges._table.end > length:
        bad = int(np.argmax(ranges.stops > length))
        raise ValueError(
            f"range {bad} is from {ranges.starts[bad]} to {ranges.stops[bad]}, but axis {axis} has "
            f"length {length}"
        )


def _one_dimensional(name: str, values: object) -> NDArray[Any]:
    array = unmasked(name, values)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {array.shape}")
    return array


def _bounds(name: str, values: object) -> NDArray[np.int64]:
    """A private copy of a caller's bounds."""
    given = _one_dimensional(name, values)
    if given.dtype.kind not in "iu" and given.size:
        raise TypeError(f"{name} must be integers, not of dtype {given.dtype}")
    if given.dtype == np.uint64 and given.size and given.max() >= 2**63:
        raise ValueError(f"{name}[{given.argmax()}] is {given.max()}, which is beyond any axis")
    return given.astype(np.int64, order="C")


def _require_distinct(labels: NDArray[Any], offsets: NDArray[np.int64]) -> None:
    """Require that the labels of the runs that start at `offsets` all differ."""
    if (is_nan := labels != labels).any():
        run = int(is_nan.argmax())
        raise ValueError(f"labels[{offsets[run]}] is {labels[run]}, which equals no label")
    if labels.dtype != object and (labels[1:] > labels[:-1]).all():
        return
    first_runs: dict[object, int] = {}
    for run, label in enumerate(labels.tolist()):
        if first_runs.setdefault(label, run) != run:
            raise ValueError(
                f"labels[{offsets[run]}] is {label!r}, which returns after another label: it began "
                f"at position {offsets[first_runs[label]]}. Sort the cells by their labels first"
            )
