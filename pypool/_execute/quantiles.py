"""Several quantiles of the same windows, which go along a new first axis of the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from .._backends.cpu import CPU
from .._backends.cpu.quantiles import write_quantiles
from .._backends.dense import DenseBackend
from .._backends.layout import memory_order
from .._core import ByRole, Deferred
from .._spec.listed import fitting, ranges_in
from .._spec.operations import Options
from .._spec.plan import Planner
from .explanation import DryRun
from .marked import Marked, cells_of_masked_out, with_gaps, with_markings
from .operands import checked_out, handed_back, viewed
from .pooling import check_table, pool


def pool_quantiles(
    x: object,
    windows: Deferred[Planner],
    options: Options,
    shares: Sequence[float],
    device: object,
    out: object,
    dtype: object,
    where: object,
) -> Any:
    """`options` are those of any one of the quantiles."""
    check_table(x, windows)
    source = with_markings(x, options, where, device, out)
    marked = source if isinstance(source, Marked) else Marked(source)

    def one(share: float, device: object, out: object = None) -> tuple[Any, Any, Any]:
        own = options._replace(quantile=options.quantile._replace(q=share))
        return pool(source, windows, own, device, out, dtype=dtype, where=None)

    explanation, _, call = one(0.5, device if type(device) is DryRun else DryRun(device))
    shape = (len(shares), *call.shape)
    cells_out = cells_of_masked_out(out) if marked.masked and out is not None else out
    names = {"source": "x", "where": "where", "target": "out"}
    backend, arrays = viewed(device, marked.inputs().replace(target=cells_out), names)
    checked_out(backend, "out", arrays.target, shape, call.dtype)
    if type(device) is DryRun:
        return replace(explanation, output_shape=shape)
    if not isinstance(backend, DenseBackend):
        return np.stack([one(share, device)[0] for share in shares or [0.5]])[: len(shares)]

    cells: Any = arrays.source
    order = memory_order(cells.shape, cells.strides, call.plan.axes)
    y = backend.empty(shape, call.dtype, (0, *(axis + 1 for axis in order)))
    gaps = np.zeros(shape, bool) if marked.masked else None
    inputs: ByRole[Any] = ByRole(
        cells, where=arrays.where, ranges=fitting(ranges_in(windows), call.plan)
    )
    if backend is not CPU or not write_quantiles(call.plan, call.options, shares, inputs, y, gaps):
        for number, share in enumerate(shares):
            if gaps is None:
                one(share, device, y[number] if isinstance(y, np.ndarray) else y.entry(number))
            else:
                gaps[number] = one(share, device, np.ma.MaskedArray(y[number]))[0].mask
    if arrays.target is not None:
        backend.copy(cast(Any, arrays.target), y)
    result = handed_back(backend, cells_out, y)
    return result if gaps is None else with_gaps(result, gaps, call.options.fill_value, out)
