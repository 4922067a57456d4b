"""Look for lengths of a one-dimensional window that cost far more per byte than 1,000 cells.

Rows are named like "avg float64 k86400 rolling" (stride 1) and "max uint8 k1000000 quarter".
"""

from __future__ import annotations

from functools import cache, lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
from cliffs import Case, Work, compare
from results import Result
from suite import Options, require_agreement
from workloads import cells

import pypool

_CELLS = 20_000_000
_SHORT = 1000
_LENGTHS = (4000, 20_000, 86_400, 1_000_000, 10_000_000)
_SERIES = tuple(product(("max", "avg"), ("float32", "float64", "uint8"), ("rolling", "quarter")))
_cells = cache(cells)


def run(options: Options) -> Result:
    count = _CELLS // 100 if options.smoke else _CELLS
    cases = [
        Case(
            f"{op} {dtype} k{length} {stride}",
            (f"{op} {dtype} {stride}", f"{length:,}"),
            partial(_twins, op, dtype, stride, count, length),
        )
        for (op, dtype, stride), length in product(_SERIES, _LENGTHS)
        if length < count
    ]
    result = Result()
    compare(result, options, "lengths", "Window lengths", f"that of {_SHORT:,} cells", cases)
    return result


def _twins(op: str, dtype: str, stride: str, count: int, length: int) -> tuple[Work, Work]:
    return _work(op, dtype, stride, count, length), _short_work(op, dtype, stride, count, _SHORT)


def _work(op: str, dtype: str, stride: str, count: int, length: int) -> Work:
    x, step = _cells((count,), dtype), 1 if stride == "rolling" else length // 4
    function: Any = pypool.max_pool if op == "max" else partial(pypool.avg_pool, dtype=dtype)
    work = Work.of(partial(function, kernel=length, stride=step), x)
    [y] = work.results
    last = x[(len(y) - 1) * step :][:length]
    expected = last.max() if op == "max" else last.mean(dtype=np.float64)
    if x.dtype.kind == "u":
        expected = np.floor(expected + 0.5)
    require_agreement(f"{op} {dtype} k{length} {stride}: the last window", y[-1], expected)
    return work


_short_work = lru_cache(1)(_work)
