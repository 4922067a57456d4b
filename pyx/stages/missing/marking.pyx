"""Find and replace the missing cells in a dense run."""

from libc.stdint cimport int64_t, uint8_t

from platform.compiler cimport prefetch
from platform.interrupt cimport count_work
from stages.missing.marking cimport REPLACE, CellTest

cdef extern from "stages/missing/marking.h" nogil:
    int pp_mark_run(
        void* target, const void* cells, const uint8_t* where, int count, const CellTest* test,
        int64_t stand_in, int action,
    )

cdef enum:
    BATCH_BYTES = 1024  # between prefetches, since this is often the first to read the cells


cdef public int pp_mark_cells(
    char* target, const char* cells, const char* where, int64_t count, const CellTest* test,
    int64_t stand_in, int action,
) noexcept nogil:
    cdef int64_t first = 0, batch, work = 0
    cdef int line, found = 0
    while first < count:
        batch = min(count - first, <int64_t>BATCH_BYTES // test.size)
        for line in range(BATCH_BYTES // 64):
            prefetch(cells + first * test.size + 4 * BATCH_BYTES + 64 * line)
        found |= pp_mark_run(
            target + first * (test.size if action == REPLACE else 1), cells + first * test.size,
            <const uint8_t*>where, batch, test, stand_in, action,
        )
        if where != NULL:
            where += batch
        count_work(&work, batch)
        first += batch
    return found
