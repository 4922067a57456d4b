"""Look for views that cost far more than their dense twins, which hold the same cells in C order.

Rows are named like "fortran avg uint16 k2" and "crop max-backward float32 k3/1".
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
from cliffs import Case, Work, compare
from results import Result
from suite import Options, require_agreement
from views import VIEWS, View
from workloads import Array, cells

import pypool

_BYTES = 6_000_000  # beyond the private caches
_WINDOWS = {"k2": (2, 2), "k3/1": (3, 1)}
_PASSES = (
    *product(("max", "max-mask", "avg"), ("uint8", "uint16", "float32")),
    *product(("max-backward", "avg-backward"), ("float32",)),  # a gradient is floating
)
_cells = cache(cells)


def run(options: Options) -> Result:
    nbytes = _BYTES // 16 if options.smoke else _BYTES
    cases = [
        Case(
            f"{name} {op} {dtype} {window}",
            (name, op),
            partial(_twins, name, op, dtype, window, nbytes),
        )
        for name, (op, dtype), window in product(VIEWS, _PASSES, _WINDOWS)
    ]
    result = Result()
    compare(result, options, "layouts", "Layouts", "the dense twin's", cases)
    return result


def _twins(name: str, op: str, dtype: str, window: str, nbytes: int) -> tuple[Work, Work]:
    view = VIEWS[name]
    x = _cells(view.dense_shape(nbytes // np.dtype(dtype).itemsize), dtype)
    twin = Work.of(*_pass(View(np.asarray, view.inner, view.dense_axes), op, window, x))
    outs = [view.arrange_out(np.zeros_like(y)) for y in twin.results if view.arrange_out]
    work = Work.of(*_pass(view, op, window, x), outs[0] if len(outs) == 1 else tuple(outs) or None)
    for actual, expected in zip(work.results, twin.results, strict=True):
        expected = view.arrange(expected) if view.own_axes else expected
        require_agreement(f"{name} {op} {dtype} {window} against its twin", actual, expected)
    return work, twin


def _pass(view: View, op: str, window: str, x: Array) -> tuple[Callable[..., Any], Array]:
    """The function to time and its argument. Going backward, both x and dy are such views."""
    side, stride = _WINDOWS[window]
    x = view.arrange(x)
    own: dict[str, Any] = {"kernel": view.kernel(side), "stride": stride, "axes": view.axes}
    if op == "avg":
        return partial(pypool.avg_pool, **own, dtype=x.dtype.name), x
    if not op.endswith("-backward"):
        return partial(pypool.max_pool, **own, return_mask=op == "max-mask"), x
    layer = pypool.MaxPool(**own) if op == "max-backward" else pypool.AvgPool(**own)
    y = layer.forward(x)  # which serves as dy
    return layer.backward, y if view.own_axes else view.arrange(np.ascontiguousarray(y))
