"""The data or the diff of a blob, as the layers use it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._backends.cuda import DeviceArray
from .._spec.dtypes import DType
from .._spec.plan import Shape
from ._memory import Array, SyncedMemory
from ._mode import on_gpu


class SyncedBuffer:
    """The first cells of a SyncedMemory, in a shape. A Blob makes a new one to reshape."""

    is_ours = True

    def __init__(self, storage: SyncedMemory, shape: Shape):
        self.storage = storage
        self.shape = shape
        self.dtype = storage.dtype
        self._count = math.prod(shape)
        self._views: dict[bool, Array] = {}  # by side

    def _view(self, gpu: bool) -> Array:
        if gpu not in self._views:
            flat, shape = self.storage.allocated(gpu), self.shape
            if isinstance(flat, DeviceArray):
                self._views[gpu] = flat.prefix(shape)
            else:
                self._views[gpu] = flat[: self._count].reshape(shape)
        return self._views[gpu]

    def on_host(self, writable: bool) -> NDArray[Any]:
        """A new view for the user, so that changing its shape or flags harms nothing."""
        view = np.asarray(self.read(False)).view()
        if writable:
            self.storage.written(False)
        else:
            view.flags.writeable = False
        return view

    def on_device(self, writable: bool) -> Array:
        """A view for the user. A writable one counts as a write."""
        cells = self.read(True)
        assert isinstance(cells, DeviceArray)
        if not writable:
            return cells.read_only()
        self.storage.written(True)
        return cells.prefix(self.shape)

    def read(self, gpu: bool) -> Array:
        """The cells on that side, up to date."""
        self.storage.refresh(gpu)
        return self._view(gpu)

    def to_overwrite(self, gpu: bool) -> Array:
        """The cells, for a caller that overwrites them all and then calls `written`.

        A stale side needs no copy for that, and stays stale if the caller fails.
        """
        storage = self.storage
        if self._count < storage.size or not storage.is_stale(gpu):
            storage.refresh(gpu)
            storage.written(gpu)
        return self._view(gpu)

    def written(self, gpu: bool) -> None:
        self.storage.written(gpu)

    def overlaps(self, other: Buffer) -> bool:
        if isinstance(other, SyncedBuffer):
            return self.storage is other.storage
        return other.overlaps(self)


class ForeignBuffer:
    """The `data` or `diff` attribute of any other object, such as pycaffe's own blob."""

    is_ours = False

    def __init__(self, name: str, blob: Any, attribute: str):
        if not (hasattr(blob, "shape") and hasattr(blob, "reshape")) or hasattr(blob, "ndim"):
            raise TypeError(
                f"{name} must be a Blob, or an object with data, diff, shape and reshape, "
                f"not {type(blob).__name__}"
            )
        if on_gpu():
            raise TypeError(f"in GPU mode {name} must be a Blob, not {type(blob).__name__}")
        self.storage = blob
        self._name = name
        self._attribute = attribute

    @property
    def shape(self) -> Shape:
        return tuple(map(int, self.storage.shape))

    @property
    def dtype(self) -> DType:
        dtype: DType = self.read(False).dtype
        return dtype

    def read(self, gpu: bool) -> NDArray[Any]:
        array = getattr(self.storage, self._attribute, None)
        if not isinstance(array, np.ndarray):
            raise TypeError(
                f"{self._name}.{self._attribute} must be a NumPy array, not {type(array).__name__}"
            )
        return array

    to_overwrite = read

    def written(self, gpu: bool) -> None:
        """The host holds the only copy, so there is nothing to mark."""

    def overlaps(self, other: Buffer) -> bool:
        return np.may_share_memory(self.read(False), other.read(False))


Buffer = SyncedBuffer | ForeignBuffer
