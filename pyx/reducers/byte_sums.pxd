"""The jobs on bytes that integer_mean.pxd does in lanes of 16 bits, its quickest."""

from core.cells cimport UINT16, UINT8
from core.job cimport Job, declared_taps
from core.missing cimport skips_cells
from core.operations cimport AVERAGE, SUM

cdef enum:
    # Up to this divisor, a product of two 16-bit reciprocals gives quotients at most 1 too small.
    LARGEST_DIVISOR = 127
    MOST_SUMMED_BYTES = 0xFFFF // 0xFF


cdef inline bint has_sums_of_16_bits(const Job* job) noexcept nogil:
    """Those lanes give the means of bytes as bytes, and their sums as uint16."""
    if job.source_type != UINT8 or skips_cells(job):
        return False
    if job.operation == SUM:
        return job.target_type == UINT16 and declared_taps(job) <= MOST_SUMMED_BYTES
    if job.operation != AVERAGE or job.options.average.divisor:
        return False
    return job.target_type == UINT8 and declared_taps(job) <= LARGEST_DIVISOR
