"""DLPack, in and out. NumPy's capsules and NumPy as a consumer stand for other libraries'."""

import ctypes
import gc
import weakref
from types import SimpleNamespace

import checks
import numpy as np
import oracle
import pytest
from gpu import foreign
from gpu.foreign import Exporter
from gpu.rig import driver
from strategies import data, in_order

import pypool
from pypool._backends.cuda import DeviceArray
from pypool._core import TYPE_NAMES

X = data((2, 8, 12, 16), np.float32, "spread")
WINDOW = {"kernel": 2}
Y = oracle.max_pool(X, WINDOW)[0]


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def tensor_in(capsule):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    return DLTensor.from_address(pointer(capsule, b"dltensor"))


def on_host(capsule):
    """The emulator's memory is the host's."""
    assert tensor_in(capsule).device[:] == [2, 0]
    tensor_in(capsule).device[0] = 1
    return np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))


class Unversioned(Exporter):
    """A producer from before DLPack 1.0, whose capsule a test may `amend`."""

    amend = staticmethod(lambda tensor: None)

    def __dlpack__(self, stream):
        capsule = self.outline.__dlpack__()
        self.amend(tensor_in(capsule))
        return capsule


@pytest.mark.parametrize(
    "cut", [lambda a: a, lambda a: a[::-1, 1::2, :, 2:], lambda a: a.transpose(0, 3, 1, 2)]
)
def test_any_strides_are_read_and_written(cut):
    expected = oracle.max_pool(cut(X), WINDOW)[0]
    checks.assert_same(pypool.max_pool(Exporter(X, cut), 2).get(), expected)
    out = Exporter(0 * X, cut, writable=True)
    assert pypool.max_pool(Unversioned(X, cut, writable=True), 1, out=out) is out
    np.testing.assert_array_equal(cut(out.whole.get()), cut(X))


def test_a_byte_offset_and_cupys_negative_strides():
    def amend(tensor):
        tensor.data, tensor.byte_offset = tensor.data - 64, 64
        tensor.strides[0] = tensor.strides[0] * 4 % 2**64 // 4

    x = Unversioned(X, lambda a: a[::-1], writable=True)
    x.amend = amend
    checks.assert_same(pypool.max_pool(x, 2).get(), Y[::-1])


def test_an_array_without_axes_may_have_null_for_its_shape():
    x = Unversioned(np.float32([3]), lambda a: a.reshape(()), writable=True)
    x.amend = lambda tensor: setattr(tensor, "shape", None)
    checks.assert_same(pypool.eltwise("prod", [x, x]).get(), 9, np.float32)


def test_bfloat16_comes_and_goes():
    values = X.astype(np.dtype("bfloat16"))
    x = Unversioned(values.view(np.uint16), writable=True)
    x.amend = lambda tensor: setattr(tensor, "code", 4)
    y = pypool.max_pool(x, 2)
    checks.assert_same(y.get(), Y, values.dtype)
    capsule = y.__dlpack__()
    assert (tensor_in(capsule).code, tensor_in(capsule).bits) == (4, 16)


def test_what_cannot_be_used_is_refused():
    with pytest.raises(TypeError, match="x has dtype complex64"):
        pypool.max_pool(Exporter(X.astype(np.complex64)), 2)
    for out in Exporter(Y), Unversioned(Y, writable=True):
        with pytest.raises(ValueError, match="out is read-only"):
            pypool.max_pool(Exporter(X), 2, out=out)


def test_an_array_is_waited_for_though_its_interface_names_no_stream():
    with foreign.side_stream() as side:
        x, values = Exporter(0 * X, stream=side), DeviceArray.from_host(X)
        x.__cuda_array_interface__ = {**x.whole.__cuda_array_interface__, "stream": None}
        driver.Context.synchronize()
        foreign.copy_on(side, x.whole, values)
        checks.assert_same(pypool.max_pool(x, 2).get(), Y)


@pytest.mark.emulator
def test_an_array_is_kept_until_it_has_been_read():
    x, other = Exporter(X), Exporter(X)
    memory = weakref.ref(x.outline)
    y = pypool.max_pool(x, 2)
    del x
    pypool.max_pool(other, 2)
    assert memory() is not None
    y.get()
    pypool.max_pool(other, 2)
    assert memory() is None


@pytest.mark.emulator
@pytest.mark.parametrize("dtype", [name for name in TYPE_NAMES if name != "bfloat16"])
def test_a_consumer_shares_each_type_and_keeps_it_alive(dtype):
    values = in_order(data(X.shape, np.dtype(dtype), "ties"), (0, 2, 3, 1))
    array = DeviceArray.from_host(values)
    shared, address = on_host(array.__dlpack__(max_version=(1, 0))), array.address
    del array
    gc.collect()
    pypool.release_cuda_memory()
    assert (shared.ctypes.data, shared.strides) == (address, values.strides)
    checks.assert_same(shared, values, values.dtype)
    del shared
    assert pypool.release_cuda_memory() >= values.nbytes


@pytest.mark.emulator
def test_the_consumers_stream_waits_for_a_result():
    with foreign.side_stream() as side:
        for stream, ready in (-1, False), (side.handle, True):
            out = DeviceArray.from_host(0 * Y)
            capsule = pypool.max_pool(DeviceArray.from_host(X), 2, out=out).__dlpack__(
                stream=stream
            )
            side.synchronize()
            assert np.array_equal(on_host(capsule), Y) == ready


@pytest.mark.emulator
def test_the_consumers_other_wishes():
    array = DeviceArray.from_host(X)
    copy = on_host(array.__dlpack__(copy=True, dl_device=(2, 0)))
    array.get()
    assert copy.ctypes.data != array.address
    checks.assert_same(copy, X)
    assert on_host(DeviceArray.from_host(X[:0]).__dlpack__()).shape == X[:0].shape
    with pytest.raises(BufferError, match="cannot move"):
        array.__dlpack__(dl_device=(1, 0))
    with pytest.raises(ValueError, match="stream must be"):
        array.__dlpack__(stream="default")
