"""Pack the structs that the kernels take. Every member is eight bytes long.

Job is here the C++ struct in ``cuda/core/job.cuh``, which is the argument of one launch.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import NamedTuple

from ...._spec.numbers import Scalar
from ...._spec.operations import Options
from ...._spec.plan import Axis, Geometry
from .operands import Operands

# The members of Job (cuda/core/job.cuh) that change from call to call: its pointers and the key.
CALL_MEMBERS = struct.Struct(f"={len(Operands._fields) + 1}Q")


class StageArguments(NamedTuple):
    """What all launches of a program know of missing cells and edge modes."""

    members: bytes  # of Job
    constants: Mapping[str, int]  # of Spec


_STAGE_WORDS = 11 + 1 + 3 * 11  # of Job's missing, pad_value and edges
NO_STAGE = StageArguments(
    bytes(8 * _STAGE_WORDS),
    dict.fromkeys(["has_edges", "weighs_area", "weighs_taps", "weighted"], False)
    | {"padded_axes": 3},
)


def integers(*values: int) -> bytes:
    return struct.pack(f"={len(values)}q", *values)


def scalars(*values: Scalar | None) -> bytes:
    """Pack Scalar structs (cuda/core/missing.cuh) from the planner's numbers. None becomes 0."""
    packed = b""
    for value in values:
        if isinstance(value, float):
            packed += struct.pack("=d", value)
        else:
            assert value is None or isinstance(value, int)
            packed += struct.pack("=Q", (value or 0) % 2**64)
    return packed


def divisors(bits: int, *values: int) -> bytes:
    """Pack Divisor structs (cuda/core/grid.cuh) for a kernel whose indices have so many `bits`."""
    packed = b""
    for value in values:
        value = value or 1  # an axis may be empty if all its ranges are, and nothing divides by it
        shift = (value - 1).bit_length()
        magic = (((1 << shift) - value) << bits) // value + 1
        packed += struct.pack("=qQq", value, magic, shift)
    return packed


def axis_numbers(bits: int, axis: Axis) -> bytes:
    """Pack an AxisNumbers struct (cuda/core/axis.cuh)."""
    divided = divisors(bits, axis.length, axis.outputs, axis.stride, axis.dilation)
    return divided + integers(axis.kernel, axis.before, axis.after, axis.adaptive)


def plan_members(
    bits: int, geometry: Geometry, options: Options, stage: StageArguments, items: int
) -> bytes:
    """Pack the members of Job that follow CALL_MEMBERS. They are the same in every run."""
    depth, height, width = geometry.windows
    cells = depth.length * height.length * width.length
    outputs = depth.outputs * height.outputs * width.outputs
    average = options.average
    return b"".join(
        [
            *(axis_numbers(bits, axis) for axis in geometry.windows),
            divisors(bits, geometry.inner, cells, outputs),
            struct.pack("=3d", average.divisor, options.lp.p, options.quantile.q),
            struct.pack("=3d", options.blend.keep, options.blend.scale, average.divisor_rest),
            integers(options.extremum.fill_lowest, average.count_padding),
            integers(options.variance.ddof, options.variance.root, options.quantile.method, items),
            stage.members,
        ]
    )
