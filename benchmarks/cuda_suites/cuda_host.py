"""The host's time for a warm CUDA call on a tiny array.

On the emulator (``tests/cuda/run.sh host``) launches do nothing, which leaves pypool's own time,
and CPU tensors stand in for CUDA ones. On a card the driver's time is part of the figures.
"""

from __future__ import annotations

import importlib
import time
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from harness.results import Result, Row
from harness.suite import Options
from jobs.workloads import TINY, Array, normal

import pypool
import pypool.torch
from cuda_suites.cuda_card import DEVICE, EMULATED, Call, add_row, on_card
from pypool._backends.cuda import DeviceArray

_ROUNDS = 100
_CALLS = 50  # few enough that the launch queue never fills and makes the host wait


def run(options: Options) -> Result:
    launches = "Launches do nothing." if EMULATED else "The driver's time is included."
    caption = f"Host time of a warm CUDA call, in microseconds. {launches}"
    with on_card(launches=False) as result:
        core = result.table("cuda-host", caption)
        for row, convert in _ARRAYS.items():
            add_row(options, result, core, row, partial(_core_row, options, convert))
        functions = result.table("cuda-host-torch", caption)
        for row in "max_pool2d", "avg_pool2d":
            add_row(options, result, functions, row, partial(_torch_row, options, row))
    return result


def _by_interface(values: Array) -> Any:
    owner = DeviceArray.from_host(values)
    return SimpleNamespace(__cuda_array_interface__=owner.__cuda_array_interface__, owner=owner)


_ARRAYS: dict[str, Callable[[Array], Any]] = {
    "pypool's array": DeviceArray.from_host,
    "PyTorch's tensor": lambda values: torch.as_tensor(values, device=DEVICE),
    "CuPy's array": lambda values: importlib.import_module("cupy").asarray(values),
    "array interface": _by_interface,
}


def _core_row(options: Options, convert: Callable[[Array], Any]) -> Row:
    x, out = convert(normal(TINY.shape)), convert(normal(TINY.output_shape))
    layer = pypool.MaxPool(2)
    calls = {
        "function": lambda: pypool.max_pool(x, 2),
        "with out=": lambda: pypool.max_pool(x, 2, out=out),
        "layer forward": lambda: layer.forward(x),
        "layer backward": lambda: layer.backward(out),
    }
    return _microseconds(options, calls)


def _torch_row(options: Options, name: str) -> Row:
    """Functions, since modules leave so small an input to PyTorch.

    PyTorch's own calls are real ones, so on the emulator they pool on the CPU.
    """
    x, dy = (torch.ones(shape, device=DEVICE) for shape in (TINY.shape, TINY.output_shape))
    ours, theirs = getattr(pypool.torch, name), getattr(torch.nn.functional, name)
    trained = x.clone().requires_grad_()
    y, their_y = ours(trained, 2), theirs(trained, 2)
    gradients = (dy, None) if name == "max_pool2d" else (dy,)  # and the mask's

    def backward() -> None:
        """As autograd's engine calls it."""
        torch.set_grad_enabled(False)
        y.grad_fn.apply(*gradients)
        torch.set_grad_enabled(True)

    calls = {
        "inference": lambda: ours(x, 2),
        "forward": lambda: ours(trained, 2),
        "backward": backward,
        "autograd.grad": lambda: torch.autograd.grad(y, trained, dy, retain_graph=True),
        "PyTorch forward": lambda: theirs(trained, 2),
        "PyTorch grad": lambda: torch.autograd.grad(their_y, trained, dy, retain_graph=True),
    }
    return _microseconds(options, calls)


def _microseconds(options: Options, calls: dict[str, Call]) -> Row:
    """The best of several rounds."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(1 if options.smoke else _ROUNDS):
        for name, call in calls.items():
            call()
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(_CALLS):
                call()
            samples[name].append((time.perf_counter() - start) / _CALLS * 1e6)
    return {name: min(times) for name, times in samples.items()}
