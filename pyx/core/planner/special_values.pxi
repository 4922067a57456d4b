# Choose nodata, the fill, and the value that results must avoid so that they do not read as gaps.

from libc.math cimport isnan
from libc.stdint cimport int64_t

from core.cells cimport BOOL, is_floating, is_unsigned
from core.job cimport CONSTANT, Job
from core.missing cimport can_fill, must_fit
from core.operations cimport COUNT, OPERATIONS, Operation
from core.options cimport Missing, none_missing
from core.planner.numbers cimport convert_number, no_number
from core.planner.planner cimport (
    ACCEPTED, FILL_NOT_IN_RESULT, GAPS_WITHOUT_FILL, NODATA_NOT_IN_RESULT, NODATA_NOT_IN_X,
    NO_NUMBER, PAD_VALUE_NOT_IN_X, REAL_NUMBER, Number, Request, Verdict, picks_a_cell, verdict,
)


cdef inline bint is_given(Number number) noexcept nogil:
    return number.kind != NO_NUMBER


cdef inline bint is_nan(Number number) noexcept nogil:
    return number.kind == REAL_NUMBER and isnan(number.real)


cdef inline Number given_nodata(const Request* request) noexcept nogil:
    """A nodata of NaN equals no cell. It is only another way to ask for omit_nan."""
    return no_number() if is_nan(request.nodata) else request.nodata


cdef Verdict choose_missing_cells(const Request* request, Job* job) noexcept nogil:
    cdef Missing* missing = &job.missing
    cdef Number nodata = given_nodata(request)
    if not is_given(nodata):
        nodata = request.declared_nodata
    missing.has_nat, missing.where_hides = request.has_nat, request.where_hides
    if request.has_nat or is_floating(job.source_type):
        missing.omit_nan = request.omit_nan or is_nan(request.nodata)
    missing.min_count = request.min_count
    if not OPERATIONS[job.operation].takes_no_cells:
        missing.min_count = max(request.min_count, job.options.variance.ddof + 1)
    missing.has_nodata = is_given(nodata)
    if missing.has_nodata and not convert_number(nodata, job.source_type, &missing.nodata):
        return verdict(NODATA_NOT_IN_X)
    return verdict(ACCEPTED)


cdef bint inherits_fill_value(const Request* request, const Job* job) noexcept nogil:
    """A result of another type has NaN for its gaps, or else is a sum, which may have any value."""
    if not is_given(request.fill_value) or is_given(request.fill):
        return False
    return job.target_type == job.source_type or not (is_floating(job.target_type) or must_fit(job))


cdef Verdict choose_gap_marker(
    const Request* request, const Job* job, Number* marker
) noexcept nogil:
    """Writes the value that marks x's missing cells, if it can mark the result's gaps too."""
    cdef Number nodata = given_nodata(request)
    cdef int64_t bits
    marker[0] = no_number()
    if not OPERATIONS[job.operation].like_cells:
        return verdict(ACCEPTED)
    if not (is_given(nodata) or is_given(request.fill)):
        nodata = request.declared_nodata
    if is_given(nodata) and convert_number(nodata, job.target_type, &bits):
        marker[0] = nodata
    elif is_given(nodata) and not (is_given(request.fill) or request.masked):
        return verdict(NODATA_NOT_IN_RESULT)
    elif inherits_fill_value(request, job):
        if convert_number(request.fill_value, job.target_type, &bits):
            marker[0] = request.fill_value
    return verdict(ACCEPTED)


cdef bint may_equal_marker(const Request* request, const Job* job) noexcept nogil:
    """Whether a real result could come to equal the marker of gaps, and must be kept from it."""
    cdef const Operation* row = &OPERATIONS[job.operation]
    cdef const Missing* missing = &job.missing
    if not row.blends or job.target_type == BOOL:
        return False
    if row.takes_no_cells:
        # A sum is moved or refused only if the marker is in use. Positive cells never add up to 0.
        if is_given(request.fill) or missing.min_count == 0:
            return False
        return not (is_unsigned(job.source_type) and missing.has_nodata and missing.nodata == 0)
    return not (picks_a_cell(job.operation, &job.options) and job.target_type == job.source_type)


cdef Verdict choose_fill(const Request* request, Job* job) noexcept nogil:
    cdef Missing* missing = &job.missing
    cdef Number marker
    cdef Verdict result = choose_gap_marker(request, job, &marker)
    if result.cause != ACCEPTED:
        return result
    if is_given(marker) and may_equal_marker(request, job):
        missing.avoids = convert_number(marker, job.target_type, &missing.avoided)
    cdef Number fill = request.fill if is_given(request.fill) else marker
    missing.has_fill = is_given(fill)
    if missing.has_fill and not convert_number(fill, job.target_type, &missing.fill):
        return verdict(FILL_NOT_IN_RESULT)
    if can_fill(job) or job.operation == COUNT:
        return verdict(ACCEPTED)
    if request.masked:
        missing.has_fill = missing.fill_is_hidden = True
    elif missing.min_count > 1 or (request.has_where and missing.min_count > 0):
        return verdict(GAPS_WITHOUT_FILL)
    return verdict(ACCEPTED)


cdef bint pads_with_constant(const Request* request) noexcept nogil:
    cdef int number
    for number in range(request.rank):
        if request.axes[number].pad_mode == CONSTANT:
            return True
    return False


cdef Verdict choose_special_values(const Request* request, Job* job) noexcept nogil:
    """Writes job.missing and job.pad_value, for a job that has the types of x and of its result."""
    job.missing, job.pad_value = none_missing(), 0
    cdef Verdict result = choose_missing_cells(request, job)
    if result.cause == ACCEPTED:
        result = choose_fill(request, job)
    if result.cause == ACCEPTED and pads_with_constant(request) and is_given(request.pad_value):
        if not convert_number(request.pad_value, job.source_type, &job.pad_value):
            return verdict(PAD_VALUE_NOT_IN_X)
    return result
