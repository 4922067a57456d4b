"""Time and peak memory of a whole training step, before and after pypool.torch.convert."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from itertools import accumulate

import torch
from results import Result
from suite import Options, require_agreement
from timing import Effort
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile

import pypool.torch


def _lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(800, 500), nn.ReLU(), nn.Linear(500, 10)),
    )


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2), nn.ReLU(True))


class _Inception(nn.Module):
    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__()
        single, before3, three, before5, five, pooled = widths
        self.branches = nn.ModuleList(
            [
                _convolution(inputs, single, 1),
                nn.Sequential(_convolution(inputs, before3, 1), _convolution(before3, three, 3)),
                nn.Sequential(_convolution(inputs, before5, 1), _convolution(before5, five, 5)),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), _convolution(inputs, pooled, 1)),
            ]
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


def _googlenet() -> nn.Module:
    """GoogLeNet's trunk, without its normalisation, dropout and auxiliary heads."""
    halve = partial(nn.MaxPool2d, 3, 2, ceil_mode=True)
    return nn.Sequential(
        *(_convolution(3, 64, 7, 2), halve()),
        *(_convolution(64, 64, 1), _convolution(64, 192, 3), halve()),
        _Inception(192, 64, 96, 128, 16, 32, 32),
        _Inception(256, 128, 128, 192, 32, 96, 64),
        halve(),
        _Inception(480, 192, 96, 208, 16, 48, 64),
        _Inception(512, 160, 112, 224, 24, 64, 64),
        _Inception(512, 128, 128, 256, 24, 64, 64),
        _Inception(512, 112, 144, 288, 32, 64, 64),
        _Inception(528, 256, 160, 320, 32, 128, 128),
        halve(),
        _Inception(832, 256, 160, 320, 32, 128, 128),
        _Inception(832, 384, 192, 384, 48, 128, 128),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, 1000)),
    )


_NETWORKS = {"LeNet": (_lenet, (64, 1, 28, 28)), "GoogLeNet": (_googlenet, (4, 3, 224, 224))}
_FORMATS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}


def run(options: Options) -> Result:
    result = Result()
    batches = " and ".join(f"{shape[0]} for {name}" for name, (_, shape) in _NETWORKS.items())
    times = result.table(
        "training-time", f"A training step with SGD, in ms. The batch is {batches}."
    )
    peaks = result.table(
        "training-memory",
        "The most tensor memory that the same step holds at once, beyond the weights and the "
        "batch, in MB, as PyTorch's profiler counts it.",
    )
    for network, (build, shape) in _NETWORKS.items():
        for layout, memory_format in _FORMATS.items():
            row = f"{network} {layout}"
            if not options.wants(row):
                continue
            torch.manual_seed(0)
            x = torch.randn((1, *shape[1:]) if options.smoke else shape)
            x = x.contiguous(memory_format=memory_format)
            model = build().to(memory_format=memory_format)  # type: ignore[call-overload]
            steps = {"pypool": _trainer(pypool.torch.convert(copy.deepcopy(model)), x)}
            if options.peers:
                steps["PyTorch"] = _trainer(model, x)
                for _ in range(2):  # the second loss depends on the first gradients
                    require_agreement(f"{row}: loss", steps["pypool"](), steps["PyTorch"]())
            times.rows[row] = options.race(steps, Effort(rounds=3, turn=0.1))
            peaks.rows[row] = {name: _peak_bytes(step) / 1e6 for name, step in steps.items()}
    return result


def _trainer(model: nn.Module, x: Tensor) -> Callable[[], float]:
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    labels = torch.arange(len(x)) % 10

    def step() -> float:
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.item()

    return step


def _peak_bytes(step: Callable[[], float]) -> int:
    """pypool's results come from PyTorch's allocator too. Neither side's scratch is counted."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recording:
        step()
    events = [e for e in recording.profiler.kineto_results.events() if e.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return int(max(accumulate(event.nbytes() for event in events)))
