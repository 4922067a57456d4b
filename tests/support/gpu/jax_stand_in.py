"""What the card's tests use of JAX, on the emulator."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any

import numpy as np
from gpu import foreign
from gpu.emulated_array import EmulatedArray


class Array(EmulatedArray):
    def __dlpack__(self, **keywords: Any) -> Any:
        return self.array.__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()


def fori_loop(start: int, stop: int, body: Callable[[int, Array], Array], value: Array) -> Array:
    for number in range(start, stop):
        value = body(number, value)
    return value


def normal(key: np.random.Generator, shape: tuple[int, ...], dtype: str) -> EmulatedArray:
    return Array.from_host(key.standard_normal(shape).astype(dtype))


def on_the_emulator() -> AbstractContextManager[None]:
    jax = SimpleNamespace(
        jit=lambda function: function,
        lax=SimpleNamespace(fori_loop=fori_loop),
        numpy=SimpleNamespace(
            array_equal=lambda first, second: np.array_equal(first.values, second.values),
            from_dlpack=Array.from_dlpack,
            roll=lambda array, shift: Array.from_host(np.roll(array.values, shift)),
        ),
        random=SimpleNamespace(key=np.random.default_rng, normal=normal),
    )
    return foreign.modules({"jax": jax})
