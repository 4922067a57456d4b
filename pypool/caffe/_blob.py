"""Caffe's Blob: an array of values, and one of gradients."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._execute.eltwise import combine
from .._spec.arguments import Int, array_shape, flag, integer, is_sequence
from .._spec.dtypes import DType, numeric
from .._spec.operations import Operation, Options
from .._spec.plan import Shape
from .._spec.windows import Ints
from ._buffers import Buffer, ForeignBuffer, SyncedBuffer
from ._memory import Array, SyncedMemory
from ._mode import on_gpu

_Array = NDArray[Any]

_DTYPES = ("float32", "float64", "int32")
_MOST_AXES = 32
_SUBTRACT = Options(Operation.ELTWISE_SUM, coeffs=(1.0, -1.0))


class _Pickled(TypedDict):
    shape: Shape
    data: _Array
    diff: _Array


class Blob:
    """Values (`data`) and their gradient (`diff`), of one shape, zero until written.

    Each of the two is copied between host and device only when the stale side is asked for. `data`,
    `diff`, `gpu_data` and `gpu_diff` count as writes, which make the other side stale; their
    ``const_`` forms do not. So ask again after a layer has run, and keep no old view.

    Parameters
    ----------
    *shape : int
        The length of each axis, or one sequence of them. As in Caffe, ``Blob()`` holds nothing
        until it is reshaped.
    dtype : {float32, float64, int32}, default float32
        The type of the values and of the gradient.

    Returns
    -------
    blob : Blob
        A blob of zeros, for use as a bottom or a top of a layer.

    See Also
    --------
    PoolingLayer : Pools one blob into another.
    clear_param_diffs : Zeroes the gradients of several blobs.

    Examples
    --------
    >>> blob = caffe.Blob(2, 3)
    >>> blob.data += 1
    >>> blob.diff[0] = 0.25
    >>> blob.update()
    >>> blob.const_data.tolist()
    [[0.75, 0.75, 0.75], [1.0, 1.0, 1.0]]
    """

    def __init__(self, *shape: Ints, dtype: DTypeLike = np.float32):
        self._dtype = numeric("dtype", dtype)
        if self._dtype.name not in _DTYPES:
            raise TypeError(f"dtype must be one of {', '.join(_DTYPES)}, not {self._dtype}")
        self._shape: Shape = ()
        self._capacity = 0
        self._data = SyncedBuffer(SyncedMemory(0, self._dtype), (0,))
        self._diff = SyncedBuffer(SyncedMemory(0, self._dtype), (0,))
        if shape:
            self.reshape(*shape)

    def __repr__(self) -> str:
        return f"Blob({', '.join([*map(str, self._shape), f'dtype={self._dtype.name!r}'])})"

    def __getstate__(self) -> _Pickled:
        return {"shape": self._shape, "data": self.const_data, "diff": self.const_diff}

    def __setstate__(self, state: _Pickled) -> None:
        data = state["data"]
        Blob.__init__(self, dtype=data.dtype)
        if data.shape == state["shape"]:  # otherwise it was never reshaped
            self.reshape(*data.shape)
            self.data, self.diff = data, state["diff"]

    @property
    def dtype(self) -> DType:
        """The type of `data` and `diff`."""
        return self._dtype

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._shape

    @property
    def count(self) -> int:
        """The number of cells."""
        return math.prod(self._data.shape)

    def _four_axes(self) -> Shape:
        """The shape as Caffe's num, channels, height and width, padded with ones."""
        if len(self._shape) > 4:
            raise ValueError(
                f"num, channels, height, width and offset need at most 4 axes, not {self._shape}"
            )
        return (*self._shape, 1, 1, 1, 1)[:4]

    @property
    def num(self) -> int:
        """The length of axis 0, or 1 without it."""
        return self._four_axes()[0]

    @property
    def channels(self) -> int:
        """The length of axis 1, or 1 without it."""
        return self._four_axes()[1]

    @property
    def height(self) -> int:
        """The length of axis 2, or 1 without it."""
        return self._four_axes()[2]

    @property
    def width(self) -> int:
        """The length of axis 3, or 1 without it."""
        return self._four_axes()[3]

    def offset(self, n: Int, c: Int = 0, h: Int = 0, w: Int = 0) -> int:
        """Give the flat position of a cell.

        Parameters
        ----------
        n, c, h, w : int
            The index along each of the four axes. An index may equal its length, to measure a step.

        Returns
        -------
        position : int
            The position in C order.
        """
        position = 0
        for name, index, length in zip("nchw", (n, c, h, w), self._four_axes(), strict=True):
            position = position * length + integer(name, index, 0, length)
        return position

    @property
    def data(self) -> _Array:
        """The values on the host, writable. Assignment copies into them."""
        return self._data.on_host(writable=True)

    @data.setter
    def data(self, values: ArrayLike) -> None:
        self.data[...] = values

    @property
    def diff(self) -> _Array:
        """The gradient on the host, writable. Assignment copies into it."""
        return self._diff.on_host(writable=True)

    @diff.setter
    def diff(self, values: ArrayLike) -> None:
        self.diff[...] = values

    @property
    def const_data(self) -> _Array:
        """The values on the host, read-only."""
        return self._data.on_host(writable=False)

    @property
    def const_diff(self) -> _Array:
        """The gradient on the host, read-only."""
        return self._diff.on_host(writable=False)

    @property
    def gpu_data(self) -> Array:
        """The values on the device, writable, as an array with ``__cuda_array_interface__``."""
        return self._data.on_device(writable=True)

    @property
    def gpu_diff(self) -> Array:
        """The gradient on the device, writable."""
        return self._diff.on_device(writable=True)

    @property
    def const_gpu_data(self) -> Array:
        """The values on the device, read-only."""
        return self._data.on_device(writable=False)

    @property
    def const_gpu_diff(self) -> Array:
        """The gradient on the device, read-only."""
        return self._diff.on_device(writable=False)

    def reshape(self, *dims: Ints) -> None:
        """Give the blob another shape.

        Up to the largest count that it has had so far, it keeps its flat contents. Beyond that
        count, all of it becomes zero.

        Parameters
        ----------
        *dims : int
            The length of each axis, or one sequence of them.
        """
        shape = array_shape("shape", dims[0] if len(dims) == 1 and is_sequence(dims[0]) else dims)
        if len(shape) > _MOST_AXES:
            raise ValueError(f"shape has {len(shape)} axes, but a Blob has at most {_MOST_AXES}")
        count = math.prod(shape)

        def reshaped(storage: SyncedMemory) -> SyncedBuffer:
            # Shared memory may be larger or smaller than this blob has ever been.
            fits = count <= min(self._capacity, storage.size)
            return SyncedBuffer(storage if fits else SyncedMemory(count, self._dtype), shape)

        self._data, self._diff = reshaped(self._data.storage), reshaped(self._diff.storage)
        self._shape, self._capacity = shape, max(self._capacity, count)

    def reshape_like(self, other: Any) -> None:
        """Take the shape of `other`.

        Parameters
        ----------
        other : Blob
            A blob, or anything else that has a ``shape``.
        """
        if not hasattr(other, "shape"):
            raise TypeError(f"other must be a Blob, not {type(other).__name__}")
        self.reshape(*other.shape)

    def share_data(self, other: Blob) -> None:
        """Use the values of `other` in place of its own.

        Parameters
        ----------
        other : Blob
            A blob of the same count and type.
        """
        self._require_same_count_and_dtype(other)
        self._data = SyncedBuffer(other._data.storage, self._data.shape)

    def share_diff(self, other: Blob) -> None:
        """Use the gradient of `other` in place of its own.

        Parameters
        ----------
        other : Blob
            A blob of the same count and type.
        """
        self._require_same_count_and_dtype(other)
        self._diff = SyncedBuffer(other._diff.storage, self._diff.shape)

    def _require_same_count_and_dtype(self, other: Blob) -> None:
        if not isinstance(other, Blob):
            raise TypeError(f"other must be a Blob, not {type(other).__name__}")
        if other.dtype != self._dtype:
            raise TypeError(f"other has dtype {other.dtype}, but this blob has {self._dtype}")
        if other.count != self.count:
            raise ValueError(f"other has count {other.count}, but this blob has {self.count}")

    def update(self) -> None:
        """Subtract `diff` from `data`, on the side that holds the data, whatever the mode."""
        if self._dtype.kind == "i":
            raise TypeError(f"update needs a floating type, but this blob has dtype {self._dtype}")
        gpu = self._data.storage.is_current(True)
        operands = [self._data.read(gpu), self._diff.read(gpu)]
        combine(_SUBTRACT, operands, None, self._data.to_overwrite(gpu))
        self._data.written(gpu)

    def to_proto(self, write_diff: bool = False) -> bytes:
        """Serialise the shape and `data` as a Caffe BlobProto.

        Parameters
        ----------
        write_diff : bool, default False
            Whether to include `diff`.

        Returns
        -------
        proto : bytes
            The contents of a ``.binaryproto`` file.

        Examples
        --------
        >>> caffe.Blob().from_proto(caffe.Blob(3, 2).to_proto())
        Blob(3, 2, dtype='float32')
        """
        from ._blob_proto import serialized  # here, so that blobs work without protobuf

        if self._data.shape != self._shape:
            raise ValueError("this blob holds nothing to write: reshape it first")
        diff = self.const_diff if flag("write_diff", write_diff) else None
        return serialized(self.const_data, diff)

    def from_proto(self, proto: object, reshape: bool = True) -> Blob:
        """Take the shape, `data` and any `diff` of a Caffe BlobProto.

        After an error, the blob is as it was.

        Parameters
        ----------
        proto : path, bytes or BlobProto
            The path of a ``.binaryproto`` file, its bytes, or a ``caffe_pb2.BlobProto``.
        reshape : bool, default True
            Whether to take the shape too. Otherwise the shapes must agree.

        Returns
        -------
        blob : Blob
            This blob.
        """
        from ._blob_proto import as_four_numbers, parsed

        four_numbers, data, diff = parsed(proto, self._dtype)
        own = as_four_numbers(self._shape) if four_numbers else self._shape
        if flag("reshape", reshape):
            self.reshape(data.shape)
        elif own != data.shape or data.size != self.count:
            raise ValueError(
                f"proto has shape {data.shape}, but this blob has shape {self._shape} "
                f"and count {self.count}, and reshape is False"
            )
        self.data = data.reshape(self._shape)
        if diff is not None:
            self.diff = diff.reshape(self._shape)
        return self


def clear_param_diffs(blobs: Iterable[Blob]) -> None:
    """Zero the diff of each blob, on the current mode's side.

    Parameters
    ----------
    blobs : iterable of Blob
        The blobs.

    See Also
    --------
    Blob : Its method ``update`` subtracts the diff from the data.

    Examples
    --------
    >>> weights = caffe.Blob(2)
    >>> weights.diff = 3
    >>> caffe.clear_param_diffs([weights])
    >>> weights.diff.tolist()
    [0.0, 0.0]
    """
    gpu = on_gpu()
    for diff in buffers("blobs", blobs, "diff"):
        cells = diff.to_overwrite(gpu)
        if isinstance(cells, np.ndarray):
            cells.fill(0)
        else:
            cells.zero()
        diff.written(gpu)


def buffers(name: str, blobs: Iterable[Any], part: str) -> list[Buffer]:
    """The "data" or the "diff" of each of `blobs`."""
    if type(blobs) is not list and (hasattr(blobs, "shape") or blobs is None):
        raise TypeError(f"{name} must be a list of blobs, not {type(blobs).__name__}")
    return [
        (blob._data if part == "data" else blob._diff)
        if isinstance(blob, Blob)
        else ForeignBuffer(f"{name}[{number}]", blob, part)
        for number, blob in enumerate(blobs)
    ]
