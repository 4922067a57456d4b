"""What the loop in permuted.pxi shares with its conditions in core/choice/."""

from core.job cimport Job, input_pixels, output_pixels

cdef enum:
    MOST_PERMUTED_ROWS = 32  # in a window
    LARGEST_PERMUTED_PLANE = 48 * 48  # pixels, so that its table stays in the first-level cache


cdef inline bint permutes_whole_planes(const Job* job) noexcept nogil:
    """Whether a patch is a whole plane. Otherwise it lies under one row of outputs."""
    return max(input_pixels(job), output_pixels(job)) <= LARGEST_PERMUTED_PLANE
