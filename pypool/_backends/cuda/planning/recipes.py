"""Choose the launches that carry out each window operation."""

from __future__ import annotations

import numpy as np

from ...._core import is_whole_axis
from ...._spec.dtypes import FLOAT64, INT64, DType
from ...._spec.operations import Missing, Operation
from ..launch.program import NULL, Program
from ..runtime.source import PAIR, bits_dtype, cells_per_access
from .builder import Builder, Operand, Operands, Template
from .reducers import DIVISOR, REDUCERS, Reducer, Spec, state_bytes
from .scatter import Scatter, scatter_for
from .strips import strips_for, takes_strips
from .tiling import backward_tile, forward_tile
from .windows import ABSENT, SMALL_TAPS, is_small, most_taps

_MOST_WINDOWS_TRIED = 256  # over one cell; beyond it, finding the winning ones first is cheaper

_NETWORK_TYPES = ("float32", "float16", "bfloat16")
_MODEST_DIVISOR = 2.0**20  # and its reciprocal: they stay far from the ends of float32
_ON_STRIPS = {
    Operation.EXTREMUM: Template("extremum_strips.cu", "ExtremumStrip"),
    Operation.EXTREMUM_BACKWARD: Template("extremum_strips.cu", "ExtremumBackwardStrip"),
    Operation.AVERAGE: Template("average_strips.cu", "AverageStrip"),
    Operation.SUM: Template("average_strips.cu", "AverageStrip"),
    Operation.AVERAGE_BACKWARD: Template("average_strips.cu", "AverageBackwardStrip"),
}


class Recipes:
    def __init__(self, builder: Builder, operands: Operands, aligned: bool) -> None:
        self._builder, self._operands, self._aligned = builder, operands, aligned
        self._geometry, self._options = builder.geometry, builder.options
        self._index_bytes = builder.bits // 8

    def program(self) -> Program:
        operands = self._operands
        recipes = {
            Operation.STOCHASTIC: lambda: self._stochastic("StochasticTraining"),
            Operation.STOCHASTIC_INFERENCE: lambda: self._stochastic("StochasticInference"),
            Operation.EXTREMUM_BACKWARD: self._extremum_backward,
            Operation.AVERAGE_BACKWARD: self._average_backward,
            Operation.LP_BACKWARD: self._lp_backward,
            Operation.ALL_TIES_BACKWARD: lambda: self._gather(
                Template("extremum.cu", "TiesBackward"), operands
            ),
            Operation.UNPOOL: self._unpool,
            Operation.UNPOOL_BACKWARD: self._unpool_backward,
        }
        if self._is_plain() and self._has_byte_mask_or_none() and takes_strips(self._geometry):
            self._strips()
        elif self._options.operation in REDUCERS:
            self.reduce(REDUCERS[self._options.operation], operands)
        else:
            recipes[self._options.operation]()
        return self._builder.finished()

    def _is_plain(self) -> bool:
        """Whether it is a network's layer, with no option that the quickest kernels leave out."""
        options, (source, target, _, *others) = self._options, self._operands
        divisor = abs(options.divisor) or 1
        return (
            options.operation in _ON_STRIPS
            and np.dtype(source.dtype).name in _NETWORK_TYPES
            and source.dtype == target.dtype
            and all(operand.slot == NULL for operand in others)
            and (options.omit_nan, options.missing) == (False, Missing())
            and (options.keep, options.scale) == (0, 1)
            and 1 / _MODEST_DIVISOR <= divisor <= _MODEST_DIVISOR
            and not any(axis.pad_mode or axis.cell_units for axis in self._geometry.windows)
        )

    def _has_byte_mask_or_none(self) -> bool:
        mask = self._operands.mask
        return mask.slot == NULL or (self._options.compact_mask and mask.dtype == np.uint8)

    def _strips(self) -> None:
        operands, operation = self._operands, self._options.operation
        itemsize, mask = np.dtype(operands.source.dtype).itemsize, operands.mask.slot != NULL
        strips = strips_for(self._geometry, itemsize, mask, self._aligned, not operation.to_outputs)
        options = (
            self._options._replace(divisor=1.0) if operation == Operation.SUM else self._options
        )
        self._builder.with_options(options).strips(_ON_STRIPS[operation], operands, strips)

    def reduce(self, reducer: Reducer, operands: Operands) -> None:
        source, target = np.dtype(operands.source.dtype), np.dtype(operands.target.dtype)
        taps = most_taps(self._geometry)
        spec = Spec(source, target, self._index_bytes, self._options.omit_nan, taps)
        if reducer.refuses(spec):
            operands = operands._replace(y=Operand(self._builder.fault_word(), INT64))
        if is_small(self._geometry):
            tile = forward_tile(self._geometry, self._widest(operands))
            self._builder.direct(reducer.template, operands, tile if reducer.unrolled else None)
        else:
            padded = state_bytes(reducer.state(spec))
            widest = self._widest(operands) if self._is_plain() else 1
            self._builder.passes(reducer.template, padded, operands, widest=widest)

    def _gather(self, contribution: Template, operands: Operands) -> None:
        widest, (depth, height, width) = self._widest(operands), self._geometry.windows
        whole = depth == height == ABSENT and is_whole_axis(width) and self._geometry.inner == 1
        if self._is_plain() and whole and width.length >= widest:
            self._builder.whole_planes(contribution, operands, widest)
        else:
            self._builder.gather(contribution, operands, backward_tile(self._geometry, widest))

    def _widest(self, operands: Operands) -> int:
        return cells_per_access(self._aligned, operands.source.dtype)

    def _stochastic(self, name: str) -> None:
        self._builder.per_window(Template("stochastic.cu", name), self._operands)

    def _extremum_backward(self) -> None:
        contribution = Template("extremum.cu", "ExtremumBackward")
        self._check_mask()
        if self._builder.overlap > _MOST_WINDOWS_TRIED:
            bounds = self._scatter_mask("bound_winners", 6 * self._index_bytes)
            self._builder.gather(contribution, self._operands, None, bounds)
        elif scatter := self._scatter():
            self._builder.scatter(self._operands, scatter)
        else:
            self._gather(contribution, self._operands)

    def _scatter(self) -> Scatter | None:
        if not (self._is_plain() and self._options.compact_mask):
            return None
        source, _, mask = (np.dtype(operand.dtype).itemsize for operand in self._operands[:3])
        return scatter_for(self._geometry, source + mask, self._aligned)

    def _average_backward(self) -> None:
        operands = Operands(self._operands.source, self._operands.target)
        if self._options.omit_nan:
            operands = self._with_y_from_x(DIVISOR, FLOAT64)
        adaptive = any(axis.adaptive for axis in self._geometry.windows)
        if self._builder.overlap <= SMALL_TAPS or adaptive:
            self._gather(Template("average.cu", "AverageBackward"), operands)
        else:
            direction = Template("average.cu", "AverageBackwardPasses")
            size = 16 if operands.target.dtype == FLOAT64 else 8
            self._builder.passes(direction, size, operands, backward=True)

    def _lp_backward(self) -> None:
        operands = self._with_y_from_x(REDUCERS[Operation.LP], PAIR)
        self._builder.gather(Template("lp.cu", "LpBackward"), operands, None)

    def _with_y_from_x(self, reducer: Reducer, dtype: DType) -> Operands:
        """Pool x into scratch memory, and give the operands with that as their y."""
        y = Operand(self._builder.scratch(self._builder.outputs * dtype.itemsize), dtype)
        self.reduce(reducer, Operands(self._operands.x, y))
        return self._operands._replace(y=y)

    def _unpool(self) -> None:
        self._check_mask()
        writers = self._scatter_mask("find_last_writers", self._index_bytes)
        kernel, operands = Template("masks.cu", "unpool"), self._moved()._replace(mask=Operand())
        self._builder.each_item(kernel, operands, self._builder.cells, (writers, NULL))

    def _unpool_backward(self) -> None:
        self._check_mask()
        last = self._options.last_writer
        writers = self._scatter_mask("find_last_writers", self._index_bytes) if last else NULL
        kernel, items = Template("masks.cu", "unpool_backward"), self._builder.outputs
        self._builder.each_item(kernel, self._moved(), items, (writers, NULL), last_writer=last)

    def _moved(self) -> Operands:
        source, target, mask = self._operands[:3]
        bits = bits_dtype(np.dtype(target.dtype))
        return Operands(source._replace(dtype=bits), target._replace(dtype=bits), mask)

    def _check_mask(self) -> None:
        if not self._options.compact_mask:
            in_window = self._options.operation.mask_in_window
            self._read_mask("check_mask", self._builder.fault_word(), in_window=in_window)

    def _scatter_mask(self, name: str, bytes_per_cell: int) -> int:
        """Run a kernel that records each mask entry at its cell, and give the records' slot."""
        records = self._builder.scratch(self._builder.cells * bytes_per_cell, zeroed=True)
        self._read_mask(name, records)
        return records

    def _read_mask(self, name: str, written: int, **constants: int) -> None:
        kernel, mask = Template("masks.cu", name), Operands(mask=self._operands.mask)
        self._builder.each_item(kernel, mask, self._builder.outputs, (NULL, written), **constants)
