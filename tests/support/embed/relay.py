"""Call the C interface on NumPy arrays, in the process that relay.c makes."""

import ctypes
import struct
import subprocess

import numpy as np
from embed import pinned
from strategies import DTYPES

_CALLS = (
    *("describe", "forward", "stochastic_forward", "backward", "unpool", "unpool_backward"),
    *("eltwise_forward", "eltwise_backward", "forward_where", "backward_where"),
    *("forward_weighted", "backward_weighted"),
)
_POINTERS = ("nodata", "fill", "pad_value")
_REPLY = struct.Struct("=q3q2Q2i256s")
_DTYPES = {0: None, **{pinned.DTYPES[dtype.name.upper()]: dtype for dtype in DTYPES}}


class Params(ctypes.Structure):
    _fields_ = tuple((name, kind) for name, (_, kind) in pinned.FIELDS.items())


class Refused(Exception):
    """Its text is the name of the status, and then pypool_last_error."""


def poisoned(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.full(size, 0xA5, np.uint8).view(dtype).reshape(shape)


class Library:
    def __init__(self, command):
        self._command = command
        self._start()

    def _start(self):
        self.process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._defaults = self._receive(pinned.STRUCT_SIZE)

    def close(self):
        """A leak or a sanitizer's report shows in the exit status."""
        unread, _ = self.process.communicate()
        assert (self.process.returncode, unread) == (0, b"")

    def _receive(self, size):
        received = self.process.stdout.read(size)
        if len(received) != size:
            self.process.communicate()
            status = self.process.returncode
            raise AssertionError(f"the relay ended with status {status}: see its standard error")
        return received

    def params(self, **fields):
        """A name stands for its constant, a NumPy type for its number, a tuple for some axes.

        A pointer is given as the NumPy scalar or the array that it points to.
        """
        params = Params.from_buffer_copy(self._defaults)
        params.cells = dict.fromkeys(_POINTERS, b"")
        weights = (*fields.pop("kernel_weights", ()), None, None, None)
        params.tables = (fields.pop("footprint", None), *weights[:3])
        for name, value in fields.items():
            assert name in pinned.FIELDS
            if name in _POINTERS and value is not None:
                setattr(params, name, 1)
                params.cells[name] = value.tobytes()
            elif isinstance(value, tuple):
                getattr(params, name)[: len(value)] = value
            elif isinstance(value, (str, np.dtype)):
                setattr(params, name, pinned.CONSTANTS[str(value).upper()])
            elif value is not None:
                setattr(params, name, value)
        return params

    def call(self, params, name, *arrays, key=0):
        """None is NULL. Every array gets back what the call left in its buffer."""
        if self.process.returncode is not None:
            self._start()
        request = [bytes(params), struct.pack("=2qQ", _CALLS.index(name), len(arrays), key)]
        request.append(struct.pack("=8s8s8s", *params.cells.values()))
        for array in (*params.tables, *arrays):
            content = b"" if array is None else array.tobytes()
            request += [struct.pack("=q", len(content)), content]
        self.process.stdin.write(b"".join(request))
        self.process.stdin.flush()
        status, *numbers, error = _REPLY.unpack(self._receive(_REPLY.size))
        for array in arrays:
            if array is not None:
                content = np.frombuffer(self._receive(array.nbytes), array.dtype)
                array[...] = content.reshape(array.shape)
        if status:
            text = error.partition(b"\0")[0].decode()
            raise Refused(f"{list(pinned.STATUSES)[status]}: {text}")
        return numbers


class Plan:
    """Its methods give new arrays: flat, or shaped as the caller says."""

    def __init__(self, library, **fields):
        self._library, self.params = library, library.params(**fields)
        *shape, self.output_bytes, self.mask_bytes, dtype, mask_dtype = self.call("describe")
        self.output_shape = tuple(shape[: self.params.rank])
        self.output_dtype, self.mask_dtype = _DTYPES[dtype], _DTYPES[mask_dtype]

    def call(self, name, *arrays, key=0):
        return self._library.call(self.params, name, *arrays, key=key)

    def _write(self, name, arrays, written, key=0):
        """Also checks that the call leaves the other arrays as they were."""
        read = [a for a in arrays if a is not None and not any(a is out for out in written)]
        before = [array.tobytes() for array in read]
        self.call(name, *arrays, key=key)
        assert [array.tobytes() for array in read] == before
        return written

    def _results(self):
        y = poisoned(self.output_bytes // self.output_dtype.itemsize, self.output_dtype)
        if self.mask_dtype is None:
            assert self.mask_bytes == 0
            return y, None
        assert self.mask_bytes == y.size * self.mask_dtype.itemsize
        return y, poisoned(y.size, self.mask_dtype)

    def forward(self, x, key=None):
        results = self._results()
        name = "forward" if key is None else "stochastic_forward"
        return self._write(name, (x, *results), results, key or 0)

    def backward(self, dy, shape, mask=None, x=None, y=None, dx=None):
        dx = poisoned(shape, dy.dtype) if dx is None else dx
        return self._write("backward", (dy, mask, x, y, dx), [dx])[0]

    def forward_where(self, x, where):
        results = self._results()
        return self._write("forward_where", (x, where, *results), results)

    def backward_where(self, dy, mask, x, where):
        dx = poisoned(x.shape, dy.dtype)
        return self._write("backward_where", (dy, mask, x, where, dx), [dx])[0]

    def forward_weighted(self, x, where, weights):
        y, _ = self._results()
        return self._write("forward_weighted", (x, where, weights, y), [y])[0]

    def backward_weighted(self, dy, x, where, weights):
        dx = poisoned(x.shape, dy.dtype)
        return self._write("backward_weighted", (dy, x, where, weights, dx), [dx])[0]

    def unpool(self, y, mask, shape):
        x = poisoned(shape, y.dtype)
        return self._write("unpool", (y, mask, x), [x])[0]

    def unpool_backward(self, dx, mask):
        dy = poisoned(mask.shape, dx.dtype)
        return self._write("unpool_backward", (dx, mask, dy), [dy])[0]

    def eltwise_forward(self, xs, coeffs=None):
        results = self._results()
        return self._write("eltwise_forward", (coeffs, *results, *xs), results)

    def eltwise_backward(self, dy, xs, mask=None, coeffs=None, skipped=()):
        dxs = [None if n in skipped else poisoned(dy.shape, dy.dtype) for n in range(len(xs))]
        return self._write("eltwise_backward", (dy, mask, coeffs, *xs, *dxs), dxs)
