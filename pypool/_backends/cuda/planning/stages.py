"""Choose the launches of the operations that have missing cells or edge modes.

The builder's geometry is the padded one, and its stage has all that is known of missing cells.
"""

from __future__ import annotations

import math

import numpy as np

from ...._spec.dtypes import FLOAT64, INT64, DType
from ...._spec.operations import Operation, Options
from ...._spec.plan import Geometry
from ..launch.program import NULL, Program
from .builder import Builder, Operand, Operands, Template
from .missing import has_edges, refuses_gaps, weighs_area
from .recipes import Recipes
from .reducers import AREA, REDUCERS_OF_PRESENT, SHARE, Reducer, Spec, state_bytes
from .sorting import ORDERS, add_sorting
from .windows import is_small, most_taps

_MOST_DIRECT_TAPS = 16  # with more, the tests of a thread's many cells would spill registers


class Stages:
    def __init__(
        self, builder: Builder, geometry: Geometry, operands: Operands, aligned: bool
    ) -> None:
        """`geometry` is as it was given."""
        # The stage finds the NaNs, so the reducers must not look for them.
        self._options = builder.options._replace(omit_nan=False)
        self._builder = builder.with_options(self._options)
        self._geometry, self._operands, self._aligned = geometry, operands, aligned
        self._has_edges, self._weighs_area = has_edges(geometry), weighs_area(geometry)

    def program(self) -> Program:
        operation, operands = self._options.operation, self._operands
        refuses = refuses_gaps(self._options, operands)
        if operation in ORDERS:
            if refuses:
                operands = operands._replace(y=Operand(self._builder.fault_word(), INT64))
            add_sorting(self._builder, operands)
        elif operation == Operation.EXTREMUM_BACKWARD:
            self._extremum_backward()
        elif operation == Operation.AVERAGE_BACKWARD:
            self._average_backward()
        else:
            reducer = AREA if self._weighs_area else REDUCERS_OF_PRESENT[operation]
            self._reduce(reducer._replace(refuses=lambda _: True) if refuses else reducer, operands)
        return self._builder.finished()

    def _reduce(self, reducer: Reducer, operands: Operands) -> None:
        builder = self._builder
        if reducer.unrolled and self._suits_direct(operands):
            Recipes(builder, operands, self._aligned).reduce(reducer, operands)
            return
        source, target = np.dtype(operands.source.dtype), np.dtype(operands.target.dtype)
        spec = Spec(source, target, builder.bits // 8, False, most_taps(builder.geometry))
        if reducer.refuses(spec):
            operands = operands._replace(y=Operand(builder.fault_word(), INT64))
        if is_small(builder.geometry):
            loop, items = Template("loading", "Job"), builder.outputs
            builder.each_window(loop, reducer.template, operands, items, large=self._weighs_area)
        else:
            size = state_bytes(reducer.state(spec))
            builder.passes(reducer.template, size, operands, direction="Loaded")

    def _suits_direct(self, operands: Operands) -> bool:
        """That loop has wide loads, but no Loader: the cells' values must tell all."""
        geometry, others = self._builder.geometry, (operands.mask, operands.where, operands.gaps)
        return (
            is_small(geometry)
            and math.prod(axis.kernel for axis in geometry.windows) <= _MOST_DIRECT_TAPS
            and not self._has_edges
            and operands.source.dtype is not None
            and all(operand.dtype is None for operand in others)
        )

    def _extremum_backward(self) -> None:
        """Only edge modes lead here: the mask says all about missing cells."""
        dy, _, mask = self._operands[:3]
        if not self._options.compact_mask:
            located = self._scratch(self._builder.outputs, np.dtype(f"i{self._builder.bits // 8}"))
            kernel, operands = (
                Template("fold.cu", "locate_entries"),
                Operands(Operand(), located, mask),
            )
            self._builder.each_item(kernel, operands, self._builder.outputs, (NULL, NULL))
            mask = located
        self._fold(self._padded_gradient(self._options, dy, mask))

    def _average_backward(self) -> None:
        operands, options, dy = self._operands, self._options, self._operands.source
        excludes = operands.x.dtype is not None or operands.where.dtype is not None
        if excludes or options.missing.min_count > 1:
            shares = self._scratch(self._builder.outputs, self._real())
            self._reduce(SHARE, Operands(operands.x, shares, x=dy, where=operands.where))
            options, dy = options._replace(divisor=1.0), shares
        gradient = self._padded_gradient(options, dy, Operand())
        if excludes or self._has_edges:
            self._fold(gradient)

    def _padded_gradient(self, options: Options, dy: Operand, mask: Operand) -> Operand:
        """Without edge modes, it is in the target already."""
        target = self._operands.target
        if self._has_edges:
            target = self._scratch(self._builder.cells, self._real())
        builder = self._builder.with_options(options)
        Recipes(builder, Operands(dy, target, mask), self._aligned).program()
        return target

    def _fold(self, gradient: Operand) -> None:
        outer, windows, inner = self._geometry
        cells = outer * math.prod(axis.length for axis in windows) * inner
        operands = self._operands._replace(source=gradient, mask=Operand())
        self._builder.each_item(Template("fold.cu", "fold"), operands, cells, (NULL, NULL))

    def _real(self) -> DType:
        """The type that a gradient is computed in."""
        return FLOAT64 if self._operands.target.dtype == FLOAT64 else np.dtype(np.float32)

    def _scratch(self, cells: int, dtype: DType) -> Operand:
        return Operand(self._builder.scratch(cells * dtype.itemsize), dtype)
