"""Read nodata, fill and pad_value into a job that has its types, by Python's rules."""

from libc.math cimport isinf, isnan
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from capi.plan cimport fail
from core.cells cimport BOOL, UINT64, is_floating, limit_of, size_of, wide
from core.job cimport Job, Missing
from core.missing cimport bits_at, bits_of, value_of
from core.operations cimport AVERAGE, COUNT, QUANTILE, SUM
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
    cdef bint carries = missing.has_nodata and carry_over(
        missing.nodata, type, &carried, job.target_type
    )
    missing.has_fill = carries or params.fill != NULL
    missing.fill = carried * carries
    if params.fill != NULL:
        missing.fill = read_bits(params.fill, job.target_type)
    missing.avoids = carries and operation in (AVERAGE, QUANTILE) and job.target_type != BOOL
    missing.avoided = carried * missing.avoids
    if missing.has_fill:
        return api.PYPOOL_OK
    if missing.has_nodata:
        return fail(
            api.PYPOOL_BAD_PARAMETER, "nodata is %.17g, which output_dtype cannot hold: set fill",
            value_of(missing.nodata, type),
        )
    if not is_floating(job.target_type) and missing.min_count + params.takes_where > 1:
        return fail(
            api.PYPOOL_BAD_PARAMETER, "under takes_where, min_count or ddof a window may have too "
            "few cells, and an integer result has no NaN to say so: set fill or nodata",
        )
    return api.PYPOOL_OK
