# The calls that would need unreasonable time or memory. The manual lists these limits.

from libc.stdint cimport INT32_MAX

from core.job cimport Axis
from core.operations cimport OPERATIONS, STOCHASTIC
from core.planner.planner cimport (
    ACCEPTED, UNREASONABLE, Request, Verdict, count_changed_axes, verdict,
)
from core.taps cimport Footprint
from core.windows cimport extent_of, overhang_of


cdef const char* exceeded_rank(const Request* request) noexcept nogil:
    """The Python layer pools more than three axes in steps, which these cannot be."""
    cdef int number
    if count_changed_axes(request) <= 3:
        return NULL
    if request.operation == STOCHASTIC:
        return "stochastic pooling draws from windows over 3 axes at most"
    for number in range(request.rank):
        if request.axes[number].weighs_area:
            return "area pooling changes 3 axes at most"
        if request.axes[number].weights != NULL:
            return "a kernel with Weights changes 3 axes at most"
        if request.axes[number].listed:
            return "a kernel with Ranges changes 3 axes at most"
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
        if axis.listed:  # bounds.pyx counts the visits, once the bounds are known
            continue
        length = axis.length
        cells, visits = cells * length, visits * axis.outputs * axis.kernel
        if sorts or request.footprint != NULL:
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
    if request.footprint != NULL and request.options.mode.first_tie:
        new_share = 1
    if padded > max(2.0**26, 64 * cells):
        return "the padding makes a plane over 64 times as large, and over 2^26 cells"
    if sorts and block > INT32_MAX:
        return "a window, or 8 windows' length where they overlap, spans 2^31 cells or more"
    if sorts and visits * new_share > max(2.0**34, 4096 * request.planes * cells):
        return "the windows would visit each cell over 4096 times, and over 2^34 cells in all"
    return NULL


cdef const char* exceeded_steps(const Request* request) noexcept nogil:
    """Why a footprint or weights would take too long, or NULL.

    A window takes a step for each run of its footprint, or for each of its weights.
    """
    cdef const Footprint* footprint = request.footprint
    cdef double cells = request.planes, windows = request.planes, steps = 0, most = 2.0**38
    cdef bint has_weights = False
    cdef int number
    for number in range(request.rank):
        cells *= request.axes[number].length
        windows *= request.axes[number].outputs
        steps += 0 if request.axes[number].listed else request.axes[number].kernel
        has_weights = has_weights or request.axes[number].weights != NULL
    if footprint == NULL and not has_weights:
        return NULL
    if footprint != NULL:
        steps = 1
        for number in range(3):  # the runs lie along the axis that is fastest in memory
            if footprint.shape[number] > 1:
                steps = max(steps, footprint.runs_along[number])
        if <double>footprint.length_count * footprint.shape[2] > 2.0**26:
            return "the footprint's width times its number of run lengths is over 2^26"
    if OPERATIONS[request.operation].sorts:
        most = 2.0**34
    if steps * windows > max(most, 4096 * cells):
        return (
            "the kernel's runs or weights would take over 4096 steps for each cell, and over 2^38 "
            "in all, or 2^34 for a quantile or a mode"
        )
    return NULL


cdef Verdict check_limits(const Request* request) noexcept nogil:
    cdef const char* reason = exceeded_rank(request)
    if reason == NULL:
        reason = exceeded_size(request)
    if reason == NULL:
        reason = exceeded_steps(request)
    return verdict(ACCEPTED) if reason == NULL else Verdict(UNREASONABLE, 0, 0, reason)
