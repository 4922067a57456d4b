"""List a window's taps, for the loops that treat boxes and footprints alike."""

from libc.stdint cimport int64_t

from core.job cimport Job
from core.taps cimport has_tap


cdef inline bint is_tap(const Job* job, const int64_t* tap) noexcept nogil:
    """Whether the window has a tap at these three coordinates, which may lie outside its box."""
    cdef int number
    for number in range(3):
        if not 0 <= tap[number] < job.axes[number].kernel:
            return False
    return job.footprint == NULL or has_tap(job.footprint, tap)


cdef inline int64_t list_taps(
    const Job* job, const int64_t* pitches, int number, int64_t shift, int64_t* offsets
) noexcept nogil:
    """Writes the offsets of taps from their window's first cell, in C order, and gives how many.

    Neighbouring taps along each axis lie `pitches` apart. Unless `shift` is 0, it lists only the
    taps that have no other so many places on along axis `number`. When a window moves on by n
    taps, those for n are the ones that have entered, and those for -n are the ones that leave.
    """
    cdef int64_t tap[3]
    cdef int64_t depth, height, width, count = 0
    for depth in range(job.axes[0].kernel):
        for height in range(job.axes[1].kernel):
            for width in range(job.axes[2].kernel):
                tap[0], tap[1], tap[2] = depth, height, width
                if not is_tap(job, tap):
                    continue
                tap[number] += shift
                if not (shift and is_tap(job, tap)):
                    offsets[count] = depth * pitches[0] + height * pitches[1] + width * pitches[2]
                    count += 1
    return count


cdef inline int64_t most_moved_taps(const Job* job, int number, int64_t shift) noexcept nogil:
    """A bound on what list_taps gives for a `shift` or its negative."""
    cdef int64_t taps = job.axes[0].kernel * job.axes[1].kernel * job.axes[2].kernel
    if job.footprint == NULL:
        return taps // job.axes[number].kernel * min(shift, job.axes[number].kernel)
    return min(shift * job.footprint.runs_along[number], job.footprint.taps)
