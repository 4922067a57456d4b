"""Plan a job and its gradient: the types, the special values, the mask and the limits."""

from libc.string cimport memset

from core.cells cimport ABSENT, BOOL
from core.job cimport Job, is_elementwise, reads_x
from core.operations cimport NO_STAND_IN, OPERATIONS, SUM, X_AND_Y
from core.options cimport none_missing
from core.planner.planner cimport ACCEPTED, Request, Verdict, result_type

# From core/planner/special_values.pxi: choose_special_values
# From core/planner/mask_types.pxi: choose_mask_type
# From core/planner/limits.pxi: check_limits

include "core/planner/special_values.pxi"
include "core/planner/mask_types.pxi"
include "core/planner/limits.pxi"


cdef public Verdict pp_plan_job(const Request* request, Job* job) noexcept nogil:
    memset(job, 0, sizeof(Job))
    job.operation, job.options, job.terms = request.operation, request.options, request.terms
    if job.operation == SUM:  # so that its loops, and its gradient, can be an average's
        job.options.average.divisor = 1
    job.source_type, job.target_type = request.source_type, request.target_type
    if job.target_type == ABSENT:
        job.target_type = result_type(job.operation, job.source_type, &job.options)
    job.x_type = job.source_type if is_elementwise(job) else ABSENT
    job.y_type = ABSENT
    job.where_type = BOOL if request.has_where else ABSENT
    job.gaps_type = BOOL if request.masked else ABSENT
    cdef Verdict result = choose_special_values(request, job)
    if result.cause == ACCEPTED:
        result = choose_mask_type(request, job)
    if result.cause == ACCEPTED:
        result = check_limits(request)
    return result


cdef public void pp_plan_gradient(Job* job, int gradient) noexcept nogil:
    """The gradients have the type of the forward result."""
    cdef int x_type = job.source_type
    job.operation, job.source_type, job.gaps_type = gradient, job.target_type, ABSENT
    if OPERATIONS[gradient].stand_in == NO_STAND_IN:  # a mask already says which cells took part
        job.missing, job.where_type = none_missing(), ABSENT
    job.missing.has_fill = job.missing.avoids = job.missing.fill_is_hidden = False
    job.x_type = x_type if reads_x(job) else ABSENT
    job.y_type = job.target_type if OPERATIONS[gradient].reads == X_AND_Y else ABSENT
