"""Multiply a dense run of cells by their weights."""

from libc.stdint cimport int64_t

cimport stages.missing.weighing  # no-cython-lint: it names the function for the instruction set
from core.cells cimport FLOAT32, FLOAT64, read_cell, size_of
from platform.compiler cimport PREFETCH_BYTES, prefetch
from stages.boxes cimport convert

cdef enum:
    BATCH = 128


cdef inline void multiply_as(
    double* products, const char* weights, int weights_type, const char* cells, int type,
    int64_t count,
) noexcept nogil:
    cdef double weight, product
    cdef int64_t at
    for at in range(count):
        weight = read_cell(weights, weights_type, at)
        product = weight * read_cell(cells, type, at)
        products[at] = product if weight != 0 else 0


cdef void multiply(
    double* products, const char* weights, bint single_weights, const char* cells,
    bint single_cells, int64_t count,
) noexcept nogil:
    """Each of the two is float32 or float64."""
    if single_weights and single_cells:
        multiply_as(products, weights, FLOAT32, cells, FLOAT32, count)
    elif single_weights:
        multiply_as(products, weights, FLOAT32, cells, FLOAT64, count)
    elif single_cells:
        multiply_as(products, weights, FLOAT64, cells, FLOAT32, count)
    else:
        multiply_as(products, weights, FLOAT64, cells, FLOAT64, count)


cdef inline int floating_type_for(int type) noexcept nogil:
    return FLOAT32 if type == FLOAT32 or size_of(type) <= 2 else FLOAT64


cdef inline const char* as_floats(
    const char* numbers, int type, int64_t count, double* buffer
) noexcept nogil:
    if type == floating_type_for(type):
        return numbers
    convert(<char*>buffer, floating_type_for(type), numbers, type, count)
    return <const char*>buffer


cdef inline void prefetch_batch(const char* numbers, int type, int64_t first) noexcept nogil:
    cdef int64_t line
    for line in range(BATCH * size_of(type) // 64):
        prefetch(numbers + first * size_of(type) + 2 * PREFETCH_BYTES + 64 * line)


cdef public void pp_weigh_cells(
    double* products, const char* weights, int weights_type, const char* cells, int type,
    int64_t count,
) noexcept nogil:
    cdef double buffers[2][BATCH]
    cdef int64_t first = 0, batch
    while first < count:
        batch = min(count - first, <int64_t>BATCH)
        prefetch_batch(weights, weights_type, first)
        prefetch_batch(cells, type, first)
        multiply(
            products + first,
            as_floats(weights + first * size_of(weights_type), weights_type, batch, buffers[0]),
            floating_type_for(weights_type) == FLOAT32,
            as_floats(cells + first * size_of(type), type, batch, buffers[1]),
            floating_type_for(type) == FLOAT32, batch,
        )
        first += batch
