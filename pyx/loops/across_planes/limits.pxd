"""What the loop in across_planes.pxi shares with its conditions in core/choice/."""

from core.job cimport Job, input_pixels, output_pixels, real_taps


cdef inline bint has_one_window(const Job* job) noexcept nogil:
    """Whether each plane is a single row, which one window covers."""
    return output_pixels(job) == 1 and real_taps(job) == input_pixels(job) == job.axes[2].length
