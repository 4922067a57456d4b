# Choose the type of the mask that a job writes.

from libc.stdint cimport INT32_MAX, INT64_MAX, int64_t

from core.cells cimport (
    ABSENT, BFLOAT16, FLOAT16, FLOAT32, INT32, INT64, UINT16, UINT64, UINT8, is_floating,
    is_unsigned, limit_of,
)
from core.edges cimport has_short_window
from core.geometry cimport pp_find_empty_window
from core.job cimport MASK, Job, is_elementwise, is_written
from core.options cimport Missing
from core.planner.planner cimport (
    ACCEPTED, MASK_TOO_NARROW, MASK_UNSIGNED, STORED_MASK, WITHOUT_MASK, Request, Verdict,
    count_changed_axes, verdict,
)

# From core/planner/special_values.pxi: pads_with_constant


cdef int64_t largest_index(int type) noexcept nogil:
    """The type holds every whole number from 0 to this one."""
    if type in (INT64, UINT64):
        return INT64_MAX
    if not is_floating(type):
        return <int64_t>limit_of(type, True) - 1
    return <int64_t>1 << (
        8 if type == BFLOAT16 else 11 if type == FLOAT16 else 24 if type == FLOAT32 else 53
    )


cdef int compact_mask_type(const Request* request) noexcept nogil:
    """The type for tap numbers and for "no winner", or ABSENT if indices would be no larger."""
    cdef double taps = request.terms if request.rank == 0 else 1
    cdef int number
    for number in range(request.rank):
        if request.axes[number].listed:  # the length of a range is not known yet
            return ABSENT
        taps *= request.axes[number].kernel
    if taps > 0xFFFF or count_changed_axes(request) > 3:
        return ABSENT
    return UINT8 if taps <= 0xFF else UINT16


cdef bint may_lack_winner(const Request* request, const Job* job) noexcept nogil:
    cdef const Missing* missing = &job.missing
    cdef int number
    for number in range(request.rank):
        if not request.axes[number].pad_mode and pp_find_empty_window(&request.axes[number]) >= 0:
            return True
        if request.footprint != NULL and has_short_window(&request.axes[number]):
            return True
    if request.has_where or pads_with_constant(request):
        return True
    return missing.omit_nan or missing.has_nodata or missing.min_count > 1


cdef Verdict choose_mask_type(const Request* request, Job* job) noexcept nogil:
    """Writes job.mask_type and job.compact_mask, for a job that has its special values."""
    cdef int64_t indices = request.terms if request.rank == 0 else 1
    cdef int number
    job.mask_type, job.compact_mask = ABSENT, False
    if request.mask == WITHOUT_MASK or not is_written(job, MASK):
        return verdict(ACCEPTED)
    if request.mask == STORED_MASK and compact_mask_type(request) != ABSENT:
        # A term's number is the same in both kinds of mask.
        job.mask_type, job.compact_mask = compact_mask_type(request), not is_elementwise(job)
        return verdict(ACCEPTED)
    for number in range(request.rank):
        indices *= request.axes[number].length
    if request.mask == STORED_MASK or request.mask_type == ABSENT:
        job.mask_type = INT32 if indices - 1 <= INT32_MAX else INT64
        return verdict(ACCEPTED)
    job.mask_type = request.mask_type
    if indices - 1 > largest_index(job.mask_type):
        return Verdict(MASK_TOO_NARROW, indices - 1, largest_index(job.mask_type), NULL)
    if is_unsigned(job.mask_type) and may_lack_winner(request, job):
        return verdict(MASK_UNSIGNED)
    return verdict(ACCEPTED)
