"""A single value of any cell type, carried in an int64 as its bits.

An integer's bits are its value. Those of a floating value have their sign extended.
"""

from libc.math cimport INFINITY, isinf
from libc.stdint cimport int64_t, uint64_t

from core.cells cimport (
    INT16, INT32, INT64, INT8, is_floating, read_cell, read_integer, size_of, write_cell,
    write_integer,
)


cdef inline int signed_type(int64_t size) noexcept nogil:
    """The signed integer type whose cells have this many bytes."""
    return INT8 if size == 1 else INT16 if size == 2 else INT32 if size == 4 else INT64


cdef inline int64_t bits_at(const void* cell, int type) noexcept nogil:
    return read_integer(
        <const char*>cell, signed_type(size_of(type)) if is_floating(type) else type, 0
    )


cdef inline int64_t bits_of(double value, int type) noexcept nogil:
    """An integer type rounds and saturates, so infinity gives its greatest value."""
    cdef int64_t cell = 0
    write_cell(<char*>&cell, type, 0, value)
    return bits_at(&cell, type)


cdef inline int64_t as_cell(int64_t bits, int type) noexcept nogil:
    """A number whose first bytes in memory are the cell."""
    cdef int64_t cell = 0
    write_integer(<char*>&cell, signed_type(size_of(type)), 0, bits)
    return cell


cdef inline double value_of(int64_t bits, int type) noexcept nogil:
    cdef int64_t cell = as_cell(bits, type)
    return read_cell(<char*>&cell, type, 0)


cdef inline int64_t magnitude_bits(int type) noexcept nogil:
    """All the bits of a cell but its sign."""
    return <int64_t>(<uint64_t>-1 >> (65 - 8 * size_of(type)))


cdef inline int64_t next_after(int64_t bits, int type) noexcept nogil:
    """The next greater value of the type, or at its upper end the next smaller."""
    if bits == bits_of(INFINITY, type) or (is_floating(type) and bits < 0):
        return 1 if value_of(bits, type) == 0 else bits - 1
    if is_floating(type) and isinf(value_of(bits + 1, type)):
        return bits - 1
    return <int64_t>(<uint64_t>bits + 1)
