"""A stable sort of indices by their keys (sorting.pyx)."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef enum:
    DIGIT_BITS = 11
    SORT_COUNTERS = 3 << 11

# `order` gets the indices below `count`, in its entries' low 32 bits. `spare` is as long.
cdef extern void sort_indices "pp_sort_indices"(
    const int64_t* keys, uint64_t* order, uint64_t* spare, int64_t count, uint32_t* counters
) noexcept nogil

# Sorts entries by their upper 32 bits, of which only the lowest `width` may be set. Gives `order`
# or `spare`, whichever has them in the end.
cdef extern uint64_t* sort_entries "pp_sort_entries"(
    uint64_t* order, uint64_t* spare, int64_t count, int width, uint32_t* counters
) noexcept nogil

cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t word)
    int trailing_zeros "__builtin_ctzll"(uint64_t word)


cdef inline int bit_length(uint64_t number) noexcept nogil:
    return 64 - leading_zeros(number) if number else 0
