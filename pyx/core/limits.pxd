"""Calls that would need unreasonable time or memory. docs/functions.md has these limits."""

from libc.stdint cimport INT32_MAX

from core.job cimport Axis
from core.operations cimport MODE, QUANTILE
from core.windows cimport extent_of, overhang_of


cdef inline const char* exceeded_limit(
    const Axis* axes, int count, double planes, int operation, bint first_tie
) noexcept nogil:
    """What is wrong with these windows, or NULL."""
    cdef bint orders = operation in (QUANTILE, MODE), may_slide = True
    cdef double cells = 1, padded = 1, block = 1, visits = planes, share = 1, length, new
    cdef const Axis* axis
    cdef int number
    for number in range(count):
        axis, length = &axes[number], axes[number].length
        cells, visits = cells * length, visits * axis.outputs * axis.kernel
        if axis.pad_mode or orders:
            length += axis.before + max(axis.after, overhang_of(axis) * orders)
        padded *= length
        block *= min(length, 8.0 * extent_of(axis)) if axis.outputs > 1 else extent_of(axis)
        if may_slide:
            new = <double>axis.stride / axis.kernel + <double>axis.dilation / axis.outputs
            share = min(share, new)
        may_slide = may_slide and not (first_tie and axis.kernel > 1)
    if padded > max(2.0**26, 64 * cells):
        return "the padding makes a plane over 64 times as large, and over 2^26 cells"
    if orders and block > INT32_MAX:
        return "a window, or 8 windows' length where they overlap, spans 2^31 cells or more"
    if orders and visits * share > max(2.0**34, 4096 * planes * cells):
        return "the windows would visit each cell over 4096 times, and over 2^34 cells in all"
    return NULL
