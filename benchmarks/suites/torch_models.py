"""Whole steps of training and inference, eager and compiled, with and without convert."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import torch
from harness.results import Result
from harness.suite import Options, require_agreement
from harness.timing import Effort
from jobs.torch_networks import SPPF, poolformer, resnet50, training_step, unet
from torch import Tensor, nn

import pypool.torch
from suites.torch_training import FORMATS

_NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "PoolFormer": (poolformer, (4, 3, 224, 224)),
    "U-Net": (unet, (2, 3, 128, 128)),
    "SPPF": (SPPF, (4, 512, 20, 20)),
    "ResNet-50": (resnet50, (2, 3, 224, 224)),
}
# Compiling takes most of the suite's time, and the compiler chooses its own layouts.
_LAYOUTS = {"eager": ("NCHW", "NHWC"), "compiled": ("NCHW",)}


def run(options: Options) -> Result:
    result = Result()
    for mode, layouts in _LAYOUTS.items():
        table = result.table(f"models-{mode}", f"A whole step, {mode}, in ms.")
        for network, step, layout in product(_NETWORKS, ("training", "inference"), layouts):
            row = f"{network} {step} {layout}"
            if options.wants_table(table.name) and options.wants(row):
                table.rows[row] = _race(options, network, step, layout, mode == "compiled")
    return result


def _race(
    options: Options, network: str, step: str, layout: str, compiled: bool
) -> dict[str, float]:
    build, shape = _NETWORKS[network]
    torch.manual_seed(0)
    torch.compiler.reset()
    x = torch.randn((1, *shape[1:]) if options.smoke else shape)
    x = x.contiguous(memory_format=FORMATS[layout])
    original = build().to(memory_format=FORMATS[layout])  # type: ignore[call-overload]
    models = {"pypool": pypool.torch.convert(copy.deepcopy(original))}
    if options.peers:
        models["PyTorch"] = original
    steps = {}
    for name, model in models.items():
        model.train(step == "training")
        if compiled:
            model = torch.compile(model, backend="aot_eager" if options.smoke else "inductor")
        steps[name] = training_step(model, x) if step == "training" else partial(_infer, model, x)
    first, *others = [call() for call in steps.values()]
    for other in others:
        scale = other.abs().max()  # gradients can lie far below any absolute tolerance
        require_agreement(f"{network} {step} {layout}", first / scale, other / scale, 1e-3)
    if options.peers:
        steps["PyTorch again"] = steps["PyTorch"]
    return options.race(steps, Effort(rounds=7, turn=0.05, pause=False))


def _infer(model: nn.Module, x: Tensor) -> Any:
    with torch.no_grad():
        return model(x)
