"""What the overloads tell type checkers: which arrays give NumPy results, and the keywords.

Dask and CUDA arrays give their own kind, which is Any here, since their packages are optional.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

from numpy.typing import DTypeLike, NDArray

from .._spec.windows import Ints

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


class AdaptiveMax(_Pooling, total=False):
    mask_dtype: DTypeLike | None
    nan_policy: str


class AdaptiveAverage(_Pooling, total=False):
    dtype: DTypeLike | None
    nan_policy: str


class GlobalMax(AdaptiveMax, total=False):
    keepdims: bool


class GlobalAverage(AdaptiveAverage, total=False):
    keepdims: bool


class AverageBackward(Window, total=False):
    count_include_pad: bool
    divisor: float | None


class Extremum(Window, AdaptiveMax): ...


class Sum(Window, AdaptiveAverage): ...


class Average(AverageBackward, AdaptiveAverage): ...


class Lp(Window, total=False):
    p: float


class Stochastic(Window, total=False):
    training: bool
    rng: Any


class Eltwise(_Computing, total=False):
    coeffs: Sequence[float] | None
