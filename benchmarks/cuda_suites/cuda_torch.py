"""Steps through autograd on CUDA, with the host's time, beside PyTorch and torchvision."""

from __future__ import annotations

import copy
import importlib
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from harness.results import Result, Row
from harness.suite import Options
from jobs.torch_networks import SPPF, poolformer, resnet50, training_step, unet
from torch import Tensor, nn

import pypool.torch
from cuda_suites.cuda_card import DEVICE, Call, add_row, device_times, on_card

Pooling = Callable[[Tensor], Tensor]

# A function, its input's shape, and its other arguments.
_FUNCTIONS: list[tuple[str, tuple[int, ...], tuple[int, ...]]] = [
    *(("max_pool2d", (batch, 64, 112, 112), (3, 2, 1)) for batch in (8, 32, 64, 256)),
    *(("avg_pool2d", (batch, 128, 56, 56), (2, 2)) for batch in (32, 256)),
    ("max_pool2d", (64, 512, 20, 20), (5, 1, 2)),
    ("avg_pool2d", (64, 256, 40, 40), (7, 1, 3)),
    ("max_pool1d", (512, 128, 1600), (4, 4)),
    *(("max_pool3d", (batch, 64, 16, 56, 56), (2, 2)) for batch in (16, 64)),
    ("adaptive_avg_pool2d", (1024, 512, 13, 13), (6,)),
    ("adaptive_avg_pool2d", (1024, 2048, 7, 7), (1,)),
]
# The number of segments, and the rows and the columns of each.
_SEGMENTS = [(128, 25, 256), (8000, 50, 96), (32, 10_000, 128)]
_NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "PoolFormer": (poolformer, (128, 3, 224, 224)),
    "U-Net": (unet, (16, 3, 256, 256)),
    "SPPF": (SPPF, (128, 512, 20, 20)),
    "ResNet-50": (resnet50, (64, 3, 224, 224)),
}


def run(options: Options) -> Result:
    with on_card() as result:
        table = result.table(
            "cuda-torch",
            "Forward and backward through autograd, float32, in ms. Each time is that of the card "
            "or of the host, whichever is longer. A graph replays the same step without the host.",
        )
        for name, shape, arguments in _FUNCTIONS:
            row = f"{name} {'/'.join(map(str, arguments[:2]))}, {'x'.join(map(str, shape))}"
            add_row(
                options, result, table, row, partial(_function, options, name, shape, arguments)
            )
        for name in "roi_align", "roi_pool":
            add_row(options, result, table, f"{name}, 1,000 boxes", partial(_boxes, options, name))
        for (count, length, width), name in product(_SEGMENTS, ("mean", "max")):
            measure = partial(_segments, options, name, count, length, width)
            add_row(
                options, result, table, f"segment {name}, {count:,} of {length:,}x{width}", measure
            )
        table = result.table("cuda-models", "A whole training step, float32, in ms.")
        for name, (build, shape) in _NETWORKS.items():
            row = f"{name}, {'x'.join(map(str, shape))}"
            add_row(options, result, table, row, partial(_network, options, build, shape))
    return result


def _function(options: Options, name: str, shape: tuple[int, ...], arguments: Any) -> Row:
    x = torch.randn((1, 2, *shape[2:]) if options.smoke else shape, device=DEVICE)
    ours, theirs = (getattr(library, name) for library in (pypool.torch, torch.nn.functional))
    steps = _steps(x, lambda x: ours(x, *arguments), lambda x: theirs(x, *arguments))
    return _eager_and_captured(options, steps)


def _eager_and_captured(options: Options, steps: dict[str, Call]) -> Row:
    graphs = {f"{name}, graph": _captured(step) for name, step in steps.items()}
    return device_times(options, steps | graphs)


def _boxes(options: Options, name: str) -> Row:
    """Boxes of 4 to 30 pixels a side on two images of 256 x 100 x 152, pooled to 7 x 7."""
    rng, count = np.random.default_rng(0), 1000
    corners = rng.uniform(0, (120, 70), (count, 2))
    rows = np.c_[rng.integers(0, 2, count), corners, corners + rng.uniform(4, 30, (count, 2))]
    boxes = torch.as_tensor(rows, dtype=torch.float32, device=DEVICE)
    libraries = pypool.torch, importlib.import_module("torchvision.ops")
    ours, theirs = (getattr(library, name) for library in libraries)
    x = torch.randn((2, 256, 100, 152), device=DEVICE)
    steps = _steps(x, lambda x: ours(x, boxes, 7), lambda x: theirs(x, boxes, 7))
    return device_times(options, steps)


def _segments(options: Options, name: Any, count: int, length: int, width: int) -> Row:
    x = torch.randn((count * length, width), device=DEVICE)
    offsets = torch.as_tensor(np.arange(0, len(x) + 1, length), device=DEVICE)
    ours = partial(pypool.torch.segment_pool, offsets=offsets, reduce=name)
    theirs = partial(torch.segment_reduce, reduce=name, offsets=offsets)
    return _eager_and_captured(options, _steps(x, ours, theirs))


def _network(options: Options, build: Callable[[], nn.Module], shape: tuple[int, ...]) -> Row:
    """The model is timed as it is and after ``convert``, whose modules choose their library."""
    torch.manual_seed(0)
    x = torch.randn((1, *shape[1:]) if options.smoke else shape, device=DEVICE)
    original = build().to(DEVICE)
    converted = pypool.torch.convert(copy.deepcopy(original))
    with torch.no_grad():
        torch.testing.assert_close(converted(x), original(x), rtol=1e-2, atol=1e-2)
    steps = {"pypool": training_step(converted, x), "PyTorch": training_step(original, x)}
    return device_times(options, steps)


def _steps(x: Tensor, ours: Pooling, theirs: Pooling) -> dict[str, Call]:
    """Their results are checked to agree. Their gradients may differ where cells tie."""
    expected = theirs(x)
    torch.testing.assert_close(ours(x), expected, rtol=1e-4, atol=1e-4)
    dy = torch.randn(expected.shape, device=DEVICE)

    def step(pooling: Pooling) -> object:
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(pooling(leaf), leaf, dy)

    return {"pypool": partial(step, ours), "PyTorch": partial(step, theirs)}


def _captured(step: Call) -> Call:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        step()  # a kernel is compiled before the capture
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay
