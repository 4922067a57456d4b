# Skip the Python layer's checks for a call just like an earlier one. They take longer than a small
# kernel does.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from core.job cimport NO_FAULT

# From python/allocate.pxi: allocate

cdef enum:
    CALLS_KEPT = 1024
    LONGEST_KEY = 256  # in words

cdef object TRUE = object(), FALSE = object(), UNSAFE = object()


cdef object exact_key(value, int depth):
    """Equal only for values that are also of one type, since 2, 2.0 and True are not alike."""
    cdef Py_ssize_t number
    if type(value) is int or value is None or type(value) is str:
        return value
    if value is True or value is False:
        return TRUE if value else FALSE
    if type(value) is float:
        return value, float
    if depth == 0 or not (type(value) is tuple or type(value) is list) or len(value) > 64:
        return UNSAFE
    keys = PyTuple_New(len(value))
    for number in range(len(keys)):
        entry = exact_key(value[number], depth - 1)
        if entry is UNSAFE:
            return UNSAFE
        Py_INCREF(entry)
        PyTuple_SET_ITEM(keys, number, entry)
    return keys


cdef class memoized:
    """Makes a function give the same object for the same plain, positional arguments."""

    cdef object function
    cdef dict results

    def __init__(self, function):
        self.function = function
        self.results = {}

    def __call__(self, *arguments, **keywords):
        key = UNSAFE if keywords else exact_key(arguments, 3)
        if key is UNSAFE:
            return self.function(*arguments, **keywords)
        result = self.results.get(key)
        if result is None:
            if len(self.results) >= CALLS_KEPT:
                self.results.clear()
            result = self.results[key] = self.function(*arguments)
        return result


cdef struct Extent:
    char* cells
    Py_ssize_t size
    bint aligned, writable


cdef inline Extent extent_of(const Py_buffer* view) noexcept:
    cdef bint aligned = view.itemsize and <size_t>view.buf % view.itemsize == 0
    return Extent(<char*>view.buf, view.len, aligned, not view.readonly)


cdef bytes key_of(tuple settings, tuple arrays, Extent* extents):
    """Settings go by identity and arrays by layout. None if any is not a plain NumPy array."""
    cdef Py_ssize_t words[LONGEST_KEY]
    cdef Py_ssize_t number, count = 0
    cdef Py_buffer view
    cdef int axis
    for setting in settings:
        words[count] = <Py_ssize_t><void*>setting
        count += 1
    for number, array in enumerate(arrays):
        extents[number] = Extent(NULL, 0, True, True)
        words[count] = 0
        count += 1
        if array is None:
            continue
        if type(array) is not ndarray:
            return None
        dtype = array.dtype
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
        if count + 2 * view.ndim + 8 > LONGEST_KEY:
            PyBuffer_Release(&view)
            return None
        extents[number] = extent_of(&view)
        words[count - 1] = <Py_ssize_t><void*>dtype
        words[count] = view.ndim
        for axis in range(view.ndim):
            words[count + 1 + 2 * axis] = view.shape[axis]
            words[count + 2 + 2 * axis] = view.strides[axis]
        count += 1 + 2 * view.ndim
        PyBuffer_Release(&view)
    return PyBytes_FromStringAndSize(<char*>words, count * sizeof(Py_ssize_t))


cdef inline bint overlap(Extent first, Extent second) noexcept:
    return first.cells < second.cells + second.size and second.cells < first.cells + first.size


cdef class Replays:
    """Calls that went straight to a kernel, by their settings and (source, target, mask)."""

    cdef dict calls

    def __init__(self):
        self.calls = {}

    def record(self, settings, arrays, PreparedJob job, target_spec, mask_spec, context):
        """A spec holds the arguments of `allocate`; `mask_spec` is None if no mask is written."""
        cdef Extent extents[3]
        key = key_of(settings, arrays, extents)
        if key is None:
            return
        if len(self.calls) >= CALLS_KEPT:
            self.calls.clear()
        # Holding the settings and types keeps their identities from being reused.
        held = settings, [array.dtype for array in arrays if array is not None]
        self.calls[key] = job, target_spec, mask_spec, context, held

    def replay(self, tuple settings, tuple arrays):
        """(target, mask, context), or None to take the full path, which also words any error."""
        cdef Extent extents[3]
        call = self.calls.get(key_of(settings, arrays, extents))
        if call is None:
            return None
        job, target_spec, mask_spec, context, _ = <tuple>call
        source, target, mask = arrays
        if not (
            extents[0].aligned and extents[1].aligned and extents[2].aligned
            and extents[1].writable and (extents[2].writable or mask_spec is None)
        ) or overlap(extents[0], extents[1]) or overlap(extents[0], extents[2]) or overlap(
            extents[1], extents[2]
        ):
            return None
        if target is None:
            target = allocate(target_spec[0], target_spec[1], target_spec[2])
        if mask is None and mask_spec is not None:
            mask = allocate(mask_spec[0], mask_spec[1], mask_spec[2])
        if (<PreparedJob>job).run(source, target, mask, None, None) != NO_FAULT:
            return None
        return target, mask, context
