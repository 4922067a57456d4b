"""Hints to the compiler and the processor."""

cdef enum:
    PREFETCH_BYTES = 2048  # how far ahead to ask for a stream that is read in order

cdef extern from * nogil:
    """
    #define pp_unlikely(condition) __builtin_expect(!!(condition), 0)
    """
    bint unlikely "pp_unlikely"(bint condition)
    void prefetch "__builtin_prefetch"(const void* place)
