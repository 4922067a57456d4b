"""Look for element types, and pairs of them, that cost far more per byte than float32.

Rows are named like "max-mask uint16 3x3/1" and "avg int16 to float32 2x2".
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the name bfloat16)
import numpy as np
from cliffs import Case, Work, compare
from results import Result
from suite import Options
from workloads import Array, Shape, cells

import pypool

_BYTES = 6_000_000  # beyond the private caches, and more than 2**20 int32 cells
_NUMBERS = (
    *(f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")),
    *("float16", "bfloat16", "float32", "float64"),
)
_TYPES = ("bool", *_NUMBERS)
_OPS = ("max", "max-mask", "avg", "sum", "lp")
# The input's shape after its first axis, the kernel (None for a whole plane) and the stride.
_WINDOWS: dict[str, tuple[Shape, int | None, int | None]] = {
    "2x2": ((1040,), 2, 2),
    "3x3/1": ((1040,), 3, 1),
    "4x4": ((1040,), 4, 4),
    "15x15/1": ((1040,), 15, 1),
    "global": ((28, 28), None, None),
    "whole": ((1040,), None, None),
}


def run(options: Options) -> Result:
    nbytes = _BYTES // 32 if options.smoke else _BYTES
    singles = [
        Case(f"{op} {dtype} {window}", (dtype, op), partial(_twins, op, window, nbytes, dtype))
        for dtype, op, window in product(_TYPES, _OPS, _WINDOWS)
    ]
    pairs = [
        Case(
            f"avg {dtype} to {to} {window}",
            (dtype, to),
            partial(_twins, "avg", window, nbytes, dtype, to),
        )
        for dtype, to, window in product(_TYPES, _NUMBERS, _WINDOWS)
    ]
    result = Result()
    compare(result, options, "types", "Element types", "float32's", singles)
    compare(result, options, "type-pairs", "Averages from type to type", "float32's", pairs)
    return result


def _twins(
    op: str, window: str, nbytes: int, dtype: str, to: str | None = None
) -> tuple[Work, Work]:
    if (op, window) == ("lp", "15x15/1") and nbytes == _BYTES:
        nbytes //= 16  # it visits all 225 taps, so arithmetic bounds it at any size
    return _work(op, window, nbytes, dtype, to), _float32_work(op, window, nbytes)


@cache
def _float32_work(op: str, window: str, nbytes: int) -> Work:
    return _work(op, window, nbytes, "float32", None)


def _work(op: str, window: str, nbytes: int, dtype: str, to: str | None) -> Work:
    inner, kernel, stride = _WINDOWS[window]
    x = _input(inner, nbytes, dtype)
    function: Callable[..., Any] = getattr(pypool, f"{op.removesuffix('-mask')}_pool")
    own: dict[str, Any] = {"return_mask": True} if op == "max-mask" else {"dtype": to} if to else {}
    kernels = (kernel, kernel) if kernel else x.shape[-2:]
    return Work.of(partial(function, kernel=kernels, stride=stride, **own), x)


@cache
def _input(inner: Shape, nbytes: int, dtype: str) -> Array:
    return cells((nbytes // (np.dtype(dtype).itemsize * math.prod(inner)), *inner), dtype)
