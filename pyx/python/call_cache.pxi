# The one cache of prepared calls. Checking and planning take longer than a small kernel does, and
# depend only on a call's settings and on its arrays' layouts. Those are written out as the key.

import enum
import hashlib

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport Py_TYPE, Py_TPFLAGS_HEAPTYPE, PyObject_TypeCheck, PyTypeObject
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cimport core.job as jobs

import numpy

# From python/records.pxi: ByRole, Deferred

cdef enum:
    CALLS_KEPT = 4096
    LONGEST_KEY = 4096  # bytes, on a stack that may be small
    MOST_DIGESTED_BYTES = 1 << 20
    DEEPEST = 8  # tuples within tuples
    END_OF_OPERANDS = 127  # above any role

cdef enum Tag:
    NONE, FALSE, TRUE, INTEGER, FLOAT, STRING, SEQUENCE, DTYPE, ARRAY, OBJECT, DEFERRED, OPERANDS

cdef struct Key:
    Py_ssize_t size
    bint in_operands  # then an array stands for its layout; anywhere else, its values matter
    unsigned char[LONGEST_KEY] bytes


class Keyed:
    """An immutable object of pypool's, for which its attribute `cache_key` stands in a key."""

    __slots__ = ()


cdef dict prepared_calls = {}
cdef object KEYED = Keyed, ENUM = enum.Enum
cdef object NDARRAY = numpy.ndarray, NUMPY_DTYPE = numpy.dtype, NUMPY_SCALAR = numpy.generic
cdef object DATETIME = numpy.dtypes.DateTime64DType, TIMEDELTA = numpy.dtypes.TimeDelta64DType
cdef frozenset NUMPY_INTEGERS = frozenset([numpy.dtype(code).type for code in "bBhHiIlLqQ"])
cdef frozenset NUMPY_FLOATS = frozenset([numpy.float16, numpy.float32, numpy.float64])


cdef inline bint is_a(value, kind) noexcept:
    return PyObject_TypeCheck(value, <PyTypeObject*>kind)


cdef inline bint put(Key* key, uint64_t number) noexcept:
    """Seven bits a byte (LEB128), since a short key is quick to hash."""
    if key.size > LONGEST_KEY - 10:
        return False
    while number >= 0x80:
        key.bytes[key.size] = number | 0x80
        key.size += 1
        number >>= 7
    key.bytes[key.size] = number
    key.size += 1
    return True


cdef inline bint put_bytes(Key* key, bytes part) noexcept:
    """A key within a key."""
    if key.size + len(part) > LONGEST_KEY:
        key.size = LONGEST_KEY
        return False
    memcpy(key.bytes + key.size, <char*>part, len(part))
    key.size += len(part)
    return True


cdef inline bint put_object(Key* key, Tag tag, value, list held) except -1:
    """By its address, which no other object can get while the cache holds this one."""
    if held is not None:
        held.append(value)
    return put(key, tag) and put(key, <size_t><void*>value)


cdef inline bint put_dtype(Key* key, dtype, list held) except -1:
    if type(dtype) is DATETIME or type(dtype) is TIMEDELTA:  # one class has all units
        return put(key, DTYPE) and put_other(key, dtype.str, held, 0)
    return put_object(key, DTYPE, type(dtype), held) and put(key, <bint>dtype.isnative)


cdef bint put_layout(Key* key, array, list held) except -1:
    cdef Py_buffer view
    cdef int axis
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef bint aligned = view.itemsize and <size_t>view.buf % view.itemsize == 0
    put(key, ARRAY)
    put(key, 4 * view.ndim + 2 * aligned + view.readonly)
    for axis in range(view.ndim):
        put(key, view.shape[axis])
        put(key, view.strides[axis])
    PyBuffer_Release(&view)
    return put_dtype(key, array.dtype, held)


cdef bint put_cells(Key* key, array, list held) except -1:
    """For an array of sizes or a footprint, whose values matter. They go in by their digest."""
    if array.dtype.kind not in "biu" or not array.ndim or array.nbytes > MOST_DIGESTED_BYTES:
        return False
    return put_layout(key, array, held) and put_bytes(key, digest_of(array))


def digest_of(array):
    return hashlib.blake2b(array.tobytes(), digest_size=16).digest()


cdef inline bint put_value(Key* key, value, list held, int depth) except -1:
    """False for what could change. Types count, since 2, 2.0 and True are equal but not alike."""
    cdef int overflow = 0
    cdef uint64_t bits
    cdef double number
    if PyLong_CheckExact(value):
        bits = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow and put(key, INTEGER) and put(key, bits)
    if value is None or value is False or value is True:
        return put(key, NONE if value is None else TRUE if value is True else FALSE)
    if PyFloat_CheckExact(value):
        number = PyFloat_AS_DOUBLE(value)
        memcpy(&bits, &number, sizeof(bits))
        return put(key, FLOAT) and put(key, bits << 12 | bits >> 52)  # round numbers stay short
    return put_other(key, value, held, depth)


cdef bint put_other(Key* key, value, list held, int depth) except -1:
    cdef Py_UCS4 letter
    cdef object kind = type(value)
    if kind is Deferred:
        put_object(key, DEFERRED, (<Deferred>value).function, held)
        return put_entries(key, (<Deferred>value).arguments, held, depth)
    if kind is ByRole:
        return put_operands(key, <ByRole>value, held, depth)
    # A tuple without attributes of its own may be a named one.
    if kind is list or (isinstance(value, tuple) and not Py_TYPE(value).tp_dictoffset):
        if kind is not list and kind is not tuple:
            put_object(key, OBJECT, kind, held)
        return put_entries(key, tuple(value) if kind is list else <tuple>value, held, depth)
    if kind is NDARRAY:
        return put_layout(key, value, held) if key.in_operands else put_cells(key, value, held)
    if kind is str:
        put(key, STRING)
        for letter in <str>value:
            put(key, letter)
        return put(key, 0x110000)  # above any letter
    if is_a(value, KEYED):
        put_object(key, OBJECT, kind, held)
        value = value.cache_key
        if type(value) is bytes:
            return put_bytes(key, <bytes>value)
        return put_value(key, value, held, depth)
    if is_a(value, NUMPY_DTYPE):
        return put_dtype(key, value, held)
    if is_a(value, ENUM) or (kind is type and is_fixed_class(value)):
        return put_object(key, OBJECT, value, held)
    if kind is range:
        value = value.start, value.stop, value.step
    elif kind in NUMPY_INTEGERS or kind in NUMPY_FLOATS or kind is numpy.bool_:
        value = float(value) if kind in NUMPY_FLOATS else int(value)
    else:
        return False
    return put_object(key, OBJECT, kind, held) and put_value(key, value, held, depth)


cdef bint is_fixed_class(kind) except -1:
    """Such as float or numpy.float32. Another class may spell a dtype by an attribute."""
    return not (<PyTypeObject*>kind).tp_flags & Py_TPFLAGS_HEAPTYPE or issubclass(
        kind, NUMPY_SCALAR
    )


cdef bint put_entries(Key* key, tuple entries, list held, int depth) except -1:
    if depth == DEEPEST or not (put(key, SEQUENCE) and put(key, len(entries))):
        return False
    for entry in entries:
        if not put_value(key, entry, held, depth + 1):
            return False
    return True


cdef bint put_operands(Key* key, ByRole operands, list held, int depth) except -1:
    """Write only the entries that are there, each after its role."""
    cdef bint fits = put(key, OPERANDS)
    cdef int role
    key.in_operands = True
    for role in range(jobs.ROLES):
        entry = operands.of_role(role)
        if entry is not None:
            fits = fits and put(key, role) and put_value(key, entry, held, depth + 1)
    if operands.terms or operands.gradients:
        fits = fits and put(key, jobs.ROLES) and put_entries(key, operands.terms, held, depth)
        fits = fits and put_entries(key, operands.gradients, held, depth)
    key.in_operands = False
    return fits and put(key, END_OF_OPERANDS)


cdef bytes key_of_call(function, tuple arguments, list held):
    """None if an argument could change. `held` gets the objects that the key names."""
    cdef Key key
    key.size, key.in_operands = 0, False
    if not (put_object(&key, OBJECT, function, held) and put_entries(&key, arguments, held, 0)):
        return None
    return PyBytes_FromStringAndSize(<char*>key.bytes, key.size)


def prepared(function, /, *arguments):
    key = key_of_call(function, arguments, None)
    entry = prepared_calls.get(key)
    if entry is not None:
        return (<tuple>entry)[0]
    call = function(*arguments)
    held = []
    # Another thread may have changed a list meanwhile.
    if key is not None and key == key_of_call(function, arguments, held):
        if len(prepared_calls) >= CALLS_KEPT:
            prepared_calls.clear()
        prepared_calls[key] = call, held
    return call


def key_of(tuple numbers):
    return key_of_call(None, numbers, None) or numbers


def forget_prepared():
    prepared_calls.clear()
