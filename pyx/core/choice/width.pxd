"""Which jobs take the widest vectors."""

from core.cells cimport size_of
from core.job cimport Axis, Job, real_taps
from core.operations cimport EXTREMUM_BACKWARD, LP, MODE, QUANTILE
from loops.across_planes.choice cimport suits_across_planes
from loops.backward.mask_choice cimport NOT_GATHERED, mask_gather_form

cdef enum:
    SHORTEST_WIDE_ROW = 16  # outputs, of vectors of 64 bytes
    MANY_CHANNELS = 96


cdef inline bint suits_wide_vectors(const Job* job) noexcept nogil:
    """Their loads straddle cache lines, which loses where memory rather than arithmetic binds."""
    cdef const Axis* axes = &job.axes[0]
    if job.operation in (LP, QUANTILE, MODE) or suits_across_planes(job):
        return True
    if job.operation == EXTREMUM_BACKWARD:
        return mask_gather_form(job, 16) != NOT_GATHERED and axes[2].kernel > axes[2].stride
    return axes[2].outputs * job.inner >= SHORTEST_WIDE_ROW and (
        size_of(job.source_type) <= 2 or job.inner >= MANY_CHANNELS
        or real_taps(job) >= 2.0 * axes[0].stride * axes[1].stride * axes[2].stride
    )
