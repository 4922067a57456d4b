"""What the stand-ins for CuPy's, JAX's and PyTorch's arrays share.

The emulated card's memory is the host's, so NumPy can compute on it. NumPy does so at once and not
on a stream, so these operations are right only while the emulator's streams are eager.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pypool._backends.cuda import DeviceArray, dlpack, imported
from pypool._backends.cuda.launch.strided import outline
from pypool._backends.cuda.runtime.context import context_for


def numpy_view(array: DeviceArray) -> NDArray[Any]:
    return outline(array).view(array.dtype)


def taken_by_dlpack(producer: Any) -> DeviceArray:
    capsule = producer.__dlpack__(stream=None)
    address, card, layout, _ = dlpack.read("producer", capsule)
    return DeviceArray(context_for(card), address, *layout, capsule)


def taken_by_interface(producer: Any) -> DeviceArray:
    interface = producer.__cuda_array_interface__
    return imported("producer", SimpleNamespace(__cuda_array_interface__=interface, owner=producer))


class EmulatedArray:
    """The few methods of an array that the tests call. A subclass adds what pypool reads."""

    def __init__(self, array: DeviceArray) -> None:
        self.array, self.values = array, numpy_view(array)
        self.shape, self.strides, self.dtype = array.shape, array.strides, array.dtype

    @classmethod
    def from_host(cls, values: NDArray[Any]) -> EmulatedArray:
        return cls(DeviceArray.from_host(np.asarray(values)))

    @classmethod
    def from_dlpack(cls, producer: Any) -> EmulatedArray:
        return cls(taken_by_dlpack(producer))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return self.array.__cuda_array_interface__

    def __dlpack__(self, **keywords: Any) -> object:
        return self.array.__dlpack__(**keywords)

    def __array__(self, *_: object, **__: object) -> NDArray[Any]:
        return self.values

    def __getitem__(self, index: Any) -> EmulatedArray:
        part = self.values[index]
        layout = part.shape, part.strides, part.dtype
        return type(self)(DeviceArray(self.array.context, part.ctypes.data, *layout, self))

    def __eq__(self, other: Any) -> Any:
        return self.values == other.values

    def reshape(self, *shape: int) -> EmulatedArray:
        return self.from_host(self.values.reshape(shape))

    def max(self, axes: tuple[int, ...]) -> EmulatedArray:
        return self.from_host(self.values.max(axes))
