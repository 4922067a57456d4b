"""Multiply a dense run of cells by their weights."""

from libc.stdint cimport int64_t

cimport stages.missing.weighing  # no-cython-lint: it names the function for the instruction set
from core.cells cimport ABSENT, FLOAT32, FLOAT64, read_cell, size_of
from platform.compiler cimport PREFETCH_BYTES, prefetch
from stages.boxes cimport convert

cdef enum:
    BATCH = 256

# A batch of float32 or float64 numbers. Cells may also be ABSENT.
cdef struct Floats:
    const char* numbers
    int type


cdef inline void multiply_as(
    double* products, bint adds, Floats weights, Floats cells, int64_t count, double factor
) noexcept nogil:
    cdef double weight, product
    cdef int64_t at
    for at in range(count):
        weight = product = read_cell(weights.numbers, weights.type, at)
        if cells.type != ABSENT:
            product = weight * factor * read_cell(cells.numbers, cells.type, at)
            product = product if weight != 0 else 0
        products[at] = products[at] + product if adds else product


cdef inline void multiply_by(
    double* products, bint adds, Floats weights, Floats cells, int64_t count, double factor
) noexcept nogil:
    """Gives the loop a literal type of cell."""
    if cells.type == ABSENT:
        multiply_as(products, adds, weights, Floats(NULL, ABSENT), count, factor)
    elif cells.type == FLOAT32:
        multiply_as(products, adds, weights, Floats(cells.numbers, FLOAT32), count, factor)
    else:
        multiply_as(products, adds, weights, Floats(cells.numbers, FLOAT64), count, factor)


cdef inline Floats batch_of(
    const char* numbers, int type, int64_t first, int64_t count, double* buffer
) noexcept nogil:
    """Gives some numbers as floats: where they lie, or in `buffer`. It prefetches later ones."""
    cdef int floating = FLOAT32 if type == FLOAT32 or size_of(type) <= 2 else FLOAT64
    cdef int64_t line
    if numbers == NULL:
        return Floats(NULL, ABSENT)
    numbers += first * size_of(type)
    for line in range(BATCH * size_of(type) // 64):
        prefetch(numbers + 2 * PREFETCH_BYTES + 64 * line)
    if type == floating:
        return Floats(numbers, type)
    convert(<char*>buffer, floating, numbers, type, count)
    return Floats(<const char*>buffer, floating)


cdef public void pp_weigh_cells(
    double* products, bint adds, const char* weights, int weights_type, const char* cells, int type,
    int64_t count, double factor,
) noexcept nogil:
    cdef double buffers[2][BATCH]
    cdef int64_t first = 0, batch
    cdef Floats factors, values
    while first < count:
        batch = min(count - first, <int64_t>BATCH)
        factors = batch_of(weights, weights_type, first, batch, buffers[0])
        values = batch_of(cells, type, first, batch, buffers[1])
        if factors.type == FLOAT32:
            multiply_by(products, adds, Floats(factors.numbers, FLOAT32), values, batch, factor)
        else:
            multiply_by(products, adds, Floats(factors.numbers, FLOAT64), values, batch, factor)
        products, first = products + batch, first + batch
