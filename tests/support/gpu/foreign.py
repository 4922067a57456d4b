"""Device arrays and streams as another library would present them."""

import contextlib

import numpy as np
from gpu.rig import driver

from pypool._backends.cuda import DeviceArray

NON_BLOCKING = 1  # such a stream is not ordered with the default one


class Foreign:
    """`cut(values)` on the device, known only by its ``__cuda_array_interface__``."""

    def __init__(self, values, cut=lambda whole: whole, **overrides):
        values = np.ascontiguousarray(values)
        self.whole, self._cut, view = DeviceArray.from_host(values), cut, cut(values)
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


@contextlib.contextmanager
def pushed(context):
    context.push()
    try:
        yield
    finally:
        context.pop()


def primary_context():
    """Make it current, as a user of PyCUDA would."""
    return pushed(DeviceArray.zeros((1,), np.uint8).context.pycuda_context)


def copy_on(stream, target, source):
    driver.memcpy_dtod_async(
        target.address, source.address, source.size * source.dtype.itemsize, stream
    )
