# Run a prepared job without a step in Python, unless a result may overlap another array.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint64_t

cimport core.job as jobs
from core.job cimport is_written
from core.operands cimport NO_FAULT

# From python/records.pxi: ByRole
# From python/arrays.pxi: Reach, reach_of_buffer
# From python/allocate.pxi: allocate
# From python/prepared_job.pxi: PreparedJob
# From python/call_cache.pxi: NDARRAY

cdef struct Extent:
    size_t start, stop


cdef inline bint is_plain(array) noexcept:
    return array is None or type(array) is NDARRAY


def are_plain(device, ByRole arrays not None, /):
    cdef int role
    for role in range(jobs.ROLES):
        if not is_plain(arrays.of_role(role)):
            return False
    if arrays.terms or arrays.gradients:
        for array in arrays.terms + arrays.gradients:
            if not is_plain(array):
                return False
    return device is None or (type(device) is str and device == "cpu")


cdef Extent extent_in_memory(array) except *:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Reach reach = reach_of_buffer(&view)
    PyBuffer_Release(&view)
    return Extent(<size_t>view.buf + reach.lowest, <size_t>view.buf + reach.highest)


cdef bint may_overlap(Extent extent, array) except -1:
    if array is None:
        return False
    cdef Extent other = extent_in_memory(array)
    return extent.start < other.stop and other.start < extent.stop


cdef bint may_overlap_another(ByRole arrays, int written) except -1:
    cdef Extent own = extent_in_memory(arrays.of_role(written))
    cdef int role
    for role in range(jobs.ROLES):
        if role != written and may_overlap(own, arrays.of_role(role)):
            return True
    for term in arrays.terms:
        if may_overlap(own, term):
            return True
    return False


cdef inline object given_or_new(array, allocation):
    if array is not None or allocation is None:
        return array
    shape, dtype, transposition = <tuple>allocation
    return allocate(shape, dtype, transposition)


@cython.final
cdef class DirectCall:
    cdef PreparedJob job
    cdef ByRole allocations

    def __cinit__(self, PreparedJob job not None, ByRole allocations not None):
        self.job, self.allocations = job, allocations

    def run(self, ByRole given not None, uint64_t key, /):
        cdef int role
        for role in range(jobs.ROLES):
            if given.of_role(role) is not None and is_written(&self.job.plan.job, role):
                if may_overlap_another(given, role):
                    return None
        for gradient in given.gradients:
            if gradient is not None:
                return None
        cdef ByRole arrays = ByRole.__new__(ByRole)
        if given.gradients:
            arrays.gradients = tuple(
                [given_or_new(None, own) for own in self.allocations.gradients]
            )
        arrays.terms, arrays.weights, arrays.ranges = given.terms, given.weights, given.ranges
        arrays.source, arrays.x, arrays.y, arrays.where = (
            given.source, given.x, given.y, given.where
        )
        arrays.target = given_or_new(given.target, self.allocations.target)
        arrays.mask = given_or_new(given.mask, self.allocations.mask)
        arrays.gaps = given_or_new(given.gaps, self.allocations.gaps)
        return arrays if self.job.run(arrays, key) == NO_FAULT else None
