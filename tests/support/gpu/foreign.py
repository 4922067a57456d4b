"""Device arrays and streams as another library would present them."""

import contextlib
import ctypes
import sys

import numpy as np
import pytest
from gpu.rig import driver

from pypool._backends.cuda import DeviceArray
from pypool._backends.cuda.launch.strided import outline
from pypool._backends.cuda.runtime.context import context_for

NON_BLOCKING = 1  # such a stream is not ordered with the default one


class Foreign:
    """`cut(values)` on the device, known only by its ``__cuda_array_interface__``."""

    def __init__(self, values, cut=lambda whole: whole, **overrides):
        values = np.ascontiguousarray(values)
        self.whole, self._cut, view = DeviceArray.from_host(values), cut, cut(values)
        self.shape = view.shape
        self.__cuda_array_interface__ = {
            "shape": view.shape,
            "strides": view.strides,
            "typestr": view.dtype.str,
            "data": (self.whole.address + view.ctypes.data - values.ctypes.data, False),
            "version": 3,
            **overrides,
        }

    def get(self):
        return self._cut(self.whole.get())


class Exporter:
    """Like a JAX array: it is written on a stream that only DLPack can wait for."""

    def __init__(self, values, cut=lambda whole: whole, stream=None, writable=False):
        self.whole, self._stream, self.asked = DeviceArray.from_host(values), stream, []
        self.outline = cut(outline(self.whole).view(values.dtype))
        self.outline.flags.writeable = writable

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream, **keywords):
        self.asked.append(stream)
        if self._stream is not None and stream != -1:
            event = ctypes.c_void_p()
            with primary_context():
                call("cuEventCreate", ctypes.byref(event), 0)
                call("cuEventRecord", event, ctypes.c_void_p(self._stream.handle))
                call("cuStreamWaitEvent", ctypes.c_void_p(stream), event, 0)
        return self.outline.__dlpack__(**keywords)


@contextlib.contextmanager
def modules(stand_ins):
    """Make these importable by name. Other modules that are imported meanwhile stay loaded."""
    with pytest.MonkeyPatch.context() as patch:
        for name, module in stand_ins.items():
            patch.setitem(sys.modules, name, module)
        yield


def call(name, *arguments):
    if status := getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments):
        raise RuntimeError(f"{name} gave CUDA error {status}")


@contextlib.contextmanager
def captured(stream):
    """Capture in the strictest mode, as PyTorch does. What this yields launches the graph."""
    handle, graph, runnable = ctypes.c_void_p(stream.handle), ctypes.c_void_p(), ctypes.c_void_p()

    def replay():
        call("cuGraphLaunch", runnable, handle)
        stream.synchronize()

    driver.Context.synchronize()
    call("cuStreamBeginCapture_v2", handle, 0)
    try:
        yield replay
    finally:
        call("cuStreamEndCapture", handle, ctypes.byref(graph))
    call("cuGraphInstantiateWithFlags", ctypes.byref(runnable), graph, ctypes.c_uint64(0))


@contextlib.contextmanager
def side_stream():
    with primary_context():
        yield driver.Stream(NON_BLOCKING)
        driver.Context.synchronize()


@contextlib.contextmanager
def pushed(context):
    context.push()
    try:
        yield
    finally:
        context.pop()


def primary_context():
    """Make it current, as a user of PyCUDA would."""
    return pushed(context_for(None).pycuda_context)


def copy_on(stream, target, source):
    driver.memcpy_dtod_async(
        target.address, source.address, source.size * source.dtype.itemsize, stream
    )
