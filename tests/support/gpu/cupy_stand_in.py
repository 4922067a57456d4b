"""What pypool, the card's tests and the benchmarks use of CuPy, on the emulator."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from gpu import foreign
from gpu.emulated_array import EmulatedArray, taken_by_interface
from gpu.rig import driver
from numpy.typing import NDArray


class Array(EmulatedArray):
    @property
    def data(self) -> SimpleNamespace:
        return SimpleNamespace(ptr=self.array.address, device_id=0)

    def get(self) -> NDArray[Any]:
        return self.values.copy()

    def set(self, values: NDArray[Any]) -> None:
        self.values[...] = values

    def __setitem__(self, index: Any, other: Array) -> None:
        self.values[index] = other.values


class Stream:
    """It is the current stream within ``with stream:``."""

    def __init__(self, non_blocking: bool) -> None:
        self._stream = driver.Stream(foreign.NON_BLOCKING if non_blocking else 0)
        self._capture = contextlib.ExitStack()

    def __enter__(self) -> Stream:
        sys.modules["cupy"].stream = self._stream
        return self

    def __exit__(self, *_: object) -> None:
        sys.modules["cupy"].stream = None

    def begin_capture(self) -> None:
        self._replay = self._capture.enter_context(foreign.captured(self._stream))

    def end_capture(self) -> SimpleNamespace:
        self._capture.close()
        return SimpleNamespace(launch=self._replay)


class Generator:
    def __init__(self, seed: int) -> None:
        self._generator = np.random.default_rng(seed)

    def standard_normal(self, shape: tuple[int, ...], dtype: type) -> EmulatedArray:
        return Array.from_host(self._generator.standard_normal(shape, dtype))


class Ndimage:
    """SciPy's filters, whose arguments CuPy's share."""

    def __getattr__(self, name: str) -> Callable[..., EmulatedArray]:
        function = getattr(importlib.import_module("scipy.ndimage"), name)
        return lambda x, *more, **keywords: Array.from_host(function(x.get(), *more, **keywords))


def asarray(array: Any) -> EmulatedArray:
    if isinstance(array, np.ndarray):
        return Array.from_host(array)
    return Array(taken_by_interface(array))


def get_current_stream(device_id: int) -> SimpleNamespace:
    stream = sys.modules["cupy"].stream
    return SimpleNamespace(ptr=stream.handle if stream else 0, keeps=stream)


@contextlib.contextmanager
def on_the_emulator() -> Iterator[SimpleNamespace]:
    """Yields the module. Its `stream` is the current stream: one of PyCUDA's, or None."""
    cuda = SimpleNamespace(
        Device=lambda: SimpleNamespace(synchronize=driver.Context.synchronize),
        Stream=Stream,
        get_current_stream=get_current_stream,
    )
    cupy = SimpleNamespace(
        # The tests' only kernel keeps a stream busy, which an eager stream never is.
        RawKernel=lambda code, name: lambda grid, block, arguments: None,
        asarray=asarray,
        cuda=cuda,
        float32=np.float32,
        from_dlpack=Array.from_dlpack,
        ndarray=Array,
        random=SimpleNamespace(default_rng=Generator),
        stream=None,
        zeros=lambda shape, dtype: asarray(np.zeros(shape, dtype)),
        zeros_like=lambda array: asarray(np.zeros_like(array.values)),
    )
    with foreign.modules({"cupy": cupy, "cupy.cuda": cuda, "cupyx.scipy.ndimage": Ndimage()}):
        yield cupy
