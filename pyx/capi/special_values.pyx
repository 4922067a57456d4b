"""Read nodata, fill and pad_value into a job that has its types, by Python's rules."""

from libc.math cimport isinf, isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from capi.plan cimport fail
from core.cells cimport BOOL, UINT64, is_floating, is_unsigned, limit_of, size_of, wide
from core.job cimport Job, Missing
from core.missing cimport bits_at, bits_of, value_of
from core.operations cimport AVERAGE, COUNT, QUANTILE, SUM, VARIANCE
from pypool cimport capi as api


cdef int64_t read_bits(const void* given, int type) noexcept nogil:
    cdef int64_t cell = 0
    memcpy(&cell, given, min(size_of(type), 8))  # it need not be aligned
    return bits_at(&cell, type)


cdef bint carry_over(int64_t bits, int type, int64_t* carried, int target_type) noexcept nogil:
    """Gives whether the target's type holds the value."""
    cdef double value = value_of(bits, type)
    cdef wide whole = <wide><size_t>bits if type == UINT64 else <wide>bits
    if is_floating(target_type):
        carried[0] = bits_of(value, target_type)
        return isinf(value) or not isinf(value_of(carried[0], target_type))
    if is_floating(type):
        if not abs(value) < 1e30 or <double><wide>value != value:
            return False
        whole = <wide>value
    carried[0] = <int64_t>whole
    return <wide>limit_of(target_type, False) <= whole < <wide>limit_of(target_type, True)


cdef bint sum_may_read_as_gap(const Job* job) noexcept nogil:
    """With a min_count of 0 there are no gaps, and positive cells never add up to 0."""
    cdef bint all_positive = is_unsigned(job.source_type) and job.options.missing.nodata == 0
    return job.options.missing.min_count > 0 and not all_positive


cdef public int pp_choose_special_values(const api.pypool_params* params, Job* job) noexcept nogil:
    cdef Missing* missing = &job.options.missing
    cdef int type = job.source_type, operation = job.operation
    cdef int64_t carried = 0
    missing.min_count = max(params.min_count, 0 if operation == SUM else params.ddof + 1)
    if params.pad_value != NULL:
        job.options.pad_value = read_bits(params.pad_value, type)
    if params.nodata != NULL:
        missing.nodata = read_bits(params.nodata, type)
        missing.has_nodata = not isnan(value_of(missing.nodata, type))
        job.options.omit_nan |= not missing.has_nodata
    if operation == COUNT:
        return api.PYPOOL_OK
    # A variance is not a cell's value, so nodata does not mark its gaps.
    cdef bint marks_gaps = missing.has_nodata and operation != VARIANCE
    cdef bint carries = marks_gaps and carry_over(missing.nodata, type, &carried, job.target_type)
    missing.has_fill = carries or params.fill != NULL
    missing.fill = carried * carries
    if params.fill != NULL:
        missing.fill = read_bits(params.fill, job.target_type)
    if operation == SUM:
        missing.avoids = carries and params.fill == NULL and sum_may_read_as_gap(job)
    else:
        missing.avoids = carries and operation in (AVERAGE, QUANTILE) and job.target_type != BOOL
    missing.avoided = carried * missing.avoids
    if missing.has_fill:
        return api.PYPOOL_OK
    if marks_gaps:
        return fail(
            api.PYPOOL_BAD_PARAMETER, "nodata is %.17g, which output_dtype cannot hold: set fill",
            value_of(missing.nodata, type),
        )
    if not is_floating(job.target_type) and missing.min_count + params.takes_where > 1:
        return fail(
            api.PYPOOL_BAD_PARAMETER, "under takes_where, min_count or ddof a window may have too "
            "few cells, and an integer result has no NaN to say so: set %s",
            <const char*>"fill" if operation == VARIANCE else <const char*>"fill or nodata",
        )
    return api.PYPOOL_OK
