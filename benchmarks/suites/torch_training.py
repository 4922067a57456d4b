"""Time and peak memory of a whole training step, before and after pypool.torch.convert."""

from __future__ import annotations

import copy
from collections.abc import Callable
from itertools import accumulate

import torch
from harness.results import Result
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.torch_networks import googlenet, lenet
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile

import pypool.torch

_NETWORKS = {"LeNet": (lenet, (64, 1, 28, 28)), "GoogLeNet": (googlenet, (4, 3, 224, 224))}
FORMATS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}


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
        for layout, memory_format in FORMATS.items():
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
