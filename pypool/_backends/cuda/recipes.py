"""Choose the launches that carry out each window operation."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..._dtypes import FLOAT64, DType, is_floating
from ..._plan import Geometry
from ..._rule import Kernel, Rule
from .builder import Builder, Operand, Operands, Operation
from .passes import backward_passes, forward_passes
from .program import NULL, Program
from .source import PAIR, bits_dtype, cells_per_access
from .tiling import backward_tile, forward_tile
from .windows import SMALL_TAPS, is_small, largest_number, simplified

# Below this, indices are 32 bits wide, with room to spare for a step past the end.
NARROW_LIMIT = 2**30
_MOST_WINDOWS_TRIED = 256  # over one cell; beyond it, finding the winning ones first is cheaper

_EXTREMUM = Operation("extremum.cu", "Extremum")
_AVERAGE = Operation("average.cu", "Average")
_DIVISOR = Operation("average.cu", "DivisorWithoutNan")
_LP = Operation("lp.cu", "Lp")


@lru_cache(maxsize=1024)
def program_for(geometry: Geometry, rule: Rule, aligned: bool, *dtypes: DType | None) -> Program:
    """`dtypes` are those of source, target, mask, x and y. `aligned` allows wide accesses."""
    operands = Operands(
        *(Operand() if dtype is None else Operand(n, dtype) for n, dtype in enumerate(dtypes))
    )
    if largest_number(simplified(geometry)) < NARROW_LIMIT:
        program = _Recipes(Builder(geometry, rule, 32), operands, aligned).program()
        if all(step.items < NARROW_LIMIT for step in program.steps):
            return program
    return _Recipes(Builder(geometry, rule, 64), operands, aligned).program()


class _Recipes:
    def __init__(self, builder: Builder, operands: Operands, aligned: bool) -> None:
        self._builder, self._operands, self._aligned = builder, operands, aligned
        self._geometry, self._rule = builder.geometry, builder.rule
        self._index_bytes = builder.bits // 8

    def program(self) -> Program:
        recipes = {
            Kernel.EXTREMUM: lambda: self._reduce(_EXTREMUM, self._operands),
            Kernel.AVERAGE: lambda: self._reduce(_AVERAGE, self._operands),
            Kernel.LP: lambda: self._reduce(_LP, self._operands),
            Kernel.STOCHASTIC: lambda: self._stochastic("draw"),
            Kernel.EXPECTATION: lambda: self._stochastic("expect"),
            Kernel.GATHER: self._gather,
            Kernel.ROUTE: self._route,
            Kernel.AVERAGE_BACKWARD: self._average_backward,
            Kernel.LP_BACKWARD: self._lp_backward,
            Kernel.TIES: lambda: self._spread(Operation("extremum.cu", "Ties"), self._operands),
            Kernel.UNPOOL: self._unpool,
        }
        recipes[self._rule.kernel]()
        return self._builder.finished()

    def _reduce(self, reducer: Operation, operands: Operands) -> None:
        if not is_small(self._geometry):
            self._builder.passes(
                reducer.file,
                f"Reducing<Spec, {reducer.template}<Spec>>",
                self._state_bytes(reducer, operands),
                operands,
                forward_passes(self._geometry, self._builder.bits),
            )
        elif reducer == _LP:  # bound by its arithmetic, so unrolling would only slow the compiler
            self._builder.slide(reducer, operands, None)
        else:
            tile = forward_tile(self._geometry, self._widest(operands))
            self._builder.slide(reducer, operands, tile)

    def _state_bytes(self, reducer: Operation, operands: Operands) -> int:
        """The size of the reducer's struct, which cuda/passes.cuh checks."""
        members, dtype = [self._index_bytes], np.dtype(operands.source.dtype)
        if reducer == _EXTREMUM:
            members.append(dtype.itemsize)
        elif reducer == _LP:
            members = [8, 8, 8]
        elif reducer == _AVERAGE:
            total = [16 if dtype.itemsize >= 4 and not is_floating(dtype) else 8]
            if is_floating(dtype) and FLOAT64 in (dtype, operands.target.dtype):
                total *= 4
            members = [*total, *members] if self._rule.omit_nan else total
        return max(members) * len(members)

    def _spread(self, share: Operation, operands: Operands) -> None:
        self._builder.spread(share, operands, backward_tile(self._geometry, self._widest(operands)))

    def _widest(self, operands: Operands) -> int:
        return cells_per_access(self._aligned, operands.source.dtype)

    def _stochastic(self, template: str) -> None:
        kernel = Operation("stochastic.cu", template)
        items, large = self._builder.outputs, not is_small(self._geometry)
        self._builder.each_item(kernel, self._operands, items, reports=True, large=large)

    def _route(self) -> None:
        route = Operation("extremum.cu", "Route")
        self._check_mask(in_window=True)
        if self._builder.overlap <= _MOST_WINDOWS_TRIED:
            self._spread(route, self._operands)
        else:
            bounds = self._tally_mask("bound_winners", 6 * self._index_bytes)
            self._builder.spread(route, self._operands, None, bounds)

    def _average_backward(self) -> None:
        operands = Operands(self._operands.source, self._operands.target)
        if self._rule.omit_nan:
            operands = self._with_y_from_x(_DIVISOR, FLOAT64)
        if self._builder.overlap <= SMALL_TAPS or any(
            axis.adaptive for axis in self._geometry.windows
        ):
            self._spread(Operation("average.cu", "AverageShare"), operands)
        else:
            passes = backward_passes(self._geometry, self._builder.bits)
            size = 16 if operands.target.dtype == FLOAT64 else 8
            self._builder.passes("average.cu", "SummingShares<Spec>", size, operands, passes)

    def _lp_backward(self) -> None:
        self._builder.spread(Operation("lp.cu", "LpShare"), self._with_y_from_x(_LP, PAIR), None)

    def _with_y_from_x(self, reducer: Operation, dtype: DType) -> Operands:
        """Pool x into scratch memory, and give the operands with that as their y."""
        y = Operand(self._builder.scratch(self._builder.outputs * dtype.itemsize), dtype)
        self._reduce(reducer, Operands(self._operands.x, y))
        return self._operands._replace(y=y)

    def _unpool(self) -> None:
        self._check_mask(in_window=False)
        claims = self._tally_mask("claim_cells", self._index_bytes)
        operands = self._moved()._replace(mask=Operand())
        kernel = Operation("masks.cu", "unpool")
        self._builder.each_item(kernel, operands, self._builder.cells, (claims, NULL))

    def _gather(self) -> None:
        self._check_mask(in_window=False)
        last_writer = self._rule.last_writer
        claims = self._tally_mask("claim_cells", self._index_bytes) if last_writer else NULL
        self._builder.each_item(
            Operation("masks.cu", "gather"),
            self._moved(),
            self._builder.outputs,
            (claims, NULL),
            last_writer=last_writer,
        )

    def _moved(self) -> Operands:
        source, target, mask = self._operands[:3]
        bits = bits_dtype(np.dtype(target.dtype))
        return Operands(source._replace(dtype=bits), target._replace(dtype=bits), mask)

    def _check_mask(self, in_window: bool) -> None:
        if not self._rule.compact_mask:
            self._builder.each_item(
                Operation("masks.cu", "check_mask"),
                Operands(mask=self._operands.mask),
                self._builder.outputs,
                reports=True,
                in_window=in_window,
            )

    def _tally_mask(self, template: str, bytes_per_cell: int) -> int:
        """Run a kernel that notes each mask entry at its cell, and give the slot of the notes."""
        notes = self._builder.scratch(self._builder.cells * bytes_per_cell, zeroed=True)
        kernel, operands = Operation("masks.cu", template), Operands(mask=self._operands.mask)
        self._builder.each_item(kernel, operands, self._builder.outputs, (NULL, notes))
        return notes
