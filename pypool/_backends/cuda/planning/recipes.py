"""Choose the launches of a window operation that needs no stage for missing cells or edges."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...._core import is_whole_axis
from ...._spec.dtypes import FLOAT64, DType
from ...._spec.operations import Average, Blend, Missing, Operation, Options
from ..launch.operands import NULL, Operand, Operands
from ..runtime.source import PAIR, bits_dtype, cells_per_access
from .builder import Builder, Template
from .reducers import DIVISOR, REDUCERS, Reducer, state_bytes
from .reducing import add_separable, reduction_of, with_refusals
from .scatter import Scatter, scatter_for
from .strips import strips_for, takes_strips
from .tiling import backward_tile, forward_tile
from .windows import ABSENT, SMALL_TAPS, has_ranges, has_whole_count, is_small, mirrored

_MOST_WINDOWS_TRIED = 256  # over one cell; beyond it, finding the winning ones first is cheaper
# From so many windows over a cell, sharing partial results beats the direct loop's wide loads.
_FEWEST_TO_SHARE = 17
# From so many, pooling dy beats gathering an average's gradient. It takes more to pay for a launch.
_FEWEST_MIRRORED, _FEWEST_DIVIDED_AND_MIRRORED = 16, 26

_NETWORK_TYPES = ("float32", "float16", "bfloat16")
_MODEST_DIVISOR = 2.0**20  # and its reciprocal: they stay far from the ends of float32
_ON_STRIPS = {
    Operation.EXTREMUM: Template("extremum_strips.cu", "ExtremumStrip"),
    Operation.EXTREMUM_BACKWARD: Template("extremum_strips.cu", "ExtremumBackwardStrip"),
    Operation.AVERAGE: Template("average_strips.cu", "AverageStrip"),
    Operation.SUM: Template("average_strips.cu", "AverageStrip"),  # its divisor is 1
    Operation.AVERAGE_BACKWARD: Template("average_strips.cu", "AverageBackwardStrip"),
}


class Recipes:
    """Appends the launches of the builder's operation on `operands` to the builder."""

    def __init__(self, builder: Builder, operands: Operands, aligned: bool) -> None:
        self._builder, self._operands, self._aligned = builder, operands, aligned
        self._geometry, self._options = builder.geometry, builder.options
        self._index_bytes = builder.bits // 8

    def add_launches(self) -> None:
        if self._add_mirrored():
            return
        if self._is_plain() and self._has_byte_mask_or_none() and takes_strips(self._geometry):
            self._strips()
        elif reducer := REDUCERS.get(self._options.operation):
            builder, operands = self._builder, self._operands
            if not add_separable(builder, reducer, operands, _FEWEST_TO_SHARE, counted=False):
                self.reduce(reducer, operands)
        else:
            _RECIPES[self._options.operation](self)

    def reduce(self, reducer: Reducer, operands: Operands) -> None:
        """Append the launches that reduce each window of the source into the target."""
        operands = with_refusals(self._builder, reducer, operands)
        if is_small(self._geometry):
            tile = forward_tile(self._geometry, self._widest(operands))
            self._builder.direct(reducer.template, operands, tile if reducer.unrolled else None)
        else:
            size = state_bytes(reducer.state(reduction_of(self._builder, operands)))
            widest = self._widest(operands) if self._is_plain() else 1
            self._builder.passes(reducer.template, size, operands, widest=widest)

    def _add_mirrored(self) -> bool:
        """Append an average's gradient as a pooling of dy if that is quicker, and say if it is.

        Where the windows' divisors differ, a first launch divides dy by them.
        """
        builder, options, source = self._builder, self._options, self._operands.source
        is_plain = options.missing == Missing() and options.blend == Blend()
        if options.operation is not Operation.AVERAGE_BACKWARD or not is_plain:
            return False
        geometry, average = mirrored(self._geometry), options.average
        has_one_divisor = average.divisor != 0 or all(
            has_whole_count(axis, average.count_padding) for axis in self._geometry.windows
        )
        fewest = _FEWEST_MIRRORED if has_one_divisor else _FEWEST_DIVIDED_AND_MIRRORED
        if geometry is None or builder.overlap < fewest:
            return False
        if not has_one_divisor:
            dtype = FLOAT64 if self._operands.target.dtype == FLOAT64 else np.dtype(np.float32)
            shares = builder.scratch_array(builder.outputs, dtype)
            dividing = Template("average.cu", "divide_gradient")
            builder.each_item(dividing, Operands(source=source, target=shares), builder.outputs)
            source, average = shares, Average(divisor=1.0)
        forward = Options(Operation.AVERAGE, average=average._replace(count_padding=True))
        operands = Operands(source=source, target=self._operands.target)
        Recipes(builder.for_job(geometry, forward), operands, self._aligned).add_launches()
        return True

    def _is_plain(self) -> bool:
        """Whether it is a network's layer, with no option that the quickest kernels leave out."""
        options, operands = self._options, self._operands
        others = operands.x, operands.y, operands.where, operands.gaps
        divisor = abs(options.average.divisor) or 1
        return (
            options.operation in _ON_STRIPS
            and operands.source.known_dtype.name in _NETWORK_TYPES
            and operands.source.dtype == operands.target.dtype
            and not any(operand.is_present for operand in others)
            and options.missing == Missing()
            and options.blend == Blend()
            and 1 / _MODEST_DIVISOR <= divisor <= _MODEST_DIVISOR
            and not any(axis.pad_mode or axis.cell_units for axis in self._geometry.windows)
            and not has_ranges(self._geometry)
        )

    def _has_byte_mask_or_none(self) -> bool:
        mask = self._operands.mask
        return not mask.is_present or (self._options.compact_mask and mask.dtype == np.uint8)

    def _strips(self) -> None:
        operands, options = self._operands, self._options
        strips = strips_for(
            self._geometry,
            itemsize=operands.source.known_dtype.itemsize,
            has_mask=operands.mask.is_present,
            aligned=self._aligned,
            backward=not options.operation.to_outputs,
        )
        self._builder.strips(_ON_STRIPS[options.operation], operands, strips)

    def _gather(self, contribution: Template, operands: Operands) -> None:
        """Append the launch in which each cell adds up the contributions of the windows over it."""
        widest, (depth, height, width) = self._widest(operands), self._geometry.windows
        whole = depth == height == ABSENT and is_whole_axis(width) and self._geometry.inner == 1
        if self._is_plain() and whole and width.length >= widest:
            self._builder.whole_planes(contribution, operands, widest)
        else:
            self._builder.gather(contribution, operands, backward_tile(self._geometry, widest))

    def _widest(self, operands: Operands) -> int:
        return cells_per_access(self._aligned, operands.source.known_dtype)

    def _stochastic(self, name: str) -> None:
        operands = self._builder.with_fault_word(self._operands)
        self._builder.per_window(Template("stochastic.cu", name), operands)

    def _extremum_backward(self) -> None:
        contribution = Template("extremum.cu", "ExtremumBackward")
        self._check_mask()
        if self._builder.overlap > _MOST_WINDOWS_TRIED and not has_ranges(self._geometry):
            bounds = self._for_each_cell(6 * self._index_bytes)  # two for each axis
            self._read_mask("bound_winners", Operands(mask=self._operands.mask, bounds=bounds))
            self._builder.gather(contribution, self._operands._replace(bounds=bounds), None)
        elif scatter := self._scatter():
            self._builder.scatter(self._operands, scatter)
        else:
            self._gather(contribution, self._operands)

    def _scatter(self) -> Scatter | None:
        """Give the tiles for a max gradient on the scatter loop, or None if that does not suit."""
        if not (self._is_plain() and self._options.compact_mask):
            return None
        dy, mask = self._operands.source.known_dtype, self._operands.mask.known_dtype
        return scatter_for(self._geometry, dy.itemsize + mask.itemsize, self._aligned)

    def _average_backward(self) -> None:
        operands = Operands(source=self._operands.source, target=self._operands.target)
        if self._options.missing.omit_nan:
            operands = self._with_factors(DIVISOR, FLOAT64)
        irregular = any(axis.adaptive or axis.listed for axis in self._geometry.windows)
        if self._builder.overlap <= SMALL_TAPS or irregular:
            self._gather(Template("average.cu", "AverageBackward"), operands)
        else:
            direction = Template("average.cu", "AverageBackwardPasses")
            size = 16 if operands.target.dtype == FLOAT64 else 8  # a compensated sum, or a double
            self._builder.passes(direction, size, operands, backward=True)

    def _lp_backward(self) -> None:
        operands = self._with_factors(REDUCERS[Operation.LP], PAIR)
        self._builder.gather(Template("lp.cu", "LpBackward"), operands, None)

    def _ties_backward(self) -> None:
        self._gather(Template("extremum.cu", "TiesBackward"), self._operands)

    def _with_factors(self, reducer: Reducer, dtype: DType) -> Operands:
        """Reduce the windows of x into scratch memory, and give the operands with those factors.

        The gradients that take factors do not read y.
        """
        factors = self._builder.scratch_array(self._builder.outputs, dtype)
        self.reduce(reducer, Operands(source=self._operands.x, target=factors))
        return self._operands._replace(factors=factors, y=Operand())

    def _unpool(self) -> None:
        self._check_mask()
        operands = self._as_bits()._replace(last_writers=self._find_last_writers())
        self._builder.each_item(Template("masks.cu", "unpool"), operands, self._builder.cells)

    def _unpool_backward(self) -> None:
        self._check_mask()
        last_writer = self._options.unpool.last_writer
        writers = self._find_last_writers() if last_writer else NULL
        operands = self._as_bits()._replace(mask=self._operands.mask, last_writers=writers)
        self._read_mask("unpool_backward", operands, last_writer=last_writer)

    def _as_bits(self) -> Operands:
        """Give the source and target as unsigned integers, for a kernel that only moves cells."""
        source, target = self._operands.source, self._operands.target
        bits = bits_dtype(target.known_dtype)
        return Operands(source=source._replace(dtype=bits), target=target._replace(dtype=bits))

    def _check_mask(self) -> None:
        """Append the check of a mask of indices. No entry of a compact mask can do harm."""
        if not self._options.compact_mask:
            operands = self._builder.with_fault_word(Operands(mask=self._operands.mask))
            in_window = self._options.operation.mask_in_window
            self._read_mask("check_mask", operands, in_window=in_window)

    def _find_last_writers(self) -> int:
        """Append the launch that finds the last mask entry for each cell, and give their slot."""
        slot = self._for_each_cell(self._index_bytes)
        self._read_mask("find_last_writers", Operands(mask=self._operands.mask, last_writers=slot))
        return slot

    def _for_each_cell(self, size: int) -> int:
        """Reserve `size` zeroed bytes for each cell, and give their slot."""
        return self._builder.scratch(self._builder.cells * size, zeroed=True)

    def _read_mask(self, name: str, operands: Operands, **constants: int) -> None:
        """Append a kernel of ``masks.cu`` that has a thread for each entry of the mask."""
        kernel = Template("masks.cu", name)
        self._builder.each_item(kernel, operands, self._builder.outputs, **constants)


# For the operations that are not simply a reducer.
_RECIPES: dict[Operation, Callable[[Recipes], None]] = {
    Operation.STOCHASTIC: lambda recipes: recipes._stochastic("StochasticTraining"),
    Operation.STOCHASTIC_INFERENCE: lambda recipes: recipes._stochastic("StochasticInference"),
    Operation.EXTREMUM_BACKWARD: Recipes._extremum_backward,
    Operation.AVERAGE_BACKWARD: Recipes._average_backward,
    Operation.LP_BACKWARD: Recipes._lp_backward,
    Operation.ALL_TIES_BACKWARD: Recipes._ties_backward,
    Operation.UNPOOL: Recipes._unpool,
    Operation.UNPOOL_BACKWARD: Recipes._unpool_backward,
}
PLAIN_OPERATIONS = (*REDUCERS, *_RECIPES)  # those that have kernels without the stage
