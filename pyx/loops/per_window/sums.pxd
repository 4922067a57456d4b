"""Accurate float64 sums over a run of windows, for the operations that use per_window.pxd."""

from libc.stdint cimport int64_t

from loops.per_window.per_window cimport RUN_VECTORS, Run, fill, v_abs
from simd.vector cimport i_and, v_above, v_add, v_highest, v_subtract, vec

cdef enum:
    LONGEST_PLAIN_SUM = 128  # terms, which stay within 1e-14

cdef struct Sums:
    vec values[RUN_VECTORS]
    vec errors[RUN_VECTORS]


cdef inline bint is_long(const Run* run) noexcept nogil:
    """Whether the run's windows have so many taps that their sums must be compensated."""
    return run.taps > LONGEST_PLAIN_SUM


cdef inline void start_sums(const Run* run, Sums* sums) noexcept nogil:
    fill(run, sums.values, 0)
    if is_long(run):
        fill(run, sums.errors, 0)


cdef inline void add_term(Sums* sums, int64_t at, vec term, bint compensated) noexcept nogil:
    """Adds a term to vector `at` of the sums.

    If `compensated`, it also adds up the rounding errors, by Knuth's TwoSum.
    """
    cdef vec before = sums.values[at], rounded = v_add(before, term), taken, error
    sums.values[at] = rounded
    if compensated:
        taken = v_subtract(rounded, before)
        error = v_add(v_subtract(before, v_subtract(rounded, taken)), v_subtract(term, taken))
        sums.errors[at] = v_add(sums.errors[at], error)


cdef inline void join_lanes(const Run* run, vec* values, bint peaks) noexcept nogil:
    """Sets each lane of a split window to the sum of all its lanes, or to their maximum if `peaks`.
    """
    cdef double lane, joined = 0
    cdef int64_t at
    if run.split:
        for at in range(run.count):
            lane = (<double*>values)[at]
            joined = max(joined, lane) if peaks else joined + lane
        fill(run, values, joined)


cdef inline void finish_sums(const Run* run, Sums* sums) noexcept nogil:
    """Adds the finite rounding errors back, and leaves each window's sum in sums.values."""
    cdef int64_t at
    if is_long(run):
        for at in range(run.vectors):
            finite = v_above(v_highest(), v_abs(sums.errors[at]))
            sums.values[at] = v_add(sums.values[at], i_and(finite, sums.errors[at]))
    join_lanes(run, sums.values, False)
