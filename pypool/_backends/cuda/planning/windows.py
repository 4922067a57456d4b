"""The facts about a geometry that decide which kernels run it."""

from __future__ import annotations

import math

from ...._core import is_whole_axis
from ...._spec.plan import Axis, Geometry

ABSENT = Axis(1, 1)
# Loops over a window up to this size are unrolled. Larger ones are pooled an axis at a time.
SMALL_KERNEL, SMALL_TAPS = 16, 64
_LARGEST_CONSTANT = 1024  # keeps arithmetic on template arguments far from overflow


def simplified(geometry: Geometry) -> Geometry:
    """Give the same problem with the same tap numbers, in the form that runs fastest."""
    depth, height, width = windows = tuple(map(_plain, geometry.windows))
    if geometry.footprint is None and all(map(is_whole_axis, windows)):
        cells = depth.length * height.length * width.length
        return geometry._replace(windows=(ABSENT, ABSENT, Axis(cells, 1, cells)))
    return geometry._replace(windows=(depth, height, width))


def _plain(axis: Axis) -> Axis:
    """Turn adaptive windows of one size into sliding ones, and give a global window one form."""
    if axis.adaptive and axis.length == axis.kernel * axis.outputs:
        axis = Axis(axis.length, axis.outputs, axis.kernel, axis.kernel)
    return Axis(axis.length, 1, axis.length) if is_whole_axis(axis) else axis


def has_ranges(geometry: Geometry) -> bool:
    return any(axis.listed for axis in geometry.windows)


def weighs_taps(geometry: Geometry) -> bool:
    return any(axis.weights is not None for axis in geometry.windows)


def is_small(geometry: Geometry) -> bool:
    """Whether one thread should visit a whole window, and not reduce it an axis at a time."""
    kernels = [axis.kernel for axis in geometry.windows]
    small = max(kernels) <= SMALL_KERNEL and math.prod(kernels) <= SMALL_TAPS
    return small and not (all(map(is_whole_axis, geometry.windows)) or has_ranges(geometry))


def is_box(axis: Axis) -> bool:
    """Whether the windows are runs of adjacent cells, of one length and with no cells between."""
    regular = not (axis.adaptive or axis.listed or axis.cell_units)
    return regular and axis.dilation == 1 and axis.stride <= axis.kernel


def most_taps(geometry: Geometry) -> int:
    """A bound on the real cells of a window."""
    return math.prod(min(axis.kernel, axis.length or 1) for axis in geometry.windows)


def can_be_constant(axis: Axis) -> bool:
    """Whether the window may be compiled in.

    It must not follow the input's size, or each size would need a kernel of its own.
    """
    modest = max(axis.stride, axis.dilation, axis.before) <= _LARGEST_CONSTANT
    varies = axis.adaptive or axis.listed or is_whole_axis(axis)
    return modest and axis.kernel <= SMALL_KERNEL and not varies


def extent(axis: Axis) -> int:
    """Give the number of cells from a window's first tap to its last."""
    return (axis.kernel - 1) * axis.dilation + 1


def is_clipped(axis: Axis) -> bool:
    """Whether any tap misses the data."""
    return axis.before > 0 or (axis.outputs - 1) * axis.stride + extent(axis) > axis.length


def mirrored(geometry: Geometry) -> Geometry | None:
    """Swap the roles of cells and windows: the windows over each cell become a window over outputs.

    It gives None unless all windows slide by one cell, and none lies wholly in the padding.
    """
    axes = []
    for axis in geometry.windows:
        reach = extent(axis) - 1
        before, after = reach - axis.before, axis.length + axis.before - axis.outputs
        if axis.adaptive or axis.listed or axis.stride > 1 or min(before, after) < 0:
            return None
        axes.append(Axis(axis.outputs, axis.length, axis.kernel, 1, axis.dilation, before, after))
    depth, height, width = axes
    return geometry._replace(windows=(depth, height, width))


def has_whole_count(axis: Axis, count_padding: bool) -> bool:
    """Whether an average counts all taps of every sliding window along this axis."""
    last_stop = (axis.outputs - 1) * axis.stride + extent(axis) - axis.before
    return not is_clipped(axis) or (count_padding and last_stop <= axis.length + axis.after)


def phase_stride(axis: Axis) -> int:
    """How many taps apart the nearest windows lie whose taps can meet (see van_herk.cuh)."""
    return axis.stride // math.gcd(axis.stride, axis.dilation)


def overlap(axis: Axis) -> int:
    """At most how many windows hold one cell."""
    if axis.listed:
        return axis.outputs
    if axis.adaptive:
        return min(-(-axis.outputs // axis.length) + 1, axis.outputs)
    return min(-(-axis.kernel // phase_stride(axis)), axis.outputs)


def largest_number(geometry: Geometry) -> int:
    """A bound on the offsets, and on the positions along an axis, that a kernel computes."""
    reaches = [
        (axis.length + 1) * (axis.outputs + 1)
        if axis.adaptive
        else axis.outputs * axis.stride + extent(axis) + axis.dilation + axis.before + axis.after
        for axis in geometry.windows
    ]
    longest = math.prod(max(axis.length, axis.outputs) for axis in geometry.windows)
    return max(geometry.outer * longest * geometry.inner, *reaches)
