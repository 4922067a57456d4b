# The calls that would need unreasonable time or memory. The manual lists these limits.

from libc.stdint cimport INT32_MAX

from core.job cimport Axis
from core.operations cimport OPERATIONS, STOCHASTIC
from core.planner.planner cimport (
    ACCEPTED, UNREASONABLE, Request, Verdict, count_changed_axes, verdict,
)
from core.windows cimport extent_of, overhang_of


cdef const char* exceeded_rank(const Request* request) noexcept nogil:
    """The Python layer pools more than three axes in steps, which these two cannot be."""
    cdef int number
    if count_changed_axes(request) <= 3:
        return NULL
    if request.operation == STOCHASTIC:
        return "stochastic pooling draws from windows over 3 axes at most"
    for number in range(request.rank):
        if request.axes[number].weighs_area:
            return "area pooling changes 3 axes at most"
    return NULL


cdef const char* exceeded_size(const Request* request) noexcept nogil:
    """Why these windows are too large, or NULL if they are not."""
    cdef bint sorts = OPERATIONS[request.operation].sorts, may_slide = True
    cdef double cells = 1, padded = 1, length
    cdef double block = 1  # the cells that a sorting loop must hold at once
    cdef double visits = request.planes  # the taps of all windows
    cdef double new_share = 1  # the least part of a window that is new after a step along an axis
    cdef const Axis* axis
    cdef int number
    for number in range(request.rank):
        axis = &request.axes[number]
        length = axis.length
        cells, visits = cells * length, visits * axis.outputs * axis.kernel
        if sorts:
            length += axis.before + max(axis.after, overhang_of(axis))
        elif axis.pad_mode:
            length += axis.before + axis.after
        padded *= length
        block *= min(length, 8.0 * extent_of(axis)) if axis.outputs > 1 else extent_of(axis)
        if may_slide:
            new_share = min(
                new_share, <double>axis.stride / axis.kernel + <double>axis.dilation / axis.outputs
            )
        # Cells must enter in C order for the first tie to win, so only the slowest axis can slide.
        if request.options.mode.first_tie and axis.kernel > 1:
            may_slide = False
    if padded > max(2.0**26, 64 * cells):
        return "the padding makes a plane over 64 times as large, and over 2^26 cells"
    if sorts and block > INT32_MAX:
        return "a window, or 8 windows' length where they overlap, spans 2^31 cells or more"
    if sorts and visits * new_share > max(2.0**34, 4096 * request.planes * cells):
        return "the windows would visit each cell over 4096 times, and over 2^34 cells in all"
    return NULL


cdef Verdict check_limits(const Request* request) noexcept nogil:
    cdef const char* reason = exceeded_rank(request)
    if reason == NULL:
        reason = exceeded_size(request)
    return verdict(ACCEPTED) if reason == NULL else Verdict(UNREASONABLE, 0, 0, reason)
