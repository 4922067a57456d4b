"""Networks' layers on CUDA, beside PyTorch and a device-to-device copy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import torch
from harness.results import Result, Row
from harness.suite import Options
from jobs.workloads import FURTHER_LAYERS, LAYOUTS, NEIGHBOURS, NETWORK_LAYERS, Layout, Workload
from torch.utils import dlpack

import pypool
from cuda_suites.cuda_card import DEVICE, Call, add_row, device_times, least_bytes, on_card


def run(options: Options, dtypes: Sequence[str] = ("float32",)) -> Result:
    """Other sizes of the layers follow the layers themselves, but only in the first type."""
    others = [workload for workload in (*FURTHER_LAYERS, *NEIGHBOURS) if not workload.size]
    with on_card() as result:
        for dtype, layout in product(dtypes, LAYOUTS):
            workloads = [*NETWORK_LAYERS, *(others if dtype == dtypes[0] else [])]
            table = result.table(
                f"cuda-{dtype}-{layout.lower()}",
                f"On the GPU, {dtype}, {layout}, in ms. A step is forward with the mask, then "
                "backward. The copy moves as many bytes as a step must.",
            )
            for workload in options.workloads(workloads):
                measure = partial(_row, options, workload, getattr(torch, dtype), layout)
                add_row(options, result, table, workload.name, measure)
    return result


def _row(options: Options, workload: Workload, dtype: torch.dtype, layout: Layout) -> Row:
    image_bytes = dtype.itemsize * math.prod(workload.shape[1:])
    batch = max(workload.shape[0], math.ceil(least_bytes(options) / image_bytes))
    contenders = _contenders(workload.with_batch(batch), dtype, layout)
    return {"batch": batch, **device_times(options, contenders)}


def _contenders(workload: Workload, dtype: torch.dtype, layout: Layout) -> dict[str, Call]:
    """Checked to agree. Each call allocates its own results."""
    memory_format = torch.contiguous_format if layout == "NCHW" else torch.channels_last
    x, dy = (
        torch.randn(shape, dtype=dtype, device=DEVICE).contiguous(memory_format=memory_format)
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

    # On CUDA, PyTorch 2.11's gradient of a padded average is wrong for channels-last tensors.
    # to() would keep the strides of a tensor that is contiguous in both formats, unless it copies.
    plain_x, plain_dy = (
        tensor.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        for tensor in (x, dy)
    )
    y, dx = _pytorch(workload, plain_x, plain_dy)[1]()
    tolerance = max(1e-4, torch.finfo(dtype).eps)
    for ours, theirs in zip((forward(), *step()), (y, y, dx), strict=True):
        shared = dlpack.from_dlpack(ours).float()
        torch.testing.assert_close(shared, theirs, rtol=tolerance, atol=tolerance)

    # A step reads or writes x, y, dy and dx once each, and the one-byte mask twice.
    one_way = x.nbytes + dy.nbytes + (dy.numel() if is_max else 0)
    source = torch.randint(256, (one_way,), dtype=torch.uint8, device=DEVICE)
    target = torch.empty_like(source)
    torch_forward, torch_step = _pytorch(workload, x, dy)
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
