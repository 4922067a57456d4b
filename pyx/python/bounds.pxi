# The owner of the bounds in core/bounds.pxd.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cython.parallel cimport prange
from libc.stdint cimport int64_t

from core.bounds cimport Bounds, Survey, joined_surveys, survey_bounds
from core.cells cimport INT32, INT64
from platform.machine cimport pp_thread_limit

# From python/arrays.pxi: type_number

cdef enum:
    MOST_PARTS = 64  # into which threads divide the ranges
    SMALLEST_PART = 1 << 16


cdef char* address_of_bounds(array, int type, int64_t count, int flags) except? NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS | flags)
    PyBuffer_Release(&buffer)
    if type not in (INT32, INT64) or type_number(array.dtype) != type or array.size != count:
        raise ValueError(f"bounds cannot be {array.size} of {array.dtype}")
    return <char*>buffer.buf


cdef inline int count_parts(int64_t count) noexcept nogil:
    return min(count // SMALLEST_PART + 1, <int64_t>MOST_PARTS)


cdef inline int64_t first_of(const int64_t* positions, int count) noexcept nogil:
    cdef int part
    for part in range(count):
        if positions[part] >= 0:
            return positions[part]
    return -1


@cython.final
cdef class BoundsTable:
    cdef Bounds bounds
    cdef readonly object starts, stops
    cdef readonly int64_t first_bad, end

    def __cinit__(self, starts, stops):
        cdef Bounds* bounds = &self.bounds
        cdef Survey surveys[MOST_PARTS]
        cdef int64_t bad[MOST_PARTS]
        self.starts, self.stops = starts, stops
        bounds.type, bounds.count = type_number(starts.dtype), starts.size
        bounds.starts = address_of_bounds(starts, bounds.type, bounds.count, 0)
        bounds.stops = address_of_bounds(stops, bounds.type, bounds.count, 0)
        cdef int part, parts = count_parts(bounds.count)
        if parts == 1:
            bad[0] = survey_bounds(bounds, 0, bounds.count, &surveys[0])
        else:
            for part in prange(parts, nogil=True, num_threads=min(pp_thread_limit(), parts)):
                bad[part] = survey_bounds(
                    bounds, bounds.count * part // parts, bounds.count * (part + 1) // parts,
                    &surveys[part],
                )
        self.first_bad, bounds.survey = first_of(bad, parts), surveys[0]
        for part in range(1, parts if self.first_bad < 0 else 0):
            bounds.survey = joined_surveys(bounds.survey, surveys[part])
        self.end = bounds.survey.end

    @property
    def survey(self):
        return self.bounds.survey
