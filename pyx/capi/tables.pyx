"""Check a caller's footprint and weights of the taps, and make the plan's own tables of them."""

from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint8_t, uintptr_t

from capi.plan cimport Handle, capped_product, fail
from core.taps cimport MOST_FOOTPRINT_ENTRIES, MOST_TAP_WEIGHTS, new_footprint, new_tap_weights
from pypool cimport capi as api


cdef int make_footprint(Handle* plan) noexcept nogil:
    cdef const api.pypool_params* params = &plan.params
    cdef int64_t[3] shape = [1, 1, 1]
    cdef int64_t entries = 1
    cdef int axis
    for axis in range(params.rank):
        shape[3 - params.rank + axis] = params.kernel[axis]
        entries = capped_product(entries, params.kernel[axis])
    if entries > MOST_FOOTPRINT_ENTRIES:
        return fail(
            api.PYPOOL_TOO_LARGE, "the footprint has more than %d entries", MOST_FOOTPRINT_ENTRIES
        )
    plan.footprint = new_footprint(<const uint8_t*>params.footprint, shape)
    if plan.footprint == NULL:
        return fail(api.PYPOOL_NO_MEMORY, "could not allocate a footprint of %jd entries", entries)
    if plan.footprint.taps == 0:
        return fail(api.PYPOOL_BAD_PARAMETER, "all %jd entries of the footprint are 0", entries)
    return api.PYPOOL_OK


cdef int make_tap_weights(Handle* plan, int axis) noexcept nogil:
    cdef const double* values = plan.params.kernel_weights[axis]
    cdef int64_t tap, count = plan.params.kernel[axis]
    cdef double magnitude = 0
    if count > MOST_TAP_WEIGHTS:
        return fail(
            api.PYPOOL_TOO_LARGE, "kernel_weights[%d] has more than %d weights",
            axis, MOST_TAP_WEIGHTS,
        )
    if <uintptr_t>values % sizeof(double):
        return fail(api.PYPOOL_BAD_BUFFER, "kernel_weights[%d] is not aligned to 8 bytes", axis)
    for tap in range(count):
        magnitude += fabs(values[tap])
        if not isfinite(magnitude):
            return fail(
                api.PYPOOL_BAD_PARAMETER,
                "kernel_weights[%d][%jd] is %g, but the weights and their sum must be finite",
                axis, tap, values[tap],
            )
    plan.tap_weights[axis] = new_tap_weights(values, count)
    if plan.tap_weights[axis] == NULL:
        return fail(api.PYPOOL_NO_MEMORY, "could not allocate %jd weights", count)
    return api.PYPOOL_OK


cdef public int pp_make_tables(Handle* plan) noexcept nogil:
    cdef int axis, status = api.PYPOOL_OK
    if plan.params.footprint != NULL:
        status = make_footprint(plan)
    for axis in range(3):
        if not status and plan.params.kernel_weights[axis] != NULL:
            status = make_tap_weights(plan, axis)
    return status
