"""How time and memory grow with the data, and what a second thread brings."""

from __future__ import annotations

import subprocess
import sys
from functools import partial
from timeit import timeit

from harness.footprint import peak_bytes
from harness.results import Result
from harness.suite import Options
from harness.timing import Call, Effort
from jobs.passes import Passes
from jobs.workloads import LAYOUTS, NETWORK_LAYERS, Layout, Workload, normal, ones

import pypool

# Inputs of about 64 MB, twice a last-level cache of 32 MiB, and the axis along which each grows.
_GROWING: tuple[tuple[Workload, Layout, int], ...] = (
    (Workload("more-images", "max", (20, 64, 112, 112), 3, 2, 1), "NCHW", 0),
    (Workload("more-images-nhwc", "avg", (40, 128, 56, 56), 2, 2, 0), "NHWC", 0),
    (Workload("taller-raster", "max", (1, 1, 4096, 4096), 2, 2, 0), "NCHW", 2),
    (Workload("wider-raster", "max", (1, 1, 4096, 4096), 15, 4, 7), "NCHW", 3),
    (Workload("longer-signal", "avg", (1, 1, 16_000_000), 4, 4, 0), "NCHW", 2),
)
# One image, through the sizes at which a second thread starts to pay.
_IMAGES = tuple(
    Workload(f"image-{side}", "max", (1, 1, side, side), 3, 2, 1)
    for side in (32, 64, 96, 128, 192, 256, 384, 512, 1024, 4096)
)


def run(options: Options) -> Result:
    result = Result()
    if options.wants_table("growth"):
        _time_growth(result, options)
    if options.wants_table("threads"):
        _time_threads(result, options)
    if options.wants_table("busy-core"):
        _time_beside_a_busy_core(result, options)
    return result


def _resized(workload: Workload, axis: int, factor: float) -> Workload:
    shape = list(workload.shape)
    shape[axis] = round(shape[axis] * factor)
    return workload._replace(shape=tuple(shape))


def _time_growth(result: Result, options: Options) -> None:
    table = result.table(
        "growth",
        "A step on 64 MB of input and on ten times that: ms with out=, and peak MB without.",
    )
    for workload, layout, axis in _GROWING:
        if not options.wants(workload.name):
            continue
        small = _resized(workload, axis, 0.1 if options.smoke else 1)
        sizes = {"": small, ", tenfold": _resized(small, axis, 10)}
        steps = {f"ms{name}": _step_into_buffers(size, layout) for name, size in sizes.items()}
        row = table.rows[workload.name] = options.race(steps, Effort(rounds=3, pause=False))
        for name, size in sizes.items():
            row[f"MB{name}"] = peak_bytes(partial(_allocating_step, size, layout)) / 1e6


def _step_into_buffers(workload: Workload, layout: Layout) -> Call:
    x, dx = normal(workload.shape, layout), ones(workload.shape, layout)
    y, dy = (ones(workload.output_shape, layout) for _ in range(2))
    return Passes(workload, x).step(dy, y, dx)


def _allocating_step(workload: Workload, layout: Layout) -> Call:
    return Passes(workload, ones(workload.shape, layout)).step(ones(workload.output_shape, layout))


def _time_threads(result: Result, options: Options) -> None:
    table = result.table("threads", "Time on two threads over time on one, with out=.")
    setting = pypool.get_num_threads()
    for workload in options.workloads((*NETWORK_LAYERS, *_IMAGES)):
        row = table.rows[workload.name] = {}
        for layout in LAYOUTS if workload.shape[1] > 1 else LAYOUTS[:1]:
            passes = Passes(workload, normal(workload.shape, layout))
            y, dy = (ones(workload.output_shape, layout) for _ in range(2))
            step = passes.step(dy, y, ones(workload.shape, layout))
            for kind, call in (("forward", passes.forward(y)), ("step", step)):
                contenders = {str(n): partial(_on_threads, n, call) for n in (1, 2)}
                times = options.race(contenders, Effort(rounds=5, turn=0.005))
                row[f"{kind}, {layout}"] = times["2"] / times["1"]
    pypool.set_num_threads(setting)


def _time_beside_a_busy_core(result: Result, options: Options) -> None:
    """By the mean of many calls, since a few of them take most of the harm."""
    table = result.table("busy-core", "Forward with out=, beside a busy process: mean ms.")
    setting = pypool.get_num_threads()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
        try:
            for workload in options.workloads(NETWORK_LAYERS):
                call = Passes(workload, normal(workload.shape)).forward(ones(workload.output_shape))
                count = 1 if options.smoke else 1 + int(0.1 / timeit(call, number=3) * 3)
                runs = {
                    name: partial(timeit, partial(_on_threads, threads, call), number=count)
                    for threads, name in enumerate(("one thread", "two threads"), 1)
                }
                times = options.race(runs, Effort(rounds=3, turn=0, pause=False))
                table.rows[workload.name] = {name: ms / count for name, ms in times.items()}
        finally:
            busy_process.kill()
    pypool.set_num_threads(setting)


def _on_threads(count: int, call: Call) -> None:
    pypool.set_num_threads(count)
    call()
