"""An array on a CUDA device that needs no current context."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..._core import Keyed
from ..._spec.dtypes import DType, HostArray
from ..._spec.plan import Shape
from ..layout import Order, dense_strides, is_dense, memory_order
from . import dlpack
from .launch.strided import copy_strided, outline
from .runtime.context import Context, context_for
from .runtime.launcher import Launcher
from .runtime.neighbours import current_stream, torch_stream
from .runtime.source import ALIGNMENT
from .runtime.streams import DEFAULT_STREAM, Stream


class DeviceAllocation(NamedTuple):
    """A dense array that is yet to be allocated."""

    size: int  # in bytes
    shape: Shape
    strides: Shape
    dtype: DType

    @classmethod
    def of(cls, shape: Shape, dtype: DType, order: Order) -> DeviceAllocation:
        size = math.prod(shape) * dtype.itemsize
        return cls(size, shape, dense_strides(shape, dtype.itemsize, order), dtype)


class DeviceArray(Keyed):
    """A result on a CUDA device, usable from any thread.

    `get` copies it to NumPy. ``torch.from_dlpack(array)``, ``cupy.from_dlpack(array)`` and
    ``jax.numpy.from_dlpack(array)`` share its memory.
    """

    is_cuda = True
    checked = False  # whether it is a mask that only pypool has had
    of_gpuarray = False  # whether it is a view of PyCUDA's array, which gets results of its kind

    def __init__(
        self,
        context: Context,
        address: int,
        shape: Shape,
        strides: Shape,
        dtype: DType,
        base: object,
        stream: Stream | None = None,
        origin: object = None,
        writable: bool = True,
    ) -> None:
        self.context = context
        self.address = address
        self.shape = shape
        self.strides = strides
        self.dtype = dtype
        self.base = base  # keeps the memory alive
        self.stream = stream or context.default  # in whose order the memory is written and freed
        self.origin = origin  # the array of another library that this is a view of
        self.writable = writable

    @classmethod
    def empty(cls, context: Context, shape: Shape, dtype: DType, order: Order) -> DeviceArray:
        """Allocate a dense array on the default stream. `order` lists its axes, outermost first."""
        launcher = Launcher(context, context.default)
        return cls.allocated(launcher, DeviceAllocation.of(shape, dtype, order))

    @classmethod
    def allocated(cls, launcher: Launcher, allocation: DeviceAllocation) -> DeviceArray:
        """Allocate an array for work on the launcher's stream."""
        size, shape, strides, dtype = allocation
        memory, stream = launcher.allocate(size), launcher.stream.home or launcher.stream
        return cls(launcher.context, memory.address, shape, strides, dtype, memory, stream)

    @classmethod
    def zeros(cls, shape: Shape, dtype: DTypeLike, ordinal: int | None = None) -> DeviceArray:
        """Allocate an array of zeros in C order."""
        array = cls.empty(context_for(ordinal), shape, np.dtype(dtype), _c_order(shape))
        array.zero()
        return array

    @classmethod
    def from_host(cls, values: HostArray, ordinal: int | None = None) -> DeviceArray:
        """Copy a NumPy array to a card, in the memory order that it has."""
        order = memory_order(values.shape, values.strides, ())
        array = cls.empty(context_for(ordinal), values.shape, values.dtype, order)
        array.set(values)
        return array

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_aligned(self) -> bool:
        """Whether the address allows the widest loads and stores."""
        return self.address % ALIGNMENT == 0

    @property
    def cache_key(self) -> tuple[object, ...]:
        return self.shape, self.strides, self.dtype, self.address % ALIGNMENT == 0, self.writable

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        # PyTorch does not heed the stream that is named here, and refuses what is read-only.
        if pytorchs := torch_stream(self.context):
            self._order_before(pytorchs.handle)
        return {
            "shape": self.shape,
            "strides": _interface_strides(self.shape, self.strides, self.dtype.itemsize),
            "typestr": self.dtype.str,
            "data": (0 if 0 in self.shape else self.address, False),
            "stream": self.stream.handle,
            "version": 3,
        }

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Make `stream` wait for the values, and give a capsule that describes them.

        The capsule is of the unversioned kind, which every consumer takes.
        """
        if stream is not None and (type(stream) is not int or stream < dlpack.NO_ORDER):
            raise ValueError(f"stream must be None, -1 or a stream's handle, not {stream!r}")
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"{self!r} cannot move to DLPack device {dl_device}: call its get()")
        array = self._copy() if copy else self
        if stream != dlpack.NO_ORDER:
            array._order_before(stream or DEFAULT_STREAM)
        return dlpack.capsule(outline(array), array.address, self.context.ordinal, self.dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.context.ordinal

    def __array__(self, *arguments: object, **keywords: object) -> HostArray:
        raise TypeError("this array is on a CUDA device: call its get() to copy it to NumPy")

    def __reduce__(self) -> tuple[object, ...]:
        # Stored pickles name this class by its module, so this file must keep its path.
        return DeviceArray.from_host, (self.get(), self.context.ordinal)

    def __repr__(self) -> str:
        return f"<DeviceArray {self.shape} of {self.dtype} on cuda:{self.context.ordinal}>"

    def get(self, out: HostArray | None = None) -> HostArray:
        """Wait for the values, and copy them to a NumPy array."""
        order = memory_order(self.shape, self.strides, ())
        if out is None:
            in_memory = np.empty([self.shape[axis] for axis in order], self.dtype)
            out = in_memory.transpose([order.index(axis) for axis in range(self.ndim)])
        self._require_like("out", out)
        if self.size:
            in_memory = out.transpose(order)
            contiguous = np.require(in_memory, requirements="C")
            with self._launcher() as launcher:
                dense = self._dense_like(order)
                if dense is not self:
                    copy_strided(launcher, dense, self)
                self.context.driver.pycuda.memcpy_dtoh(_as_bytes(contiguous), dense.address)
            if contiguous is not in_memory:
                in_memory[...] = contiguous
        return out

    def set(self, values: HostArray) -> None:
        """Copy a NumPy array of the same shape and type into this one."""
        self._require_writable()
        self._require_like("values", values)
        order = memory_order(self.shape, self.strides, ())
        if self.size:
            contiguous = np.ascontiguousarray(values.transpose(order))
            with self._launcher() as launcher:
                dense = self._dense_like(order)
                self.context.driver.pycuda.memcpy_htod(dense.address, _as_bytes(contiguous))
                if dense is not self:
                    copy_strided(launcher, self, dense)

    def zero(self) -> None:
        self._require_writable()
        if self.size:
            with self._launcher() as launcher:
                dense = self._dense_like(memory_order(self.shape, self.strides, ()))
                launcher.zero(dense.address, self.nbytes)
                if dense is not self:
                    copy_strided(launcher, self, dense)

    def prefix(self, shape: Shape) -> DeviceArray:
        """The first cells of an array in C order, as a view of this `shape`."""
        if math.prod(shape) > self.size or not self._is_dense(_c_order(self.shape)):
            raise ValueError(f"{self!r} has no prefix of shape {shape}")
        strides = dense_strides(shape, self.dtype.itemsize, _c_order(shape))
        return self._view(shape, strides, self.writable)

    def entry(self, index: int) -> DeviceArray:
        """View one entry along the first axis."""
        view = self._view(self.shape[1:], self.strides[1:], self.writable)
        view.address += index * self.strides[0] if self.size else 0
        return view

    def broadcast_to(self, shape: Shape) -> DeviceArray:
        """A read-only view, for a `shape` that this array is known to broadcast to."""
        own = [0 if n == 1 else step for n, step in zip(self.shape, self.strides, strict=True)]
        return self._view(shape, (*[0] * (len(shape) - self.ndim), *own), False)

    def read_only(self) -> DeviceArray:
        return self._view(self.shape, self.strides, False)

    def reshape(self, shape: Shape) -> DeviceArray:
        """A view with the same cells in C order. It never copies."""
        if math.prod(shape) != self.size:
            raise ValueError(f"shape {self.shape} cannot become {shape}")
        if not self.size:
            return self.prefix(shape)
        strides = _reshaped_strides(self.shape, self.strides, shape)
        if strides is None:
            raise ValueError(f"strides {self.strides} allow no view of {self.shape} as {shape}")
        return self._view(shape, strides, self.writable)

    def _view(self, shape: Shape, strides: Shape, writable: bool) -> DeviceArray:
        view = DeviceArray(
            self.context, self.address, shape, strides, self.dtype, self.base, self.stream
        )
        view.origin, view.writable, view.checked = self.origin, writable, self.checked
        view.of_gpuarray = self.of_gpuarray
        return view

    def _copy(self) -> DeviceArray:
        order = memory_order(self.shape, self.strides, ())
        copy = self.empty(self.context, self.shape, self.dtype, order)
        if self.size:
            with self._launcher() as launcher:
                copy_strided(launcher, copy, self)
        return copy

    def _launcher(self) -> Launcher:
        """Give a launcher that follows this array's stream and the caller's.

        It works on the default stream, which is where PyCUDA copies from and to the host.
        """
        launcher = Launcher(self.context, self.context.default)
        launcher.follow(self.stream)
        launcher.follow(current_stream(self.context))
        return launcher

    def _order_before(self, stream: int) -> None:
        """Make `stream` wait for the work that is now on this array's stream."""
        if stream != self.stream.handle:
            with self.context:
                self.context.order(self.stream.handle, stream)

    def _is_dense(self, order: Order) -> bool:
        return not self.size or is_dense(self.shape, self.strides, self.dtype.itemsize, order)

    def _dense_like(self, order: Order) -> DeviceArray:
        """Give this array if it is dense in `order`, or else a new, unwritten one that is."""
        if self._is_dense(order):
            return self
        return self.empty(self.context, self.shape, self.dtype, order)

    def _require_writable(self) -> None:
        if not self.writable:
            raise ValueError(f"{self!r} is read-only")

    def _require_like(self, name: str, array: HostArray) -> None:
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise ValueError(f"{name} is {array.shape} of {array.dtype}, unlike {self!r}")


def _c_order(shape: Shape) -> Order:
    return tuple(range(len(shape)))


@lru_cache(maxsize=1024)
def _interface_strides(shape: Shape, strides: Shape, itemsize: int) -> Shape | None:
    """Give the strides for the array interface, in which None stands for C order."""
    return None if 0 in shape or is_dense(shape, strides, itemsize, _c_order(shape)) else strides


def _as_bytes(dense: HostArray) -> NDArray[np.uint8]:
    """View a dense array as bytes, because PyCUDA needs a buffer and bfloat16 has no format."""
    return dense.reshape(-1).view(np.uint8)


def _reshaped_strides(shape: Shape, strides: Shape, wanted: Shape) -> Shape | None:
    """Find the strides that view an array as the `wanted` shape, or give None if none do."""
    old = [(length, stride) for length, stride in zip(shape, strides, strict=True) if length > 1]
    new: list[int] = []
    left, step = 1, 0  # the evenly spaced cells that no new axis has taken yet
    for length in reversed(wanted):
        while left % length:
            more, stride = old.pop()
            if left == 1:
                step = stride
            elif stride != step * left:
                return None
            left *= more
        new.append(step)
        left, step = left // length, step * length
    return tuple(reversed(new))
