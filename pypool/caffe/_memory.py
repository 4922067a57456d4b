"""Memory with a copy on the host and one on the device, each made and refreshed on demand."""

from __future__ import annotations

import numpy as np

from .._backends.cuda import DeviceArray
from .._spec.dtypes import DType, HostArray
from ._mode import device_ordinal

Array = HostArray | DeviceArray


class SyncedMemory:
    """`size` cells, zero at first. Each method takes the side: False the host, True the device."""

    def __init__(self, size: int, dtype: DType):
        self.size = size
        self.dtype = dtype
        self._arrays: dict[bool, Array] = {}  # by side, once allocated
        self._current = {False: False, True: False}  # by side

    def is_current(self, gpu: bool) -> bool:
        return self._current[gpu]

    def is_stale(self, gpu: bool) -> bool:
        """Memory that was never used is neither current nor stale."""
        return self._current[not gpu] and not self._current[gpu]

    def allocated(self, gpu: bool) -> Array:
        """The flat array of that side, which may be stale."""
        if gpu not in self._arrays:
            flat = (self.size,), self.dtype
            self._arrays[gpu] = (
                DeviceArray.zeros(*flat, device_ordinal()) if gpu else np.zeros(*flat)
            )
        return self._arrays[gpu]

    def refresh(self, gpu: bool) -> None:
        """Make that side current, by a copy from the other side if it is stale."""
        if self._current[gpu]:
            return
        array = self.allocated(gpu)
        if self.is_stale(gpu):
            other = self._arrays[not gpu]
            if isinstance(array, DeviceArray):
                assert isinstance(other, np.ndarray)
                array.set(other)
            else:
                assert isinstance(other, DeviceArray)
                other.get(out=array)
        self._current[gpu] = True

    def written(self, gpu: bool) -> None:
        """Note a write to that side, which makes the other side stale."""
        self._current[gpu], self._current[not gpu] = True, False


def moved(array: Array, gpu: bool) -> Array:
    """An array that a forward pass kept, on the side where the backward pass runs."""
    if isinstance(array, DeviceArray):
        return array if gpu else array.get()
    return DeviceArray.from_host(array, device_ordinal()) if gpu else array
