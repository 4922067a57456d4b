"""Convert a run of cells from one type to another."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from core.cells cimport FLOAT64, size_of
from platform.interrupt cimport CELLS_PER_CHECKPOINT, count_work

cdef extern from "stages/convert.h" nogil:
    """
    #define pp_convert PP_JOIN(pp_convert_, PP_ISA)
    """
    bint pp_converts_directly(int target_type, int source_type)
    bint pp_convert_directly(
        char* target, int target_type, const char* source, int source_type, int count
    )

cdef enum:
    BATCH = 64  # cells that go by way of float64 at a time


cdef public bint pp_convert(
    char* target, int target_type, const char* source, int source_type, int64_t count
) noexcept nogil:
    cdef double values[BATCH]
    cdef bint saturated = False
    cdef int64_t batch, work = 0
    while count > 0:
        batch = min(count, <int64_t>CELLS_PER_CHECKPOINT)
        if target_type == source_type:
            memcpy(target, source, batch * size_of(source_type))
        elif pp_converts_directly(target_type, source_type):
            saturated |= pp_convert_directly(target, target_type, source, source_type, batch)
        else:
            batch = min(count, <int64_t>BATCH)
            pp_convert_directly(<char*>values, FLOAT64, source, source_type, batch)
            saturated |= pp_convert_directly(target, target_type, <char*>values, FLOAT64, batch)
        count_work(&work, batch)
        source += batch * size_of(source_type)
        target += batch * size_of(target_type)
        count -= batch
    return saturated
