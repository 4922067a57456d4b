"""What the overloads tell type checkers: which arrays give NumPy results, and shared keywords.

A function with keywords of its own extends one of these records in its own file.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

from numpy.typing import DTypeLike, NDArray

from .._spec.arguments import Int
from .._spec.numbers import Scalar
from .._spec.options import NanPolicy
from .._spec.windows import Ints, PadMode, Steps

NumPy = NDArray[Any]
Host = NumPy | Sequence[object]  # an input that gives a NumPy result
# A result of the input's own kind. The packages of Dask and CUDA arrays are optional, so their
# types cannot be named here.
AnyArray = Any
Value = Scalar | NumPy  # one special value, such as nodata; an array must have no axes


class Computing(TypedDict, total=False):
    device: str | None
    out: object


class Pooling(Computing, total=False):
    axes: Ints | None


class Window(Pooling, total=False):
    dilation: Steps
    ceil_mode: bool


class PaddedWindow(Window, total=False):
    pad_mode: PadMode
    pad_value: Value


class Excluding(Pooling, total=False):
    nan_policy: NanPolicy
    nodata: Value | None
    where: object


class Missing(Excluding, total=False):
    min_count: Int
    fill: Value | None


class Computed(Missing, total=False):
    """The keywords of a function that computes new values over windows that it chooses itself."""

    dtype: DTypeLike | None


class Statistic(PaddedWindow, Computed):
    """The keywords of a statistic of sliding windows that has no parameters of its own."""


class Weighted(Computed, total=False):
    """The keywords of a mean over windows that it chooses itself."""

    weights: object


class WeightedStatistic(PaddedWindow, Weighted):
    """The keywords of a sum over sliding windows."""
