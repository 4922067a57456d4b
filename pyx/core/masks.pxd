"""Reading masks."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from cells cimport INT32, INT64, UINT8, UINT16, read_cell
from job cimport Buffers, Job

cdef extern from *:
    """
    #define pp_check_mask PP_JOIN(pp_check_mask_, PP_ISA)
    """

cdef enum:
    CHECKED_AT_ONCE = 512

# mask_check.pyx
cdef extern int64_t pp_check_mask(
    const Job* job, const Buffers* buffers, int share, int shares, char* scratch
) noexcept nogil


cdef inline void check_mask_first(Job* job) noexcept nogil:
    """Call it once the job's own scratch is known."""
    job.check = pp_check_mask
    job.scratch_bytes = max(job.scratch_bytes, 8 * CHECKED_AT_ONCE * <int64_t>sizeof(double))


cdef inline int64_t mask_entry(const char* mask, int type, int64_t at) noexcept nogil:
    """The mask must be pypool's own, or have passed pp_check_mask."""
    if type == UINT8:
        return (<const uint8_t*>mask)[at]
    if type == UINT16:
        return (<const uint16_t*>mask)[at]
    if type == INT32:
        return (<const int32_t*>mask)[at]
    if type == INT64:
        return (<const int64_t*>mask)[at]
    return <int64_t>read_cell(mask, type, at)
