"""The memory that a call needs beyond its results and its mask."""

from __future__ import annotations

import math
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from harness.footprint import peak_bytes
from harness.results import Result
from harness.suite import Options
from harness.timing import Call
from jobs.passes import Passes
from jobs.views import VIEWS
from jobs.workloads import LAYOUTS, NETWORK_LAYERS, Layout, Shape, Workload, cells, ones

import pypool

_RASTERS = (
    Workload("raster", "max", (1, 1, 4096, 4096), 3, 2, 1),
    Workload("wide-max", "max", (1, 1, 1024, 1024), 15, 1, 7),
    Workload("wide-avg", "avg", (1, 1, 1024, 1024), 31, 1, 15),
)
# Cells, kernel and stride.
_SIGNALS = {"uint8": (10**8, 10**7, 2_500_000), "float32": (10**7, 10**6, 1)}
_VIEWS = ("fortran", "crop", "stepped", "reversed-columns", "big-endian", "axes-apart")
_VIEW_CELLS = 2**23
# The statistic, the shape, the type and the window's side, at a stride of 1.
_WIDE_WINDOWS: tuple[tuple[str, tuple[int, ...], str, int], ...] = (
    ("std", (10_000, 10_000), "float32", 1001),
    ("avg", (10_000, 10_000), "uint16", 1001),
    ("var", (512, 512, 512), "uint8", 101),
    ("max", (512, 512, 512), "uint8", 101),
)
_MAP_SHAPE = (50_000, 40_000)  # 4 GB of uint16


def run(options: Options) -> Result:
    result = Result()
    for name, measure in (
        ("scratch", _measure_steps),
        ("scratch-views", _measure_views),
        ("scratch-lengths", _measure_long_windows),
        ("scratch-wide", _measure_wide_windows),
        ("memory-map", _measure_memory_map),
    ):
        if options.wants_table(name):
            measure(result, options, name)
    return result


def _kib_per_thread(nbytes: int) -> float:
    return nbytes / pypool.get_num_threads() / 1024


def _measure_steps(result: Result, options: Options, name: str) -> None:
    table = result.table(
        name, "Memory of a first step beyond its results and mask, for each thread, in KiB."
    )
    for workload in options.workloads((*NETWORK_LAYERS, *_RASTERS)):
        row = table.rows[workload.name] = {"input": 4 * math.prod(workload.shape) / 1024}
        mask_bytes = math.prod(workload.output_shape) if workload.op == "max" else 0
        for layout in LAYOUTS if workload.shape[1] > 1 else LAYOUTS[:1]:
            spare = peak_bytes(partial(_step, workload, layout)) - mask_bytes
            row[layout] = _kib_per_thread(spare)


def _step(workload: Workload, layout: Layout) -> Call:
    x, dx = (ones(workload.shape, layout) for _ in range(2))
    y, dy = (ones(workload.output_shape, layout) for _ in range(2))
    return Passes(workload, x).step(dy, y, dx)


def _measure_views(result: Result, options: Options, name: str) -> None:
    table = result.table(
        name, "Memory for each thread on views of 32 MiB of float32, 3x3 at stride 1, in KiB."
    )
    count = _VIEW_CELLS // 64 if options.smoke else _VIEW_CELLS
    for view, op in product(filter(options.wants, _VIEWS), ("max", "max-backward", "avg-backward")):
        kib = _kib_per_thread(peak_bytes(partial(_view_pass, view, op, count)))
        table.rows.setdefault(view, {})[op] = kib


def _view_pass(name: str, op: str, count: int) -> Call:
    """Every array that the pass reads is such a view."""
    view = VIEWS[name]
    dense = cells(view.dense_shape(count), "float32")
    x = view.arrange(dense)
    out = np.ones(x.shape, np.float32)
    window: dict[str, Any] = {"kernel": 3, "stride": 1, "padding": 1, "axes": view.axes}
    if op == "max":
        return partial(pypool.max_pool, x, **window, out=out)
    if op == "avg-backward":
        return partial(pypool.avg_pool_backward, x, x.shape, **window, out=out)
    # Each cell wins its own window. A forward pass could leave scratch behind for the next call.
    plane = [n if axis in view.dense_axes else 1 for axis, n in enumerate(dense.shape)]
    indices = np.arange(math.prod(plane), dtype=np.int32).reshape(plane)
    mask = view.arrange(np.broadcast_to(indices, dense.shape).copy())
    return partial(pypool.max_pool_backward, x, mask, x.shape, **window, out=out)


def _measure_long_windows(result: Result, options: Options, name: str) -> None:
    table = result.table(name, "Memory for each thread with a long window, in KiB.")
    for dtype, op in product(_SIGNALS, ("max", "avg")):
        if not options.wants(row := f"long-{op}-{dtype}"):
            continue
        count, kernel, stride = (max(1, n // 100) if options.smoke else n for n in _SIGNALS[dtype])
        kib = _kib_per_thread(peak_bytes(partial(_signal_pass, op, dtype, count, kernel, stride)))
        window = kernel * np.dtype(dtype).itemsize / 1024
        table.rows[row] = {"one window": window, "scratch": kib}


def _signal_pass(op: str, dtype: str, count: int, kernel: int, stride: int) -> Call:
    x = cells((count,), dtype)
    out = np.ones(pypool.output_shape(x.shape, kernel, stride), dtype)
    function: Any = pypool.max_pool if op == "max" else partial(pypool.avg_pool, dtype=dtype)
    return partial(function, x, kernel, stride, out=out)


def _measure_wide_windows(result: Result, options: Options, name: str) -> None:
    table = result.table(name, "Memory of all threads with a wide window, in MiB.")
    for statistic, shape, dtype, side in _WIDE_WINDOWS:
        if not options.wants(row := f"{statistic} {side}, {'x'.join(map(str, shape))} {dtype}"):
            continue
        if options.smoke:
            shape, side = tuple(n // 8 for n in shape), side // 8
        prepare = partial(_wide_pass, statistic, shape, dtype, side)
        call = prepare(0)
        table.rows[row] = {"input and result": (call.args[0].nbytes + call.keywords["out"].nbytes)}
        for threads in (2, 16):
            table.rows[row][f"{threads} threads"] = peak_bytes(partial(prepare, threads))
        table.rows[row] = {column: size / 2**20 for column, size in table.rows[row].items()}


def _wide_pass(statistic: str, shape: Shape, dtype: str, side: int, threads: int) -> partial[Any]:
    """With 0 `threads`, the number of threads stays as it is."""
    if threads:
        pypool.set_num_threads(threads)
    function, x, kernel = (
        getattr(pypool, f"{statistic}_pool"),
        cells(shape, dtype),
        [side] * len(shape),
    )
    report = pypool.explain(function, x, kernel, 1)
    return partial(function, x, kernel, 1, out=np.ones(report.output_shape, report.dtype))


def _measure_memory_map(result: Result, options: Options, name: str) -> None:
    if not options.wants(name):
        return
    table = result.table(name, "An 8x8 mean of every other row and column of a file, in MiB.")
    shape = tuple(n // 20 for n in _MAP_SHAPE) if options.smoke else _MAP_SHAPE
    with tempfile.TemporaryDirectory() as directory:
        peak = peak_bytes(partial(_map_pass, Path(directory) / "raster", shape))
    file = 2 * math.prod(shape) / 2**20
    table.rows[name] = {"file": file, "view": file / 4, "result": file / 256, "peak": peak / 2**20}


def _map_pass(path: Path, shape: Shape) -> Call:
    view = np.memmap(path, np.uint16, "w+", shape=shape)[::2, ::2]  # a sparse file of zeros
    out = np.ones(pypool.output_shape(view.shape, 8), np.uint16)
    return partial(pypool.avg_pool, view, 8, dtype=np.uint16, out=out)
