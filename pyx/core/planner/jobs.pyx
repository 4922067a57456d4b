"""Plan a job and its gradient: the types, the special values, the mask and the limits."""

from libc.string cimport memset

from core.cells cimport ABSENT, BOOL
from core.job cimport Job, is_elementwise, reads_x
from core.operations cimport (
    AVERAGE, AVERAGE_BACKWARD, MASK_IN_RANGE, MASK_IN_WINDOW, NO_STAND_IN, OPERATIONS, SUM, X_AND_Y,
    Operation,
)
from core.options cimport none_missing
from core.planner.planner cimport (
    ACCEPTED, FOOTPRINT_NOT_TAKEN, NEGATIVE_WEIGHTS, RANGES_NOT_TAKEN, WEIGHTS_NOT_TAKEN, Request,
    Verdict, result_type, verdict,
)

# From core/planner/special_values.pxi: choose_special_values
# From core/planner/mask_types.pxi: choose_mask_type
# From core/planner/limits.pxi: check_limits

include "core/planner/special_values.pxi"
include "core/planner/mask_types.pxi"
include "core/planner/limits.pxi"


cdef Verdict check_windows(const Request* request) noexcept nogil:
    """Refuses a footprint, ranges or weights where the operation has no meaning for them."""
    cdef const Operation* row = &OPERATIONS[request.operation]
    cdef bint is_gradient = request.operation == AVERAGE_BACKWARD
    cdef bint is_mean = request.operation == AVERAGE
    cdef int number
    if is_gradient:
        is_mean = not request.options.average.divisor  # a sum's gradient has the divisor 1
    # A mask says which cells took part, so those who read one need only the box.
    cdef bint takes_any = row.stand_in != NO_STAND_IN or row.mask in (MASK_IN_WINDOW, MASK_IN_RANGE)
    if request.footprint != NULL and not takes_any:
        return verdict(FOOTPRINT_NOT_TAKEN)
    for number in range(request.rank):
        if request.axes[number].listed and not takes_any:
            return verdict(RANGES_NOT_TAKEN)
        if request.axes[number].weights == NULL:
            continue
        if not (row.adds or is_gradient):
            return verdict(WEIGHTS_NOT_TAKEN)
        if is_mean and request.axes[number].weights.has_negative:
            return verdict(NEGATIVE_WEIGHTS)
    return verdict(ACCEPTED)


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
    job.weights_type = request.weights_type
    cdef Verdict result = check_windows(request)
    if result.cause == ACCEPTED:
        result = choose_special_values(request, job)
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
        job.missing, job.where_type, job.footprint = none_missing(), ABSENT, NULL
    job.missing.has_fill = job.missing.avoids = job.missing.fill_is_hidden = False
    job.x_type = x_type if reads_x(job) else ABSENT
    job.y_type = job.target_type if OPERATIONS[gradient].reads == X_AND_Y else ABSENT
