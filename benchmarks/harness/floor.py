"""The floor: the time that pypool's threads need just to stream an operation's bytes."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, partial

from jobs.workloads import Array

import pypool
from harness.c_helper import load_c_helper
from harness.timing import Call, Effort, race

Pass = tuple[Sequence[Array], Sequence[Array]]  # the arrays that it reads, and those it writes

_LINE = 64
# The fields of `struct manner`. No one way of streaming is the quickest for all sizes and machines.
_MANNERS = [(4, 1, 1), (16, 1, 1), (256, 0, 1), (8, 1, 0), (256, 1, 0), (256, 0, 0)]


class Floor:
    """Calling it makes the passes in order, and leaves rubbish in the arrays that they write.

    The arrays must be dense. It tries each manner of streaming once, and keeps the quickest.
    """

    def __init__(self, passes: Sequence[Pass]) -> None:
        self._passes = passes  # the calls hold addresses only
        self._calls: dict[str, list[Call]] = {
            str(manner): [_bind(each, manner) for each in passes] for manner in _MANNERS
        }
        trials = {manner: partial(self._stream, manner) for manner in self._calls}
        times = race(trials, Effort(rounds=2, turn=0.002, pause=False))
        self._quickest = min(times, key=times.__getitem__)

    def __call__(self) -> None:
        self._stream(self._quickest)

    def _stream(self, manner: str) -> None:
        for call in self._calls[manner]:
            call()


def _bind(arrays: Pass, manner: Sequence[int]) -> Call:
    reads, writes = arrays
    spans = [number for array in (*reads, *writes) for number in _whole_lines(array)]
    count, threads = len(reads) + len(writes), pypool.get_num_threads()
    return partial(_compiled(), _integers(spans), len(reads), count, _integers(manner), threads)


def _whole_lines(array: Array) -> tuple[int, int]:
    first = -(-array.ctypes.data // _LINE)
    return first * _LINE, max(0, (array.ctypes.data + array.nbytes) // _LINE - first)


def _integers(numbers: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(numbers))(*numbers)


@cache
def _compiled() -> Callable[..., object]:
    return load_c_helper(__file__, "-O3", "-march=native", "-fopenmp").stream
