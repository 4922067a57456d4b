"""Times and complex numbers, which the CPU kernels see as integers and as pairs of reals."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._spec.dtypes import is_time
from .._spec.operations import Missing, Options
from .._spec.plan import Plan
from .base import Array, Arrays, Result
from .dense import DenseBackend
from .layout import pieces


def as_numbers(array: Array | None) -> Array | None:
    """A view of times as their counts of units, or of the real parts of complex numbers."""
    if array is not None and is_time(array.dtype):
        return array.view(np.dtype(np.int64).newbyteorder(array.dtype.byteorder))
    return None if array is None else array.real


def into(arrays: Arrays) -> list[Result | None]:
    return [None if array is None else Result(array.dtype, array) for array in arrays]


class TimeJob(NamedTuple):
    plan: Plan
    options: Options

    def run(self, backend: DenseBackend, inputs: Arrays, results: Arrays, key: int) -> None:
        inputs, results = list(map(as_numbers, inputs)), list(map(as_numbers, results))
        backend.compute(self.plan, self.options, inputs, into(results))


class ComplexJob(NamedTuple):
    """A cell is NaN if either part is, and nodata if both are, so those tests become a `where`."""

    plan: Plan
    options: Options

    def run(self, backend: DenseBackend, inputs: Arrays, results: Arrays, key: int) -> None:
        options, missing, target = self.options, self.options.missing, results[0]
        source, where = inputs[0], inputs[4] if len(inputs) > 4 else None
        assert source is not None
        assert target is not None
        hides, pad_value = missing.where_hides, options.pad_value
        plan = self.plan
        if options.omit_nan or missing.nodata is not None:
            where, hides = self._present(source, where), False
            if plan.pads_with_constant and not self._present(np.array([pad_value]), None)[0]:
                raise ValueError(f"pad_value {pad_value} must not be missing for complex x")
        gaps = results[2] if len(results) > 2 else None
        if gaps is None and missing.avoided is not None:
            gaps = np.empty(target.shape, bool)
        for part in np.real, np.imag:
            fill = None if missing.fill is None else float(part(missing.fill))
            own = options._replace(
                omit_nan=False,
                pad_value=float(part(pad_value)),
                missing=Missing(fill=fill, min_count=missing.min_count, where_hides=hides),
            )
            operands = [part(source), None, None, None, where]
            backend.compute(plan, own, operands, into([part(target), None, gaps]))
        if gaps is not None and missing.avoided is not None:
            equal = (target == missing.avoided) & ~gaps
            target.real[equal] = np.nextafter(target.real[equal], np.inf)

    def _present(self, source: Array, where: Array | None) -> Any:
        missing, present = self.options.missing, np.ones_like(source, bool)
        for piece in pieces(source.shape, source.strides):
            if where is not None:
                present[piece] = where[piece] != missing.where_hides
            if self.options.omit_nan:
                present[piece] &= ~np.isnan(source[piece])
            if missing.nodata is not None:
                present[piece] &= source[piece] != missing.nodata
        return present
