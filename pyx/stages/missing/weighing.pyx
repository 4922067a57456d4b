"""Multiply a dense run of cells by their weights."""

from libc.stdint cimport int64_t

cimport stages.missing.weighing  # no-cython-lint: it names the function for the instruction set
from core.cells cimport FLOAT64, size_of
from stages.boxes cimport convert

cdef enum:
    BATCH = 512


cdef public void pp_weigh_cells(
    double* weights, const char* cells, int type, int64_t count
) noexcept nogil:
    cdef double values[BATCH]
    cdef double product
    cdef int64_t at, batch
    while count > 0:
        batch = min(count, <int64_t>BATCH)
        convert(<char*>values, FLOAT64, cells, type, batch)
        for at in range(batch):
            product = weights[at] * values[at]
            weights[at] = product if weights[at] != 0 else 0
        weights, cells, count = weights + batch, cells + batch * size_of(type), count - batch
