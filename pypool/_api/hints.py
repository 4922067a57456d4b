"""What the overloads tell type checkers: which arrays give NumPy results, and the keywords.

Dask and CUDA arrays give their own kind, which is Any here, since their packages are optional.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

from numpy.typing import DTypeLike, NDArray

from .._spec.windows import Ints, PadMode

NumPy = NDArray[Any]
Host = NumPy | Sequence[Any]


class _Computing(TypedDict, total=False):
    device: str | None
    out: Any


class _Pooling(_Computing, total=False):
    axes: Ints | None


class Window(_Pooling, total=False):
    dilation: Ints
    ceil_mode: bool


class PaddedWindow(Window, total=False):
    pad_mode: PadMode
    pad_value: Any


class _Excluding(_Pooling, total=False):
    nan_policy: str
    nodata: Any
    where: Any


class _Missing(_Excluding, total=False):
    min_count: int
    fill: Any


class AdaptiveMax(_Missing, total=False):
    mask_dtype: DTypeLike | None


class AdaptiveAverage(_Missing, total=False):
    dtype: DTypeLike | None


class GlobalMax(AdaptiveMax, total=False):
    keepdims: bool


class GlobalAverage(AdaptiveAverage, total=False):
    keepdims: bool


class AverageBackward(PaddedWindow, total=False):
    count_include_pad: bool
    divisor: float | None


class Extremum(PaddedWindow, AdaptiveMax): ...


class Sum(PaddedWindow, AdaptiveAverage): ...


class Average(AverageBackward, AdaptiveAverage): ...


class Count(PaddedWindow, _Excluding, total=False):
    dtype: DTypeLike | None


class Variance(Sum, total=False):
    ddof: int


class Quantile(Sum, total=False):
    method: str


class Mode(PaddedWindow, _Missing, total=False):
    ties: str


class Pyramid(AdaptiveAverage, total=False):
    count_include_pad: bool
    divisor: float | None
    method: str
    ties: str


class Lp(Window, total=False):
    p: float


class Stochastic(Window, total=False):
    training: bool
    rng: Any


class Eltwise(_Computing, total=False):
    coeffs: Sequence[float] | None
