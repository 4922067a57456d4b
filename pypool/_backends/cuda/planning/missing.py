"""Which calls have missing cells or edge modes, and what their kernels are told of them."""

from __future__ import annotations

import numpy as np

from ...._spec.dtypes import DType, is_floating
from ...._spec.edges import padded, period
from ...._spec.numbers import next_after
from ...._spec.operations import Operation, Options
from ...._spec.plan import PAD_MODES, Axis, Geometry
from ..launch.arguments import StageArguments, divisors, integers, scalars
from ..launch.operands import Operands
from .recipes import PLAIN_OPERATIONS
from .windows import has_ranges, is_clipped, weighs_taps

_MODEST_WEIGHT = 2.0**100  # three of them and a float32 stay far from the ends of float64


def has_edges(geometry: Geometry) -> bool:
    return any(axis.pad_mode for axis in geometry.windows)


def weighs_area(geometry: Geometry) -> bool:
    return any(axis.cell_units for axis in geometry.windows)


def has_table_of_taps(geometry: Geometry) -> bool:
    """Whether the kernels read a footprint or weights of the taps (cuda/core/taps.cuh)."""
    return geometry.footprint is not None or weighs_taps(geometry)


def table_of_taps(geometry: Geometry) -> bytes:
    """Give the content of Job's `taps`. A footprint's bits fill whole words."""
    if geometry.footprint is not None:
        bits = np.packbits(geometry.footprint.flags, bitorder="little")
        return np.pad(bits, (0, -bits.size % 8)).tobytes()
    return b"".join(
        (np.ones(axis.kernel) if axis.weights is None else axis.weights.values).tobytes()
        for axis in geometry.windows
        if not axis.listed
    )


def rounds_floats(options: Options, operands: Operands) -> bool:
    """Whether results are computed as floats, which may be NaN, but are stored as integers."""
    operation = options.operation
    if is_floating(operands.target.known_dtype) or not operation.blends:
        return False
    if options.average.has_weights:
        return True
    return is_floating(operands.source.known_dtype) or not (operation.adds or operation.sorts)


def refuses_gaps(geometry: Geometry, options: Options, operands: Operands) -> bool:
    """Whether the kernel may meet a NaN without a fill, or an integer sum that equals the fill."""
    if _refuses_avoided(options, operands.target.known_dtype):
        return True
    may_lack_cells = geometry.footprint is not None and any(map(is_clipped, geometry.windows))
    if (may_lack_cells or has_ranges(geometry)) and not is_floating(operands.target.known_dtype):
        return options.missing.fill is None and options.operation is not Operation.COUNT
    return rounds_floats(options, operands) and options.missing.fill is None


def _refuses_avoided(options: Options, target: DType) -> bool:
    is_exact = options.operation.must_fit and not is_floating(target)
    return is_exact and options.missing.avoided is not None


def needs_stage(geometry: Geometry, options: Options, operands: Operands) -> bool:
    """Whether a call needs the stage for missing cells and edges (stages.py)."""
    return has_edges(geometry) or needs_counts(geometry, options, operands)


def needs_counts(geometry: Geometry, options: Options, operands: Operands) -> bool:
    """Whether a call needs the reducers that count the cells that are present.

    The plain ones know of no missing cells but NaN, and mark a gap only by giving NaN.
    """
    missing = options.missing
    return (
        rounds_floats(options, operands)
        or missing.avoided is not None
        or options.operation not in PLAIN_OPERATIONS
        # A range may be empty, and only the stage's reducers can visit one.
        or (has_ranges(geometry) and (options.operation.to_outputs or operands.x.is_present))
        or weighs_area(geometry)
        or has_table_of_taps(geometry)
        or operands.weights.is_present
        or operands.where.is_present
        or operands.gaps.is_present
        or missing.nodata is not None
        or missing.min_count > 1
        or (missing.omit_nan and (missing.fill is not None or missing.min_count == 0))
    )


def is_narrow(operands: Operands) -> bool:
    """Whether the cells and the results have at most 32 bits, so that float64 has bits to spare."""
    arrays = operands.source, operands.target
    return all(array.is_present and array.known_dtype.itemsize <= 4 for array in arrays)


def has_plain_sums(geometry: Geometry, options: Options, operands: Operands) -> bool:
    """Whether cells times the weights of their taps can be added in one float64."""
    sizes = [np.abs(axis.weights.values) for axis in geometry.windows if axis.weights is not None]
    modest = all(size.min() > 1 / _MODEST_WEIGHT and size.max() < _MODEST_WEIGHT for size in sizes)
    forward = options.operation.to_outputs
    return modest and forward and is_narrow(operands) and not operands.weights.is_present


def stage_arguments(
    geometry: Geometry, options: Options, operands: Operands, bits: int
) -> StageArguments:
    """Pack Job's `missing`, `pad_value` and `edges`.

    Their structs are in ``cuda/core/missing.cuh`` and ``cuda/core/edges.cuh``.
    """
    missing, target = options.missing, operands.target.known_dtype
    fill, avoided, min_count = missing.fill, missing.avoided, missing.min_count
    if options.operation is Operation.COUNT:
        min_count = 0  # a count has no gaps
    elif not options.operation.to_outputs:
        fill = 0  # a gap hands nothing on
    default = np.nan if is_floating(target) else 0
    following = next_after(avoided, target) if isinstance(avoided, (int, float)) else None
    members = [
        scalars(missing.nodata, default if fill is None else fill, avoided, following),
        integers(*(value is not None for value in (missing.nodata, fill, avoided))),
        integers(missing.omit_nan, missing.where_hides, min_count),
        integers(_refuses_avoided(options, target)),
        scalars(options.pad_value),
        *(_edge(axis, bits) for axis in geometry.windows),
    ]
    constants = {
        "has_edges": has_edges(geometry),
        "padded_axes": _padded_axes(geometry),
        "weighs_area": weighs_area(geometry),
        "has_footprint": geometry.footprint is not None,
        "weighs_taps": weighs_taps(geometry),
        "has_negative_taps": any(
            axis.weights is not None and axis.weights.values.min() < 0 for axis in geometry.windows
        ),
        "is_median": options.quantile.q == 0.5,
        "first_tie": options.mode.first_tie,
        "tests_values": missing.nodata is not None or missing.omit_nan,
        "plain_sums": has_plain_sums(geometry, options, operands),
        "weighted": weighs_taps(geometry) or operands.weights.is_present,
    }
    return StageArguments(b"".join(members), constants)


def _padded_axes(geometry: Geometry) -> int:
    """Count the axes from the first that has other than a single place in the padded input."""
    depth, height, _ = (padded(axis).length for axis in geometry.windows)
    return 3 if depth != 1 else 2 if height != 1 else 1


def _edge(axis: Axis, bits: int) -> bytes:
    """Pack the Edge struct of one axis, for a kernel whose indices have so many `bits`."""
    if not axis.pad_mode:
        return divisors(bits, axis.length, axis.length, 1) + integers(0, 0)
    places, mode, cycle = axis.before + axis.length + axis.after, axis.pad_mode, period(axis)
    if cycle is None and PAD_MODES[mode] != "constant":
        mode = PAD_MODES.index("edge")
    return divisors(bits, places, axis.length, cycle or 1) + integers(axis.before, mode)
