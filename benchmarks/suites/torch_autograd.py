"""Forward and backward through PyTorch's autograd, with its pooling modules and with pypool's."""

from __future__ import annotations

import copy
from functools import partial

import torch
from harness.results import Result
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.workloads import LAYOUTS, Layout, Workload, normal
from torch import Tensor, nn

import pypool.torch


def run(options: Options) -> Result:
    result = Result()
    for layout in LAYOUTS:
        name = f"autograd-{layout.lower()}"
        table = result.table(name, f"Forward and backward through autograd, {layout}, in ms.")
        if options.wants_table(name):
            table.rows = {w.name: _race(options, w, layout) for w in options.workloads()}
    return result


def _step(module: nn.Module, x: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
    y = module(x)
    return y, torch.autograd.grad(y, x, dy)[0]


def _race(options: Options, workload: Workload, layout: Layout) -> dict[str, float]:
    kind = nn.MaxPool2d if workload.op == "max" else nn.AvgPool2d
    theirs = kind(workload.kernel, workload.stride, workload.padding)
    ours = pypool.torch.convert(copy.deepcopy(theirs))
    x = torch.from_numpy(normal(workload.shape, layout)).requires_grad_()
    dy = torch.from_numpy(normal(workload.output_shape, layout, seed=1))
    contenders = {"pypool": partial(_step, ours, x, dy)}
    if options.peers:
        contenders["PyTorch"] = partial(_step, theirs, x, dy)
        for what, a, b in zip(("y", "dx"), _step(ours, x, dy), _step(theirs, x, dy), strict=True):
            require_agreement(f"{workload.name}: {what}", a.detach().numpy(), b.detach().numpy())
    return options.race(contenders, Effort(rounds=3))
