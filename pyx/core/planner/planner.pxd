"""The one planner, which turns a caller's explicit parameters into those of a job.

The Python layer calls it for the CPU, for CUDA and for Dask, and the C interface calls it too. It
words no error. It gives a verdict with the numbers, and each caller words that in its own terms.
"""

from libc.stdint cimport int64_t

from core.cells cimport BOOL, FLOAT64, INT64, UINT64, is_floating, is_unsigned, wide
from core.geometry cimport passes_through
from core.job cimport Axis, Job
from core.operations cimport AS_COUNT, AS_MEAN, OPERATIONS, QUANTILE, SAME
from core.options cimport LOWER, Options
from core.taps cimport Footprint

# The causes of a verdict.
cdef enum:
    ACCEPTED
    # On an axis:
    EXTENT_TOO_LARGE  # a window spans `found` cells, but may span `limit`
    NO_OUTPUT  # a window spans `found` cells, but the padded axis has only `limit`
    EMPTY_WINDOW  # every tap of window number `found` falls in the padding
    TOO_MANY_UNITS  # the length times the number of adaptive windows is above `limit`
    # On a job:
    UNREASONABLE  # it would need unreasonable time or memory, for the given `reason`
    NODATA_NOT_IN_X, PAD_VALUE_NOT_IN_X  # x's type cannot hold that value
    FILL_NOT_IN_RESULT  # the result's type cannot hold it
    NODATA_NOT_IN_RESULT  # nor that, and there is no fill to take its place
    GAPS_WITHOUT_FILL  # windows may have too few cells, and an integer result cannot say so
    FOOTPRINT_NOT_TAKEN, WEIGHTS_NOT_TAKEN, RANGES_NOT_TAKEN  # by this operation
    NEGATIVE_WEIGHTS  # of taps, in an average
    MASK_TOO_NARROW  # indices reach `found`, but the mask's type holds them only up to `limit`
    MASK_UNSIGNED  # a window may have no winner, and the mask's type cannot hold -1

cdef public struct Verdict:
    int cause
    int64_t found, limit
    const char* reason

# How the padding of a sliding axis is chosen.
cdef enum:
    GIVEN_PADDING, SAME_PADDING, SAME_LOWER_PADDING, CAUSAL_PADDING

# The mask that a caller wants. A stored one is for pypool's own use, and is compact if it can be.
cdef enum:
    WITHOUT_MASK, STORED_MASK, EXPOSED_MASK

# A special value as the caller gave it, before it has any cell's type.
cdef enum:
    NO_NUMBER, WHOLE_NUMBER, REAL_NUMBER

cdef struct Number:
    int kind
    wide whole
    double real

cdef struct Request:
    int operation
    Options options
    const Axis* axes  # any number of them, which the functions below have planned
    int rank
    const Footprint* footprint  # over the axes that change, or NULL
    double planes  # the product of the lengths of all other axes
    int64_t terms  # of an elementwise operation, which has no axes
    int source_type
    int target_type, mask_type  # ABSENT for the default
    int weights_type  # ABSENT if the cells have no weights
    int mask
    bint omit_nan, has_nat, has_where, where_hides
    bint masked  # the result is a masked array, so its gaps need no value to mark them
    int64_t min_count
    Number nodata, fill, pad_value
    Number declared_nodata  # by x's container; it applies only if there is no nodata
    Number fill_value  # of a masked x, if its user has set one

# In axes.pyx. The first reads the axis's length, kernel, stride, dilation, padding and pad_mode,
# and writes its padding and outputs. Only the legacy frameworks allow empty windows.
cdef extern Verdict plan_sliding_axis "pp_plan_sliding_axis"(
    Axis* axis, int padding, int rounding, bint allows_empty_windows
) noexcept nogil
cdef extern Verdict plan_adaptive_axis "pp_plan_adaptive_axis"(
    Axis* axis, int64_t length, int64_t outputs, bint by_area
) noexcept nogil

# In jobs.pyx. It writes a job's operation, options, types, missing cells and pad_value. The caller
# adds the shape, the footprint and the views, which depend on how the arrays lie in memory.
cdef extern Verdict plan_job "pp_plan_job"(const Request* request, Job* job) noexcept nogil
# In jobs.pyx. It turns a forward job into the job of the operation `gradient`.
cdef extern void plan_gradient "pp_plan_gradient"(Job* job, int gradient) noexcept nogil


cdef inline Verdict verdict(int cause) noexcept nogil:
    return Verdict(cause, 0, 0, NULL)


cdef inline int result_type(int operation, int source_type, const Options* options) noexcept nogil:
    """The type of a result, unless the caller chooses another."""
    cdef int result = OPERATIONS[operation].result
    if result == AS_COUNT:
        return INT64
    if result == SAME or is_floating(source_type) or picks_a_cell(operation, options):
        return source_type
    if result == AS_MEAN or options.average.has_weights:
        return FLOAT64
    return UINT64 if is_unsigned(source_type) and source_type != BOOL else INT64


cdef inline bint picks_a_cell(int operation, const Options* options) noexcept nogil:
    """Whether this is a quantile that never interpolates."""
    return operation == QUANTILE and options.quantile.method >= LOWER


cdef inline int count_changed_axes(const Request* request) noexcept nogil:
    """How many axes have windows other than single cells. A kernel pools three at most."""
    cdef int number, count = 0
    for number in range(request.rank):
        if not passes_through(&request.axes[number]):
            count += 1
    return count
