"""What the card's tests and the benchmarks call of PyTorch's CUDA side, on the emulator.

`torch_stand_in` imitates only what pypool itself reads. The emulator's streams must be eager.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from gpu import foreign, torch_stand_in
from gpu.emulated_array import numpy_view, taken_by_dlpack, taken_by_interface
from gpu.rig import driver
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pypool._backends.cuda import DeviceArray


class Event:
    def __init__(self, enable_timing: bool) -> None:
        self._seconds = 0.0

    def record(self) -> None:
        self._seconds = time.perf_counter()

    def synchronize(self) -> None:
        """The streams have nothing left to do."""

    def elapsed_time(self, end: Event) -> float:
        return (end._seconds - self._seconds) * 1000


class Graph(TorchDispatchMode):
    """Records each operator, and replays it into the tensors that it first returned.

    The emulator's own graph cannot serve, because PyTorch's operators run on the CPU.
    """

    def __init__(self) -> None:
        super().__init__()
        self._calls: list[tuple[Callable[[], Any], Any]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = partial(func, *args, **(kwargs or {}))
        results = call()
        self._calls.append((call, results))
        return results

    @torch.no_grad()
    def replay(self) -> None:
        for call, results in self._calls:
            for old, new in zip(tree_leaves(results), tree_leaves(call()), strict=True):
                if isinstance(old, torch.Tensor):
                    old.data.copy_(new)


def current_stream(stream: Any) -> contextlib.AbstractContextManager[Any]:
    return torch_stand_in.on_the_emulator(stream.handle, keep=False)


@contextlib.contextmanager
def capture(graph: Graph, stream: Any) -> Iterator[None]:
    """The emulator captures too, so that a call which a capture forbids fails."""
    with current_stream(stream), foreign.captured(stream), graph:
        yield


def tensor_of(array: DeviceArray) -> torch.Tensor:
    """It shares the array's memory. The detour through integers is for bfloat16."""
    bits = torch.from_numpy(numpy_view(array).view(f"i{array.dtype.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def from_dlpack(producer: Any) -> torch.Tensor:
    return tensor_of(taken_by_dlpack(producer))


def on_the_cpu(factory: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def make(first: Any, *more: Any, device: object = None, **keywords: Any) -> torch.Tensor:
        if isinstance(first, DeviceArray):
            return tensor_of(taken_by_interface(first))
        return factory(first, *more, device="cpu" if device == "cuda" else device, **keywords)

    return make


@contextlib.contextmanager
def on_the_emulator() -> Iterator[None]:
    card = SimpleNamespace(name="the emulator", L2_cache_size=0)
    streams = []  # PyTorch never destroys one

    def new_stream() -> Any:
        streams.append(driver.Stream(foreign.NON_BLOCKING))
        return streams[-1]

    cuda = {
        "CUDAGraph": Graph,
        "Event": Event,
        "Stream": new_stream,
        "_sleep": lambda cycles: None,
        "get_device_properties": lambda ordinal: card,
        "graph": capture,
        "stream": current_stream,
        "synchronize": lambda: None,
    }
    functions = {name: on_the_cpu(getattr(torch, name)) for name in ("as_tensor", "randn", "zeros")}
    compile_for_cpu = partial(torch.compile, backend="aot_eager")  # Inductor would need Triton
    functions["compile"] = lambda function, mode: compile_for_cpu(function)
    with (
        torch_stand_in.on_the_emulator(keep=False),
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.multiple(torch, from_dlpack=from_dlpack, **functions),
        mock.patch("torch.utils.dlpack.from_dlpack", from_dlpack),
    ):
        yield
