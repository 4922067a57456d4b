"""Time several contenders against each other on a noisy machine."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

Call = Callable[[], object]

_SHORTEST_SAMPLE = 20e-6  # quicker calls are timed in batches, to hide the cost of the clock
_IDLE_PROBE = 0.005
_LONGEST_PAUSE = 0.5


class Effort(NamedTuple):
    rounds: int = 5
    turn: float = 0.02  # seconds for which a contender is timed in each round; one call at least
    pause: bool = True  # can be off where all contenders share one thread pool


@dataclass(frozen=True)
class CallInContext:
    """A call that needs a setting. Entering and leaving the context are not timed."""

    call: Call
    context: Callable[[], AbstractContextManager[object]]

    def __call__(self) -> object:
        with self.context():
            return self.call()


def race(contenders: Mapping[str, Call], effort: Effort) -> dict[str, float]:
    """Each contender's time for one call, in milliseconds: the median of its rounds' medians.

    Contenders take turns, so that a slow spell of the machine falls on all of them alike.
    Those named "peer/this way" and "peer/that way" give one figure, "peer": the better of them.
    """
    medians: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(effort.rounds):
        for name, call in contenders.items():
            if effort.pause:
                _wait_until_idle()
            medians[name].append(_take_turn(call, effort.turn))
    times: dict[str, float] = {}
    for name, seconds in medians.items():
        peer = name.partition("/")[0]
        times[peer] = min(1e3 * statistics.median(seconds), times.get(peer, math.inf))
    return times


def _take_turn(call: Call, duration: float) -> float:
    if isinstance(call, CallInContext):
        with call.context():
            return _take_turn(call.call, duration)
    # The first call wakes threads and fills caches. It counts only if it is too long to care.
    first = _time_batch(call, 1)
    if first > 2 * duration:
        return first
    deadline = time.perf_counter() + duration
    samples = [_time_batch(call, 1)]
    batch = 1 + int(_SHORTEST_SAMPLE / samples[0])
    while time.perf_counter() < deadline:
        samples.append(_time_batch(call, batch))
    return statistics.median(samples)


def _time_batch(call: Call, count: int) -> float:
    calls = range(count)
    start = time.perf_counter()
    for _ in calls:
        call()
    return (time.perf_counter() - start) / count


def _wait_until_idle() -> None:
    """Sleep until the last contender's workers have stopped spinning."""
    deadline = time.perf_counter() + _LONGEST_PAUSE
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(_IDLE_PROBE)
        if time.process_time() - before < _IDLE_PROBE / 10:
            return
