"""What the CUDA suites share: the card, its clock, and going on after a row has failed.

Under ``tests/cuda/run.sh rehearsal`` and ``host`` the emulator stands in for the card, and CPU
builds of PyTorch and SciPy for the libraries on it.
"""

from __future__ import annotations

import importlib
import os
import statistics
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from harness.results import Result, Row, Table, rounded
from harness.suite import Options

Call = Callable[[], Any]

EMULATED = os.environ.get("PYPOOL_TEST_CUDA") == "emulated"
DEVICE = "cpu" if EMULATED else "cuda"  # of tensors

_TIMES_THE_CACHE = 4
_ROUNDS, _MOST_CALLS, _ROUND_MILLISECONDS = 7, 10, 20


@contextmanager
def on_card(launches: bool = True) -> Iterator[Result]:
    """Yields the suite's result. Without `launches`, the emulator's do nothing."""
    stand_ins = importlib.import_module("gpu.rehearsal").stand_ins if EMULATED else nullcontext
    with stand_ins(launches):
        name = torch.cuda.get_device_properties(0).name
        yield Result(environment={"GPU": f"{name}, CUDA {torch.version.cuda}"})


def least_bytes(options: Options) -> int:
    """Of an input, so that it is read from memory and not from the cache."""
    cache: int = torch.cuda.get_device_properties(0).L2_cache_size
    return 0 if options.smoke else _TIMES_THE_CACHE * cache


def add_row(
    options: Options, result: Result, table: Table, row: str, measure: Callable[[], Row]
) -> None:
    """Print the figures at once, so that a later failure or time limit cannot lose them."""
    if not (options.wants(row) and options.wants_table(table.name)):
        return
    try:
        table.rows[row] = measure()
    except Exception:
        traceback.print_exc()
        result.failed_rows.append(f"{table.name}: {row}")
    else:
        figures = ", ".join(f"{name} {rounded(value)}" for name, value in table.rows[row].items())
        print(f"{table.name}: {row}: {figures}", flush=True)


def device_times(options: Options, contenders: dict[str, Call]) -> Row:
    """Median milliseconds per warm call. The contenders take turns, all on the default stream."""
    first = {name: _milliseconds(call, 1) for name, call in contenders.items()}
    if options.smoke:
        return first
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(_ROUNDS):
        for name, call in contenders.items():
            count = min(int(_ROUND_MILLISECONDS / first[name]) + 1, _MOST_CALLS)
            samples[name].append(_milliseconds(call, count))
    return {name: statistics.median(times) for name, times in samples.items()}


def _milliseconds(call: Call, count: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()  # keeps the card busy while the host issues the first timed call
    start.record()
    for _ in range(count):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / count
