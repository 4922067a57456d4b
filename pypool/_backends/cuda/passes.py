"""Split large windows into passes along one axis each (cuda/fold.cuh and cuda/sweep.cuh)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..._plan import Axis, Geometry
from .arguments import axis_numbers, divisors, integers
from .windows import SMALL_KERNEL, overlap, teeth_per_window

_WARP = 32
_BUSY_THREADS = 2**18  # fill any card; a constant, so that sums have the same bits on all of them
# The least that pay for a shuffle, and for another pass.
_TAPS_PER_MEMBER, _TAPS_PER_PART, _FEWEST_PARTS = 4, 16, 4


class Pass(NamedTuple):
    template: str
    comb: str | None  # which way a sweep goes
    teams: bool
    items: int
    results: int
    members: bytes  # those of FoldJob or SweepJob that follow Job's


def forward_passes(geometry: Geometry, bits: int) -> Iterator[Pass]:
    for axis, lines, inner in _along_each_axis(geometry, backward=False):
        if overlap(axis) > SMALL_KERNEL and not axis.adaptive:
            yield _sweep(axis, lines, inner, bits, backward=False)
        else:
            yield from _folds(axis, lines, inner, bits)


def backward_passes(geometry: Geometry, bits: int) -> Iterator[Pass]:
    """For sliding windows only."""
    for axis, lines, inner in _along_each_axis(geometry, backward=True):
        yield _sweep(axis, lines, inner, bits, backward=True)


def _along_each_axis(geometry: Geometry, backward: bool) -> Iterator[tuple[Axis, int, int]]:
    """Each axis that has work to do, W first, with the sizes before and after it in memory."""
    inner = geometry.inner
    for number in (2, 1, 0):
        axis = geometry.windows[number]
        earlier = (a.outputs if backward else a.length for a in geometry.windows[:number])
        if number == 2 or axis != Axis(axis.length, axis.length):
            yield axis, geometry.outer * math.prod(earlier), inner
        inner *= axis.length if backward else axis.outputs


def _folds(axis: Axis, lines: int, inner: int, bits: int) -> Iterator[Pass]:
    windows, taps = lines * axis.outputs * inner, min(axis.kernel, axis.length)
    team = 1
    if inner == 1 and taps > SMALL_KERNEL:
        team = min(1 << (taps // _TAPS_PER_MEMBER).bit_length() - 1, _WARP)
    parts = min(taps // (team * _TAPS_PER_PART), _BUSY_THREADS // (windows * team))
    if parts < _FEWEST_PARTS:
        parts = 1
    members = axis_numbers(bits, axis) + divisors(bits, inner, team, parts)
    yield Pass("fold", None, team > 1, windows * parts * team, windows * parts, members)
    if parts > 1:
        yield from _folds(
            Axis(axis.outputs * parts, axis.outputs, parts, parts), lines, inner, bits
        )


def _sweep(axis: Axis, lines: int, inner: int, bits: int, backward: bool) -> Pass:
    teeth = teeth_per_window(axis)
    window_step = axis.dilation * teeth // axis.stride
    results, step = (axis.length, axis.dilation) if backward else (axis.outputs, window_step)
    combs, group_size = min(step, results), overlap(axis)
    groups = -(-results // (step * group_size))
    members = (
        axis_numbers(bits, axis)
        + divisors(bits, inner, combs, groups, teeth)
        + integers(window_step, group_size, pow(teeth, -1, window_step))
    )
    comb = "CellsOfComb" if backward else "WindowsOfComb"
    items = lines * groups * combs * inner
    return Pass("sweep", comb, False, items, lines * results * inner, members)
