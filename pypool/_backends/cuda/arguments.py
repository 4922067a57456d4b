"""Pack the structs that the kernels take. Every member is eight bytes long."""

from __future__ import annotations

import struct

from ..._spec.operations import Options
from ..._spec.plan import Axis, Geometry

# The members of Job (cuda/core/job.cuh) that change from call to call: seven pointers and the key.
CALL_MEMBERS = struct.Struct("=8Q")


def integers(*values: int) -> bytes:
    return struct.pack(f"={len(values)}q", *values)


def divisors(bits: int, *values: int) -> bytes:
    """Divisor structs (cuda/core/grid.cuh), for a kernel whose indices have this many bits."""
    packed = b""
    for value in values:
        shift = (value - 1).bit_length()
        magic = (((1 << shift) - value) << bits) // value + 1
        packed += struct.pack("=qQq", value, magic, shift)
    return packed


def axis_numbers(bits: int, axis: Axis) -> bytes:
    divided = divisors(bits, axis.length, axis.outputs, axis.stride, axis.dilation)
    return divided + integers(axis.kernel, axis.before, axis.after, axis.adaptive)


def plan_members(bits: int, geometry: Geometry, options: Options, items: int) -> bytes:
    """The rest of Job."""
    depth, height, width = geometry.windows
    cells = depth.length * height.length * width.length
    outputs = depth.outputs * height.outputs * width.outputs
    return b"".join(
        [
            *(axis_numbers(bits, axis) for axis in geometry.windows),
            divisors(bits, geometry.inner, cells, outputs),
            struct.pack(
                "=5d", options.divisor, options.p, options.keep, options.scale, options.divisor_rest
            ),
            integers(options.fill_lowest, options.count_padding, items),
        ]
    )
