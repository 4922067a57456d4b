"""Check the ranges of one call, before any kernel takes their bounds for addresses."""

from libc.stdint cimport int64_t

from capi.buffers cimport Array, array, check_apart, check_input
from capi.plan cimport Handle, fail
from core.bounds cimport Bounds, exceeded_visits, survey_bounds
from core.cells cimport INT64
from pypool cimport capi as api


cdef inline int check_bounds(
    const int64_t* bounds, const char* name, int64_t count, Array target, Array mask
) noexcept nogil:
    cdef Array buffer = array(name, bounds, count, INT64)
    return check_input(buffer, target) or check_apart(mask, buffer)


cdef inline int read_axis(
    const Handle* plan, int axis, api.pypool_ranges given, Array target, Array mask, Bounds* bounds
) noexcept nogil:
    cdef int64_t count = plan.params.ranges[axis], length = plan.params.input_shape[axis]
    cdef int status = (
        check_bounds(given.starts, "starts", count, target, mask)
        or check_bounds(given.stops, "stops", count, target, mask)
    )
    if status:
        return status
    bounds.starts, bounds.stops = <const char*>given.starts, <const char*>given.stops
    bounds.type, bounds.count = INT64, count
    cdef int64_t bad = survey_bounds(bounds, 0, count, &bounds.survey)
    if bad < 0 and bounds.survey.end <= length:
        return api.PYPOOL_OK
    bad = 0
    while bad < count - 1 and 0 <= given.starts[bad] <= given.stops[bad] <= length:
        bad += 1
    return fail(
        api.PYPOOL_BAD_INPUT, "range %jd of axis %d is from %jd to %jd, but must go forward within "
        "the length %jd", bad, axis, given.starts[bad], given.stops[bad], length,
    )


cdef inline int read_ranges(
    const Handle* plan, const api.pypool_ranges* ranges, Array target, Array mask, Bounds* bounds
) noexcept nogil:
    """Writes the bounds of up to three axes. `ranges` is NULL if the call has none."""
    cdef int axis, status = api.PYPOOL_OK
    if ranges == NULL:
        return status
    for axis in range(plan.params.rank):
        if plan.params.ranges[axis]:
            status = status or read_axis(plan, axis, ranges[axis], target, mask, &bounds[axis])
    if status:
        return status
    cdef const char* reason = exceeded_visits(&plan.forward.job, bounds)
    return status if reason == NULL else fail(api.PYPOOL_TOO_LARGE, "%s", reason)
