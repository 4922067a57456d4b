"""Plan the windows of one axis, by the size arithmetic of core/geometry.pyx."""

from libc.stdint cimport INT32_MAX, int64_t

from core.edges cimport pad_axis
from core.geometry cimport pp_adaptive_axis, pp_count_windows, pp_find_empty_window, pp_same_padding
from core.job cimport NO_PAD_MODE, Axis
from core.planner.planner cimport (
    ACCEPTED, CAUSAL_PADDING, EMPTY_WINDOW, EXTENT_TOO_LARGE, GIVEN_PADDING, NO_OUTPUT,
    SAME_LOWER_PADDING, TOO_MANY_UNITS, Verdict, verdict,
)
from core.windows cimport extent_of

cdef enum:
    UNIT_BITS = 60  # positions in units must stay well inside 64 bits


cdef public Verdict pp_plan_sliding_axis(
    Axis* axis, int padding, int rounding, bint allows_empty_windows
) noexcept nogil:
    cdef int64_t extent = extent_of(axis)
    if extent > INT32_MAX:
        return Verdict(EXTENT_TOO_LARGE, extent, INT32_MAX, NULL)
    if padding == CAUSAL_PADDING:
        axis.before, axis.after = extent - 1, 0
    elif padding != GIVEN_PADDING:
        pp_same_padding(
            axis.length, extent, axis.stride, padding == SAME_LOWER_PADDING, &axis.before,
            &axis.after,
        )
    if not (axis.before or axis.after):
        axis.pad_mode = NO_PAD_MODE
    # The padding of an edge mode counts as cells, both in rounding and in finding empty windows.
    cdef Axis padded = axis[0]
    pad_axis(&padded, False)
    axis.outputs = padded.outputs = pp_count_windows(
        rounding, padded.length, extent, axis.stride, padded.before, padded.after
    )
    if axis.outputs < 1:
        return Verdict(NO_OUTPUT, extent, axis.before + axis.length + axis.after, NULL)
    cdef int64_t empty = -1 if allows_empty_windows else pp_find_empty_window(&padded)
    return verdict(ACCEPTED) if empty < 0 else Verdict(EMPTY_WINDOW, empty, 0, NULL)


cdef public Verdict pp_plan_adaptive_axis(
    Axis* axis, int64_t length, int64_t outputs, bint by_area
) noexcept nogil:
    cdef int64_t most = <int64_t>1 << UNIT_BITS
    if length > most // outputs:
        return Verdict(TOO_MANY_UNITS, 0, most, NULL)
    pp_adaptive_axis(axis, length, outputs)
    axis.weighs_area = by_area and axis.adaptive
    return verdict(ACCEPTED)
