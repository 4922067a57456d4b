"""Convert a run of cells from one type to another."""

from libc.stdint cimport int64_t

from core.cells cimport read_many, size_of, write_many
from platform.interrupt cimport count_work

cdef extern from *:
    """
    #define pp_convert PP_JOIN(pp_convert_, PP_ISA)
    """

cdef enum:
    BATCH = 128


cdef public void pp_convert(
    char* target, int target_type, const char* source, int source_type, int64_t count
) noexcept nogil:
    cdef double values[BATCH]
    cdef int64_t done = 0, work = 0
    cdef int batch
    while done < count:
        batch = <int>min(count - done, <int64_t>BATCH)
        read_many(values, source + done * size_of(source_type), source_type, batch)
        write_many(target + done * size_of(target_type), target_type, values, batch)
        count_work(&work, batch)
        done += batch
