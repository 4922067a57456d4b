"""Take in other libraries' device arrays, and hand results back, without copying."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ..._spec.dtypes import DType, supported
from ..._spec.plan import Shape
from ..layout import dense_strides
from . import dlpack
from .array import DeviceArray
from .dlpack import Layout, named_dtype
from .runtime.context import Context, context_for, primary_context
from .runtime.driver import driver
from .runtime.launcher import Loan
from .runtime.neighbours import cupy_stream, current_stream, torch_stream
from .runtime.streams import DEFAULT_STREAM, Stream


def imported(name: str, array: object) -> DeviceArray:
    """Give a view of any library's device array. Errors call the array `name`."""
    if type(array) is DeviceArray:
        if array.origin is not None:  # a layer may have kept this view since its stream ended
            array.stream = imported(name, array.origin).stream
        return array
    kind: type = type(array)
    return _importer(kind)(name, array)


@lru_cache(maxsize=64)
def _importer(kind: type) -> Callable[[str, Any], DeviceArray]:
    """Choose the function that views arrays of this class."""
    if kind is getattr(sys.modules.get("torch"), "Tensor", None):
        return _from_tensor
    if kind is getattr(sys.modules.get("cupy"), "ndarray", None):
        return _from_cupy
    if issubclass(kind, getattr(sys.modules.get("pycuda.gpuarray"), "GPUArray", ())):
        return _from_gpuarray
    return _from_any if hasattr(kind, "__dlpack__") else _from_interface


def _from_tensor(name: str, tensor: Any) -> DeviceArray:
    """View a PyTorch tensor through its attributes.

    Its own DLPack export takes longer than a small kernel, and refuses all but the current card.
    """
    if not tensor.is_cuda:
        raise _on_host(name, tensor)
    if tensor.requires_grad:
        raise RuntimeError(f"{name} requires grad: pass {name}.detach(), or use pypool.torch")
    try:
        address, lengths, steps = tensor.data_ptr(), tensor.shape, tensor.stride()
    except RuntimeError as error:
        raise TypeError(f"{name} is a sparse or nested tensor: pass a plain copy") from error
    if tensor.is_neg():
        raise TypeError(f"{name} is negated lazily: pass {name}.resolve_neg()")
    shape, strides, dtype = _tensor_layout(name, lengths, steps, tensor.dtype)
    context = _owner(name, address, shape, dtype, tensor.get_device())
    stream = torch_stream(context)
    return DeviceArray(context, address, shape, strides, dtype, tensor, stream, tensor)


@lru_cache(maxsize=1024)
def _tensor_layout(name: str, shape: Shape, steps: Shape, kind: object) -> Layout:
    dtype = named_dtype(name, str(kind).removeprefix("torch."))
    return Layout(tuple(shape), tuple(step * dtype.itemsize for step in steps), dtype)


def _from_cupy(name: str, array: Any) -> DeviceArray:
    """View a CuPy array through its attributes.

    They are quicker than its DLPack export, and its own stream needs no ordering.
    """
    shape, data, dtype = array.shape, array.data, array.dtype
    address = data.ptr
    shape, strides, dtype = _checked_layout(name, shape, array.strides, dtype)
    context = _owner(name, address, shape, dtype, data.device_id)
    stream = cupy_stream(context) or context.named_default
    return DeviceArray(context, address, shape, strides, dtype, array, stream, array)


def _from_gpuarray(name: str, array: Any) -> DeviceArray:
    """View a PyCUDA array, on the default stream.

    PyCUDA has no current stream, and its ordinary ones are ordered with the default one.
    """
    view = _from_interface(name, array)
    view.stream, view.of_gpuarray = view.context.named_default, True
    return view


def _from_any(name: str, array: Any) -> DeviceArray:
    """View an array that has `__dlpack__`, by DLPack if that says that it is on a CUDA device."""
    kind, ordinal = array.__dlpack_device__()
    if kind != dlpack.CUDA:
        return _from_interface(name, array)
    return _from_dlpack(name, array, primary_context(ordinal), _interface_of(name, array))


def _interface_of(name: str, array: Any) -> dict[str, Any] | None:
    """Give the array's ``__cuda_array_interface__``, or None if it has none."""
    interface: dict[str, Any] | None = getattr(array, "__cuda_array_interface__", None)
    if interface is not None and interface.get("mask") is not None:
        raise TypeError(f"{name} has a mask, which pypool would ignore: fill it with NaN instead")
    return interface


def _from_dlpack(
    name: str, array: Any, context: Context, interface: dict[str, Any] | None
) -> DeviceArray:
    """View an array by DLPack.

    DLPack orders only the work that comes before a call. If the `interface` names a stream, the
    call goes on that stream, which orders the later work too.
    """
    named = interface and interface.get("stream")
    stream = _named_stream(context, named) if named else current_stream(context)
    try:
        capsule = array.__dlpack__(stream=stream.handle, max_version=dlpack.VERSION, copy=False)
    except TypeError:  # from a producer older than those keywords
        capsule = array.__dlpack__(stream=stream.handle)
    contents = dlpack.read(name, capsule)
    address, layout, writable = contents.address, contents.layout, contents.writable
    context = _owner(name, address, layout.shape, layout.dtype, contents.ordinal)
    if not writable and interface is not None:
        _, read_only = interface["data"]
        writable = not read_only
    # JAX refuses to donate an array for as long as a capsule of it lives.
    loan = Loan(capsule if interface is None else array)
    return DeviceArray(context, address, *layout, loan, stream, array, writable)


def _from_interface(name: str, array: Any) -> DeviceArray:
    """View an array through its ``__cuda_array_interface__``."""
    interface = _interface_of(name, array)
    if interface is None:
        raise _on_host(name, array)
    address, read_only = interface["data"]
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    typestr = interface["typestr"]
    # The interface has no name for bfloat16, which shows there as two opaque bytes.
    if typestr.endswith("V2") and str(getattr(array, "dtype", "")).endswith("bfloat16"):
        typestr = "bfloat16"
    shape, strides, dtype = _checked_layout(name, shape, strides and tuple(strides), typestr)
    context = _owner(name, address, shape, dtype, None)
    named = interface.get("stream")
    stream = _named_stream(context, named) if named else None
    return DeviceArray(context, address, shape, strides, dtype, array, stream, array, not read_only)


@lru_cache(maxsize=1024)
def _checked_layout(
    name: str, shape: Shape, strides: Shape | None, given_type: str | DType
) -> Layout:
    """Give the layout of an array, or refuse one that the kernels cannot read.

    Without `strides`, the array is in C order.
    """
    is_bfloat16 = str(given_type) == "bfloat16"
    dtype = named_dtype(name, "bfloat16") if is_bfloat16 else np.dtype(given_type)
    if supported(name, dtype) != dtype:
        raise TypeError(f"{name} has dtype {dtype}, but a device array needs native byte order")
    if not strides:
        return Layout(shape, dense_strides(shape, dtype.itemsize, tuple(range(len(shape)))), dtype)
    if len(strides) != len(shape) or any(stride % dtype.itemsize for stride in strides):
        raise ValueError(
            f"{name} has strides {strides} for shape {shape}, but a device array needs a multiple "
            f"of its {dtype.itemsize}-byte elements for each axis: copy it"
        )
    return Layout(shape, strides, dtype)


def _named_stream(context: Context, handle: int) -> Stream:
    """Wrap the stream that an array interface names.

    Nothing says how long that stream lives, so results and memory belong to the default stream.
    """
    if handle == DEFAULT_STREAM:
        return context.named_default
    return Stream(handle, home=context.default)


def as_gpuarray(array: DeviceArray) -> object:
    """Give a PyCUDA array that shares the memory of `array`.

    Only a caller that passed one gets one: others could not count on a current context.
    """
    gpuarray = sys.modules["pycuda.gpuarray"]
    pointer = _pointer_holder()(array) if array.size else None
    with array.context:
        return gpuarray.GPUArray(array.shape, array.dtype, gpudata=pointer, strides=array.strides)


@cache
def _pointer_holder() -> Any:
    """The class of a GPUArray's `gpudata` that keeps one of pypool's arrays alive."""
    base: Any = driver().pycuda.PointerHolderBase

    class Pointer(base):  # type: ignore[misc]
        def __init__(self, array: DeviceArray) -> None:
            super().__init__()
            self._address = array.address
            self._array: DeviceArray | None = array

        def get_pointer(self) -> int:
            return self._address

        __int__ = __index__ = get_pointer

        @property
        def __cuda_array_interface__(self) -> dict[str, object]:
            """A kernel's call takes a pointer only from PyCUDA's own classes, or from this."""
            size = self._array.nbytes if self._array else 0
            return {
                "shape": (size,),
                "typestr": "|u1",
                "data": (self._address, False),
                "version": 3,
            }

        def free(self) -> None:
            self._array = None

    return Pointer


def _owner(name: str, address: int, shape: Shape, dtype: DType, card: int | None) -> Context:
    """Find the context that owns an array's memory. `card` is its ordinal, if its library names it.

    Such libraries work in the card's primary context, unless another is current. In all other cases
    the driver is asked.
    """
    if address % dtype.itemsize:
        raise ValueError(f"{name} is not aligned to its {dtype.itemsize}-byte elements: copy it")
    if card is not None and (context := context_for(card)).is_primary:
        return context
    if 0 in shape:
        return context_for(card)
    residence = driver().residence(address)
    if residence is None:
        raise ValueError(f"{name} points to {address:#x}, which is not memory that CUDA knows")
    context = context_for(residence.ordinal, residence.context)
    if residence.context and residence.context != context.handle:
        raise ValueError(
            f"{name} belongs to a CUDA context that is not current in this thread: push it first"
        )
    return context


def _on_host(name: str, array: object) -> ValueError:
    return ValueError(
        f"{name} is a {type(array).__name__} on the host, but another array of this call is on "
        "a CUDA device: put them all on one device"
    )
