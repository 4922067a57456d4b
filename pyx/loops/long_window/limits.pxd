"""What the loop in long_window.pxi shares with its conditions in core/choice/."""

from core.job cimport Job


cdef inline bint has_adjacent_taps(const Job* job) noexcept nogil:
    """Whether the cells in a row of a window lie side by side in memory."""
    return job.inner == 1 and job.axes[2].dilation == 1
