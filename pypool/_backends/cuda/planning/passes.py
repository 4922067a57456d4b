"""Split large windows into passes along one axis each (cuda/loops/passes.cuh)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ...._spec.plan import Axis, Geometry
from ..launch.arguments import axis_numbers, divisors, integers
from ..runtime.source import BLOCK, WARP
from .windows import SMALL_KERNEL, is_box, overlap, phase_stride

_BUSY_THREADS = 2**18  # fill any card; a constant, so that sums have the same bits on all of them
_FEWEST_THREADS = 2**15  # that wider loads of channels must leave
# The least that pay for a shuffle, and for another pass.
_TAPS_PER_MEMBER, _TAPS_PER_PART, _FEWEST_PARTS = 4, 16, 4
_SCAN_RUN, _SCAN_BYTES = 8, 256  # the most windows of a thread, and registers for their states
COALESCED_CHANNELS = 8  # from so many on, the threads of van_herk read whole sectors


class Pass(NamedTuple):
    """One launch, which reduces the windows along one axis."""

    loop: str
    struct: str  # the C++ type of its argument
    phase: str | None  # van_herk's template for forward or backward
    items: int  # the number of threads that it has work for
    results: int  # the number of states that it writes
    members: bytes  # those of that struct that follow Job's
    constants: dict[str, int]  # of the kernel's Spec, that only this loop has


class _Lines(NamedTuple):
    """An array as one pass sees it: (lines, the axis, inner)."""

    axis: Axis
    lines: int
    inner: int


def passes_for(
    geometry: Geometry, bits: int, backward: bool, state_bytes: int, widest: int = 1
) -> Iterator[Pass]:
    """Give the passes in the order of their launches. The first may load `widest` cells at once.

    Going backward, the windows must not be adaptive.
    """
    for axis, lines, inner in _along_each_axis(geometry, backward):
        if not backward and suits_scan(axis, lines, inner):
            yield _scan(axis, lines, inner, bits, state_bytes)
        elif backward or (overlap(axis) > SMALL_KERNEL and not axis.adaptive):
            yield _van_herk(axis, lines, inner, bits, backward)
        else:
            yield from _long_window(axis, lines, inner, bits, widest if axis.dilation == 1 else 1)
        widest = 1


def suits_scan(axis: Axis, lines: int, inner: int) -> bool:
    """Whether the windows are long, and van_herk would read scattered cells or have few threads."""
    if not (is_box(axis) and axis.stride == 1 and overlap(axis) >= WARP * _SCAN_RUN):
        return False
    threads = lines * -(-axis.outputs // axis.kernel) * inner
    return inner < COALESCED_CHANNELS or threads < _FEWEST_THREADS // 2


def _along_each_axis(geometry: Geometry, backward: bool) -> Iterator[_Lines]:
    """Give each axis that has work to do, W first, with the sizes before and after it in memory."""
    inner = geometry.inner
    for number in (2, 1, 0):
        axis = geometry.windows[number]
        earlier = (a.outputs if backward else a.length for a in geometry.windows[:number])
        if number == 2 or axis != Axis(axis.length, axis.length):
            yield _Lines(axis, geometry.outer * math.prod(earlier), inner)
        inner *= axis.length if backward else axis.outputs


def _long_window(axis: Axis, lines: int, inner: int, bits: int, widest: int = 1) -> Iterator[Pass]:
    """Give the passes for windows that overlap little (cuda/loops/long_window.cuh).

    If there are too few windows to fill the card, each is cut into parts, and further passes
    combine the parts.
    """
    windows, taps = lines * axis.outputs * inner, min(axis.kernel, axis.length)
    team = vector = 1
    if inner == 1 and taps > SMALL_KERNEL:
        vector = widest
        taps //= vector
        team = min(1 << max(taps // _TAPS_PER_MEMBER, 1).bit_length() - 1, WARP)
    parts = min(taps // (team * _TAPS_PER_PART), _BUSY_THREADS // (windows * team))
    if parts < _FEWEST_PARTS:
        parts = 1
    results, lanes = windows * parts, math.gcd(inner, widest)
    while lanes > 2 and results // lanes < _FEWEST_THREADS:
        lanes //= 2
    members = axis_numbers(bits, axis) + divisors(bits, inner, team, parts)
    members += integers(lines * axis.length * inner)
    items = results * team // lanes
    constants = {"teams": team > 1, "vector": vector, "lanes": lanes}
    yield Pass("long_window", "LongWindowJob", None, items, results, members, constants)
    if parts > 1:
        yield from _long_window(
            Axis(axis.outputs * parts, axis.outputs, parts, parts), lines, inner, bits
        )


def _scan(axis: Axis, lines: int, inner: int, bits: int, state_bytes: int) -> Pass:
    """Give the pass for long windows that slide by one cell (cuda/loops/scan.cuh)."""
    run = min(_SCAN_RUN, _SCAN_BYTES // state_bytes)
    team = BLOCK if overlap(axis) >= BLOCK * run else WARP
    chunks = -(-axis.outputs // (team * run))
    teams = lines * chunks * inner
    members = axis_numbers(bits, axis) + divisors(bits, inner, chunks) + integers(teams)
    items, results = -(-teams * team // BLOCK) * BLOCK, lines * axis.outputs * inner
    return Pass("scan", "ScanJob", None, items, results, members, {"run": run, "team": team})


def _van_herk(axis: Axis, lines: int, inner: int, bits: int, backward: bool) -> Pass:
    """Give the pass for windows that overlap much (cuda/loops/van_herk.cuh)."""
    stride = phase_stride(axis)
    window_step = axis.dilation * stride // axis.stride
    results, step = (axis.length, axis.dilation) if backward else (axis.outputs, window_step)
    phases, group_size = min(step, results), overlap(axis)
    groups = -(-results // (step * group_size))
    members = (
        axis_numbers(bits, axis)
        + divisors(bits, inner, phases, groups, stride)
        + integers(window_step, group_size, pow(stride, -1, window_step))
    )
    phase = "CellsOfPhase" if backward else "WindowsOfPhase"
    items = lines * groups * phases * inner
    return Pass("van_herk", "VanHerkJob", phase, items, lines * results * inner, members, {})
