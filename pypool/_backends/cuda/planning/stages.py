"""Choose the launches of the operations that have missing cells or edge modes.

A stage is a step that runs around a loop. Going forward, it loads the padded input and passes over
the missing cells (cuda/loops/loading.cuh). Going backward, it folds the gradient of the padded
input onto the cells that are present (cuda/ops/fold.cu).
"""

from __future__ import annotations

import math

import numpy as np

from ...._spec.dtypes import FLOAT64, DType
from ...._spec.operations import Average, Operation, Options
from ...._spec.plan import Geometry
from ..launch.operands import Operand, Operands
from .builder import Builder, Loop, Template, Work
from .missing import (
    has_edges,
    has_table_of_taps,
    is_narrow,
    needs_counts,
    refuses_gaps,
    table_of_taps,
    weighs_area,
)
from .recipes import Recipes
from .reducers import (
    AREA,
    REDUCERS,
    REDUCERS_OF_PRESENT,
    SHARE,
    SHIFTED_VARIANCE,
    WEIGHTED,
    Reducer,
    state_bytes,
)
from .reducing import add_separable, in_any_order, reduction_of, with_refusals
from .sorting import add_sorting
from .stripes import stripes_of
from .windows import has_ranges, is_small, most_taps, weighs_taps

_MOST_DIRECT_TAPS = 16  # with more, the tests of a thread's many cells would spill registers
_FEWEST_TO_SHARE = 5  # windows over a cell, for the separable loop to be quicker
_MOST_SHIFTED_TAPS = 2**16  # see ShiftedVariance in cuda/ops/variance.cu


class Stages:
    """Appends the launches of the builder's operation on `operands` to the builder.

    The builder has the padded geometry and the stage's arguments. `geometry` is the caller's.
    """

    def __init__(
        self, builder: Builder, geometry: Geometry, operands: Operands, aligned: bool
    ) -> None:
        self._all_present = not (
            needs_counts(geometry, builder.options, operands) or builder.options.missing.omit_nan
        )
        # The stage finds the NaNs, so the reducers must not look for them.
        missing = builder.options.missing._replace(omit_nan=False)
        self._options = builder.options._replace(missing=missing)
        self._builder = builder.with_options(self._options)
        self._geometry, self._operands, self._aligned = geometry, operands, aligned
        self._has_edges, self._weighs_area = has_edges(geometry), weighs_area(geometry)
        self._has_table = has_table_of_taps(geometry)
        self._table = table_of_taps(geometry) if self._has_table else b""
        # A sort and the gradient of a maximum run no reducer, and so read no stripes.
        reduces = not (self._options.operation.sorts or self._options.operation.reads_mask)
        self._stripes = stripes_of(builder.geometry) if reduces else None
        self._is_weighted = weighs_taps(geometry) or operands.weights.is_present

    def add_launches(self) -> None:
        if self._has_table:
            stripes = b"" if self._stripes is None else self._stripes.table.tobytes()
            slot = self._builder.table_of_taps(self._table + stripes)
            self._operands = self._operands._replace(taps=slot)
        if self._options.operation.to_outputs:
            self._forward()
        elif self._options.operation.reads_mask:
            self._extremum_backward()
        else:
            self._average_backward()

    def _forward(self) -> None:
        operation, operands = self._options.operation, self._operands
        if operands.weights.is_present and operands.weights.known_dtype.kind not in "bu":
            checking = self._builder.with_fault_word(Operands(weights=operands.weights))
            kernel = Template("weighted.cu", "check_weights")
            self._builder.each_item(kernel, checking, self._real_cells())
        if refuses_gaps(self._builder.geometry, self._options, operands):
            operands = self._builder.with_fault_word(operands)
        if operation.sorts:
            add_sorting(self._builder, operands)
        elif self._is_weighted:
            self._reduce(WEIGHTED[operation], operands)
        elif self._weighs_area:
            self._reduce(AREA, operands)
        elif operation is Operation.VARIANCE and self._suits_shifted_variance():
            self._reduce(SHIFTED_VARIANCE, operands)
        elif self._all_present and self._add_separable(
            REDUCERS[operation], operands, counted=False
        ):
            return  # with only edge modes, the states need no count
        else:
            self._reduce(REDUCERS_OF_PRESENT[operation], operands)

    def _suits_shifted_variance(self) -> bool:
        geometry = self._builder.geometry
        short = most_taps(geometry) <= _MOST_SHIFTED_TAPS and not has_ranges(geometry)
        return short and is_narrow(self._operands)

    def _add_separable(self, reducer: Reducer, operands: Operands, counted: bool) -> bool:
        return add_separable(self._builder, reducer, operands, _FEWEST_TO_SHARE, counted)

    def _reduce(self, reducer: Reducer, operands: Operands) -> None:
        """Append the launches that reduce the present cells of each window into the target."""
        builder = self._builder
        if self._add_separable(reducer, operands, counted=True):
            return
        if reducer.unrolled and self._suits_direct(operands):
            Recipes(builder, operands, self._aligned).reduce(reducer, operands)
            return
        operands = with_refusals(builder, reducer, operands)
        if self._stripes is not None:
            reducer, constants = in_any_order(builder, reducer, operands, counted=True)
            first = len(self._table) // 8
            builder.stripes(reducer.template, operands, first, self._stripes, **constants)
        elif self._has_table or has_ranges(builder.geometry):
            builder.every_tap(reducer.template, operands)
        elif is_small(builder.geometry):
            loop, work = Loop("loading", "Job"), Work(builder.outputs)
            builder.each_window(loop, reducer.template, operands, work, large=self._weighs_area)
        else:
            size = state_bytes(reducer.state(reduction_of(builder, operands)))
            builder.passes(reducer.template, size, operands, direction="Loaded")

    def _suits_direct(self, operands: Operands) -> bool:
        """Whether the direct loop will do. It has wide loads, but sees only the cells' values."""
        geometry, others = self._builder.geometry, (operands.mask, operands.where, operands.gaps)
        return (
            is_small(geometry)
            and math.prod(axis.kernel for axis in geometry.windows) <= _MOST_DIRECT_TAPS
            and not (self._has_edges or self._has_table)
            and operands.source.is_present
            and not any(operand.is_present for operand in others)
        )

    def _extremum_backward(self) -> None:
        """Append the gradient of max or min with an edge mode.

        Missing cells alone need no stage here, because the mask never names one.
        """
        builder, mask = self._builder, self._operands.mask
        if not self._options.compact_mask:
            padded_mask = builder.scratch_array(builder.outputs, np.dtype(f"i{builder.bits // 8}"))
            operands = Operands(target=padded_mask, mask=mask)
            builder.each_item(Template("fold.cu", "locate_entries"), operands, builder.outputs)
            mask = padded_mask
        self._fold(self._padded_gradient(self._options, self._operands.source, mask))

    def _average_backward(self) -> None:
        """Append the gradient of an average.

        Where a divisor depends on the missing cells, a first launch divides dy by it.
        """
        operands, options, dy = self._operands, self._options, self._operands.source
        excludes_cells = operands.x.is_present or operands.where.is_present
        if excludes_cells or options.missing.min_count > 1 or self._has_table or self._is_weighted:
            shares = self._builder.scratch_array(self._builder.outputs, self._gradient_dtype())
            sharing = operands._replace(source=operands.x, target=shares, x=Operand(), dy=dy)
            self._reduce(WEIGHTED[options.operation] if self._is_weighted else SHARE, sharing)
            options, dy = options._replace(average=Average(divisor=1.0)), shares
        gradient = self._padded_gradient(options, dy, Operand())
        if excludes_cells or self._has_edges or operands.weights.is_present:
            self._fold(gradient)

    def _padded_gradient(self, options: Options, dy: Operand, mask: Operand) -> Operand:
        """Append the launches that compute the gradient of the padded input, and give that array.

        Without edge modes or weights of the cells, it is the target itself.
        """
        target = self._operands.target
        if self._has_edges or self._operands.weights.is_present:
            target = self._builder.scratch_array(self._builder.cells, self._gradient_dtype())
        operands = Operands(source=dy, target=target, mask=mask, taps=self._operands.taps)
        if self._has_table:
            self._builder.each_item(Template("taps.cu", "spread"), operands, self._builder.cells)
        else:
            Recipes(self._builder.with_options(options), operands, self._aligned).add_launches()
        return target

    def _fold(self, gradient: Operand) -> None:
        """Append the launch that adds the padded `gradient` onto the target's present cells."""
        operands = self._operands._replace(source=gradient, mask=Operand())
        self._builder.each_item(Template("fold.cu", "fold"), operands, self._real_cells())

    def _real_cells(self) -> int:
        geometry = self._geometry
        return geometry.outer * math.prod(axis.length for axis in geometry.windows) * geometry.inner

    def _gradient_dtype(self) -> DType:
        """Give the type that a gradient is computed in."""
        if self._is_weighted or self._operands.target.dtype == FLOAT64:
            return FLOAT64
        return np.dtype(np.float32)
