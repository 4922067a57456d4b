"""What the plain recipes and the stage share when they launch a reducer."""

from __future__ import annotations

import math

from ...._spec.operations import Operation
from ..launch.operands import Operands
from .builder import Builder
from .reducers import Keyed, Reducer, Reduction, state_bytes
from .separable import Sizes, patches_for
from .windows import ABSENT, is_small, most_taps, overlap


def reduction_of(builder: Builder, operands: Operands) -> Reduction:
    # Only a share may have no source, and its state is a count, whatever the source's type.
    source = operands.source if operands.source.is_present else operands.target
    return Reduction(
        source=source.known_dtype,
        target=operands.target.known_dtype,
        index_bytes=builder.bits // 8,
        omit_nan=builder.options.missing.omit_nan,
        taps=most_taps(builder.geometry),
        plain_sums=builder.has_plain_sums,
    )


def with_refusals(builder: Builder, reducer: Reducer, operands: Operands) -> Operands:
    """Give `operands` a fault word if the reducer may refuse a result."""
    refuses = reducer.refuses(reduction_of(builder, operands))
    return builder.with_fault_word(operands) if refuses else operands


def in_any_order(
    builder: Builder, reducer: Reducer, operands: Operands, counted: bool
) -> tuple[Reducer, dict[str, int]]:
    """Give the form of a reducer that takes its cells in any order, and that form's constants."""
    if builder.options.operation is not Operation.EXTREMUM:
        return reducer, {}
    cells = math.prod(axis.length for axis in builder.geometry.windows)
    keyed = Keyed.of(operands.source.known_dtype, cells, operands.mask.is_present)
    return keyed.reducer(counted), keyed._asdict()


def add_separable(
    builder: Builder, reducer: Reducer, operands: Operands, fewest_windows: int, counted: bool
) -> bool:
    """Append the separable loop if it suits the job, and say whether it does.

    `counted` says that the reducer is one of those for missing cells. A small box suits only if the
    `fewest_windows` lie over a cell, and a window along one axis only if it is large too.
    """
    geometry = builder.geometry
    depth, height, _ = geometry.windows
    overlaps = math.prod(map(overlap, geometry.windows)) >= fewest_windows
    is_large = not is_small(geometry)
    has_one_axis = depth == height == ABSENT
    suits = (is_large and overlaps) if has_one_axis else (is_large or overlaps)
    if not suits:
        return False
    reduction = reduction_of(builder, operands)
    reducer, constants = in_any_order(builder, reducer, operands, counted)
    written = operands.target, operands.mask, operands.gaps
    sizes = Sizes(
        cell=reduction.source.itemsize,
        state=state_bytes(reducer.state(reduction)),
        result=sum(array.known_dtype.itemsize for array in written if array.is_present),
    )
    patches = patches_for(geometry, sizes)
    if patches is None:
        return False
    operands, wrapper = with_refusals(builder, reducer, operands), None if counted else "AllPresent"
    builder.separable(reducer.template, operands, patches, wrapper, **constants)
    return True
