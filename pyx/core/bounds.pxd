"""Windows that are listed by their bounds, which the Python layer calls Ranges.

A job knows only how many ranges an axis has. Their bounds come with each run, in its Operands, so
new bounds need no new plan. Whoever starts a run must have surveyed them, since loops trust them.
"""

from libc.stdint cimport int32_t, int64_t

from core.cells cimport INT32
from core.job cimport Job

# What is known of all the ranges of an axis together. The loops choose their tiles by it.
cdef public struct Survey:
    int64_t end  # the greatest stop
    int64_t longest
    double cells  # the sum of the lengths
    double moves  # the cells that enter or leave, when each range is made from the one before
    bint ordered  # neither the starts nor the stops ever decrease

# Output i pools the cells from starts[i] up to, but not including, stops[i].
cdef public struct Bounds:
    const char* starts
    const char* stops
    int type  # INT32 or INT64
    int64_t count
    Survey survey

# In planner/bounds.pyx. The first surveys the ranges from `begin` to `end`. It gives the number of
# the first that starts below 0 or stops before its start, or else -1.
cdef extern int64_t survey_bounds "pp_survey_bounds"(
    const Bounds* bounds, int64_t begin, int64_t end, Survey* survey
) noexcept nogil
# It gives why a job with these bounds would take unreasonably long, or NULL.
cdef extern const char* exceeded_visits "pp_exceeded_visits"(
    const Job* job, const Bounds* bounds
) noexcept nogil


cdef inline int64_t bound_at(const char* bounds, int type, int64_t at) noexcept nogil:
    return (<const int32_t*>bounds)[at] if type == INT32 else (<const int64_t*>bounds)[at]


cdef inline int64_t start_at(const Bounds* bounds, int64_t at) noexcept nogil:
    return bound_at(bounds.starts, bounds.type, at)


cdef inline int64_t stop_at(const Bounds* bounds, int64_t at) noexcept nogil:
    return bound_at(bounds.stops, bounds.type, at)


cdef inline Survey joined_surveys(Survey first, Survey second) noexcept nogil:
    return Survey(
        max(first.end, second.end), max(first.longest, second.longest), first.cells + second.cells,
        first.moves + second.moves, first.ordered and second.ordered,
    )


cdef inline int lead_axis(const Job* job) noexcept nogil:
    """The axis along which a loop shares work between windows: the one with the most ranges."""
    cdef int number, lead = -1
    for number in range(3):
        if job.axes[number].listed:
            if lead < 0 or job.axes[number].outputs > job.axes[lead].outputs:
                lead = number
    return lead


cdef inline const Bounds* bounds_along(
    const Job* job, const Bounds* bounds, int number
) noexcept nogil:
    """Picks those of a listed axis from all the bounds of a run."""
    return bounds + job.axes[number].listed - 1
