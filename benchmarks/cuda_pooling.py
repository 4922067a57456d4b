"""The CUDA back end beside PyTorch and a device-to-device copy, timed with device events."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from results import Result
from suite import Options
from workloads import LAYOUTS, TINY, Layout, Workload

import pypool

Call = Callable[[], Any]

_TIMES_THE_CACHE = 4  # the least size of an input
_ROUNDS, _CALLS = 7, 10
_HOST_CALLS = 200  # few enough that the launch queue never fills and makes the host wait


def run(options: Options) -> Result:
    card = torch.cuda.get_device_properties(0)
    result = Result()
    result.environment["GPU"] = f"{card.name}, CUDA {torch.version.cuda}"
    least_bytes = 0 if options.smoke else _TIMES_THE_CACHE * card.L2_cache_size
    workloads = [_grown(workload, least_bytes) for workload in options.workloads()]
    for layout in LAYOUTS:
        table = result.table(
            f"cuda-{layout.lower()}",
            f"On the GPU, {layout}, in ms. A step is forward with the mask, then backward. "
            "The copy moves as many bytes as a step must.",
        )
        for workload in workloads:
            times = _device_times(_contenders(workload, layout))
            table.rows[workload.name] = {"batch": workload.shape[0], **times}
        speed = table.ratios("PyTorch step", "step")
        result.mean_at_least(f"GPU step, {layout}: speed over PyTorch's", speed, 1.5)
        result.each_at_least(f"GPU step, {layout}: speed over PyTorch's", speed, 1)
        shares = table.ratios("copy", "step")
        stride_2 = {w.name: shares[w.name] for w in workloads if w.stride == 2}
        result.each_at_least(
            f"GPU step, {layout}: share of copy bandwidth, stride 2", stride_2, 0.7
        )
    if options.wants(TINY.name):
        _add_host_times(result)
    return result


def _grown(workload: Workload, least_bytes: int) -> Workload:
    image_bytes = 4 * math.prod(workload.shape[1:])
    return workload.with_batch(max(workload.shape[0], math.ceil(least_bytes / image_bytes)))


def _contenders(workload: Workload, layout: Layout) -> dict[str, Call]:
    """Checked to agree. Each call allocates its own results."""
    memory_format = torch.contiguous_format if layout == "NCHW" else torch.channels_last
    x, dy = (
        torch.randn(shape, device="cuda").contiguous(memory_format=memory_format)
        for shape in (workload.shape, workload.output_shape)
    )
    window = workload.kernel, workload.stride, workload.padding
    is_max = workload.op == "max"
    layer = pypool.MaxPool(*window) if is_max else pypool.AvgPool(*window, count_include_pad=True)

    def forward() -> Any:
        if is_max:
            return pypool.max_pool(x, *window)
        return pypool.avg_pool(x, *window, count_include_pad=True)

    def step() -> tuple[Any, Any]:
        return layer.forward(x), layer.backward(dy)

    torch_forward, torch_step = _pytorch(workload, x, dy)
    pairs = [(forward(), torch_forward()), *zip(step(), torch_step(), strict=True)]
    for ours, theirs in pairs:
        shared = torch.as_tensor(ours, device="cuda")
        torch.testing.assert_close(shared, theirs, rtol=1e-4, atol=1e-4)

    # A step reads or writes x, y, dy and dx once each, and the one-byte mask twice.
    one_way = x.nbytes + dy.nbytes + (dy.numel() if is_max else 0)
    source, target = (torch.zeros(one_way, dtype=torch.uint8, device="cuda") for _ in range(2))
    return {
        "forward": forward,
        "PyTorch forward": torch_forward,
        "step": step,
        "PyTorch step": torch_step,
        "copy": lambda: target.copy_(source),
    }


def _pytorch(workload: Workload, x: torch.Tensor, dy: torch.Tensor) -> tuple[Call, Call]:
    """Its forward pass and its step, without the cost of autograd."""
    window = [[n, n] for n in (workload.kernel, workload.stride, workload.padding)]
    aten = torch.ops.aten

    def max_step() -> tuple[Any, Any]:
        y, indices = aten.max_pool2d_with_indices(x, *window)
        return y, aten.max_pool2d_with_indices_backward(dy, x, *window, [1, 1], False, indices)

    def average_step() -> tuple[Any, Any]:
        y = aten.avg_pool2d(x, *window)
        return y, aten.avg_pool2d_backward(dy, x, *window, False, True, None)

    if workload.op == "max":
        return lambda: aten.max_pool2d(x, *window), max_step
    return lambda: aten.avg_pool2d(x, *window), average_step


def _device_times(contenders: dict[str, Call]) -> dict[str, float]:
    """Median milliseconds per call. The contenders take turns, all on the default stream."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(_ROUNDS):
        for name, call in contenders.items():
            call()  # keeps the card busy while the host issues the first timed call
            start.record()
            for _ in range(_CALLS):
                call()
            end.record()
            end.synchronize()
            samples[name].append(start.elapsed_time(end) / _CALLS)
    return {name: statistics.median(times) for name, times in samples.items()}


def _add_host_times(result: Result) -> None:
    tensor = torch.as_tensor(np.zeros(TINY.shape, np.float32), device="cuda")
    own = pypool.max_pool(tensor, 1)
    table = result.table("cuda-host", "Host time of a warm call on the GPU, in microseconds.")
    table.rows["pypool's array"] = {"pypool": _host_time(lambda: pypool.max_pool(own, 2))}
    table.rows["PyTorch's tensor"] = {
        "pypool": _host_time(lambda: pypool.max_pool(tensor, 2)),
        "PyTorch": _host_time(lambda: torch.nn.functional.max_pool2d(tensor, 2)),
    }
    times = {name: row["pypool"] for name, row in table.rows.items()}
    result.each_at_most("GPU call: microseconds of host time", times, 25)


def _host_time(call: Call) -> float:
    samples = []
    for _ in range(_ROUNDS):
        call()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(_HOST_CALLS):
            call()
        samples.append((time.perf_counter() - start) / _HOST_CALLS * 1e6)
    return statistics.median(samples)
