"""Times and complex numbers, which the CPU kernels see as integers and as pairs of reals."""

from __future__ import annotations

from typing import cast

import numpy as np

from ..._spec.dtypes import BOOL, INT64, HostArray, as_real, is_time
from ..._spec.operations import Missing
from ..base import present
from ..faults import NO_FAULT
from ..layout import pieces
from .kernels import HostArrays, SeveralCalls


def as_integers(array: HostArray) -> HostArray:
    """A view of times as their counts of units. Any other array stays as it is."""
    if is_time(array.dtype):
        return array.view(INT64.newbyteorder(array.dtype.byteorder))
    return array


class TimeKernel(SeveralCalls):
    def run(self, arrays: HostArrays, key: int) -> int:
        job = self.job._replace(results=self.job.results.map(as_real))
        self.compute(job, arrays.map(as_integers), key)
        return NO_FAULT


class ComplexKernel(SeveralCalls):
    """A cell is NaN if either part is, and nodata if both are, so those tests become a `where`."""

    def run(self, arrays: HostArrays, key: int) -> int:
        missing, pad_value = self.options.missing, cast(complex, self.options.pad_value)
        source, target = present(arrays.source), present(arrays.target)
        where, hides, gaps = arrays.where, missing.where_hides, arrays.gaps
        if missing.omit_nan or missing.nodata is not None:
            where, hides = self._present(source, where), False
            if self.plan.pads_with_constant and not self._present(np.array([pad_value]), None)[0]:
                raise ValueError(f"pad_value {pad_value} must not be missing for complex x")
        if gaps is None and missing.avoided is not None:
            gaps = np.empty(target.shape, bool)
        results = self.job.results.map(as_real).replace(gaps=None if gaps is None else BOOL)
        for part in "real", "imag":
            fill = None if missing.fill is None else getattr(missing.fill, part)
            options = self.options._replace(
                missing=Missing(fill=fill, min_count=missing.min_count, where_hides=hides),
                pad_value=getattr(pad_value, part),
            )
            views = arrays.replace(
                source=getattr(source, part), target=getattr(target, part), where=where, gaps=gaps
            )
            self.compute(self.job._replace(options=options, results=results), views, key)
        if gaps is not None and missing.avoided is not None:
            equal = (target == missing.avoided) & ~gaps
            target.real[equal] = np.nextafter(target.real[equal], np.inf)
        return NO_FAULT

    def _present(self, source: HostArray, where: HostArray | None) -> HostArray:
        missing, flags = self.options.missing, np.ones_like(source, bool)
        for piece in pieces(source.shape, source.strides):
            if where is not None:
                flags[piece] = where[piece] != missing.where_hides
            if missing.omit_nan:
                flags[piece] &= ~np.isnan(source[piece])
            if missing.nodata is not None:
                flags[piece] &= source[piece] != missing.nodata
        return flags
