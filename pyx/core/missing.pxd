"""Missing cells: which jobs have them, who finds them, and what stands in for a result.

A cell is missing if it is NaN under omit_nan, equals nodata, or is excluded by WHERE. Reducers that
add find the first two kinds in their lanes. For all else, stages/missing/forward.pyx screens the cells.

A gap is an output that has no value: its window has too few cells, or it would be NaN in an integer
type. It gets `fill`. Without a fill it is NaN, and an integer result is refused.
"""

from libc.math cimport INFINITY, NAN, fabs, isinf
from libc.stdint cimport INT64_MIN, int64_t, uint64_t

from core.cells cimport (
    ABSENT, INT8, is_floating, read_cell, read_integer, size_of, write_cell, write_integer,
)
from core.job cimport Job, Missing, needs_128_bits, omits_nan
from core.operations cimport (
    AVERAGE, AVERAGE_BACKWARD, COUNT, EXTREMUM, MODE, QUANTILE, SUM, VARIANCE,
)


cdef inline Missing none_missing() noexcept nogil:
    return Missing(
        has_nodata=False, has_fill=False, avoids=False, has_nat=False, where_hides=False,
        min_count=1, nodata=0, fill=0, avoided=0,
    )


cdef inline int signed_type(int64_t size) noexcept nogil:
    return INT8 + 2 * ((size > 1) + (size > 2) + (size > 4))


cdef inline int64_t bits_at(const void* cell, int type) noexcept nogil:
    """An integer's are its value. The sign of the others is extended."""
    return read_integer(
        <const char*>cell, signed_type(size_of(type)) if is_floating(type) else type, 0
    )


cdef inline int64_t bits_of(double value, int type) noexcept nogil:
    cdef int64_t cell = 0
    write_cell(<char*>&cell, type, 0, value)
    return bits_at(&cell, type)


cdef inline double value_of(int64_t bits, int type) noexcept nogil:
    cdef int64_t cell = 0
    write_integer(<char*>&cell, signed_type(size_of(type)), 0, bits)
    return read_cell(<char*>&cell, type, 0)


cdef inline int64_t magnitude_bits(int type) noexcept nogil:
    """All but the sign."""
    return <int64_t>(<uint64_t>-1 >> (65 - 8 * size_of(type)))


cdef inline int64_t next_after(int64_t bits, int type) noexcept nogil:
    """The next greater value of the type, or at its upper end the next smaller."""
    if bits == bits_of(INFINITY, type) or (is_floating(type) and bits < 0):
        return 1 if value_of(bits, type) == 0 else bits - 1
    if is_floating(type) and isinf(value_of(bits + 1, type)):
        return bits - 1
    return <int64_t>(<uint64_t>bits + 1)


cdef inline int64_t nan_of(const Job* job) noexcept nogil:
    """In the target's type, which must have one."""
    if job.options.missing.has_nat and job.operation != COUNT:
        return INT64_MIN
    return bits_of(NAN, job.target_type)


cdef inline int64_t fill_of(const Job* job) noexcept nogil:
    return job.options.missing.fill if job.options.missing.has_fill else nan_of(job)


cdef inline bint skips_cells(const Job* job) noexcept nogil:
    """Whether a reducer must count its cells."""
    return omits_nan(job) or job.options.missing.has_nodata or job.options.missing.min_count != 1


cdef inline bint has_wide_integers(const Job* job) noexcept nogil:
    """Whether the cells are integers that float64 may not hold."""
    return size_of(job.cell_type) == 8 and not is_floating(job.cell_type)


cdef inline bint rounds_floats(const Job* job) noexcept nogil:
    """Whether the results are computed as floats, which may be NaN, but stored as integers."""
    if is_floating(job.target_type):
        return False
    if job.operation in (AVERAGE, SUM, QUANTILE):
        return is_floating(job.cell_type)
    return job.operation == VARIANCE


cdef inline bint refuses_avoided(const Job* job) noexcept nogil:
    """An integer sum must stay exact, so it cannot move away from the avoided value."""
    return job.options.missing.avoids and job.operation == SUM and not is_floating(job.target_type)


cdef inline bint fits_float64_lanes(const Job* job) noexcept nogil:
    """Whether they can tell nodata from other cells, and give `fill` and the avoided value."""
    cdef const Missing* missing = &job.options.missing
    cdef int type = job.target_type
    if missing.has_nodata and has_wide_integers(job):
        return False
    if refuses_avoided(job):
        return False
    if is_floating(type) and missing.avoids:
        # A sum that overflowed is infinite until it is rescued, and must not be moved before that.
        return size_of(type) > 2 and not isinf(value_of(missing.avoided, type))
    if is_floating(type):
        return True
    return max(fabs(value_of(missing.fill, type)), fabs(value_of(missing.avoided, type))) < 2.0**50


cdef inline bint needs_screening(const Job* job) noexcept nogil:
    cdef const Missing* missing = &job.options.missing
    cdef bint beyond_nan = missing.has_nodata or missing.min_count != 1
    if job.where_type != ABSENT or job.gaps_type != ABSENT or missing.has_nat:
        return True
    if job.operation in (COUNT, QUANTILE, MODE) or rounds_floats(job):
        return True
    if job.operation == AVERAGE_BACKWARD:
        return missing.has_nodata or (missing.min_count > 1 and not job.options.omit_nan)
    if job.operation == EXTREMUM:
        return beyond_nan or (missing.has_fill and omits_nan(job))
    return skips_cells(job) and (
        not fits_float64_lanes(job) or (job.operation != VARIANCE and needs_128_bits(job))
    )
