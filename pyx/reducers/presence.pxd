"""Missing cells in floating-point lanes, for the reducers that count those that are present."""

from libc.math cimport INFINITY, NAN, nextafter, nextafterf

from core.bits cimport next_after, value_of
from core.cells cimport FLOAT32, is_floating, limit_of
from core.job cimport Job, omits_nan
from core.missing cimport nodata_of
from core.options cimport Missing
from platform.compiler cimport unlikely
from simd.vector cimport (
    LANE_TYPE, i_all, i_and, i_not, i_or, v_above, v_all, v_at_least, v_equal, v_select, vec,
)

cdef struct Presence:
    vec nodata  # NaN, which equals nothing, if there is none
    vec keeps_nan, min_count, fill
    vec low, high, next  # results from low to high would be stored as the avoided value
    bint avoids


cdef inline Presence presence_for(const Job* job, double scale) noexcept nogil:
    """Gives the job's constants, for results that are `scale` times their real size."""
    cdef const Missing* missing = &job.missing
    cdef int type = job.target_type
    cdef double low = 0, high = 0, next = 0
    if missing.avoids:
        low = high = value_of(missing.avoided, type)
        next = value_of(next_after(missing.avoided, type), type)
        if not is_floating(type):
            low = -INFINITY if low == limit_of(type, False) else low - 0.5
            high = INFINITY if next < high else nextafter(high + 0.5, -INFINITY)
        elif type == FLOAT32 and LANE_TYPE != FLOAT32:
            low = max((low + nextafterf(<float>low, -INFINITY)) / 2, low - abs(next - low))
            high = min((high + nextafterf(<float>high, INFINITY)) / 2, high + abs(next - high))
    # Scaled down, the value after 0 would be 0 again.
    if missing.avoided != 0:
        next *= scale
    return Presence(
        v_all(nodata_of(job) if missing.has_nodata else NAN),
        i_all(0 if omits_nan(job) else -1), v_all(missing.min_count),
        v_all(value_of(missing.fill, type) * scale if missing.has_fill else NAN),
        v_all(low * scale), v_all(high * scale), v_all(next),
        missing.avoids,
    )


cdef inline vec is_present(const Presence* presence, vec cells) noexcept nogil:
    """Flags the cells that are neither nodata nor an omitted NaN."""
    cdef vec ordered = v_equal(cells, cells)
    return i_and(i_or(ordered, presence.keeps_nan), i_not(v_equal(cells, presence.nodata)))


cdef inline vec nudged(const Presence* presence, vec values) noexcept nogil:
    """Replaces each result that would be stored as the avoided value by the next value."""
    if not unlikely(presence.avoids):
        return values
    cdef vec avoided = i_and(v_at_least(values, presence.low), v_at_least(presence.high, values))
    return v_select(avoided, presence.next, values)


cdef inline vec filled(const Presence* presence, vec counts, vec values) noexcept nogil:
    """Replaces the result of each window with too few cells by the fill."""
    return v_select(v_above(presence.min_count, counts), presence.fill, values)
