# The totals of a block's windows: its exact sums, or its extrema, before any division or fill.
#
# A total and a count are a window's state. The states of windows that tile a larger one merge into
# its state, which is how a pyramid makes its upper levels.

from libc.math cimport INFINITY, ilogb, ldexp
from libc.stdint cimport int64_t

from core.bits cimport bits_of
from core.cells cimport ABSENT, FLOAT64, INT128
from core.job cimport Job, needs_exact_sums, sum_fits
from core.missing cimport may_miss_cells
from core.operations cimport AVERAGE, EXTREMUM, OPERATIONS, SUM
from stages.missing.loading cimport AS_STORED, REPLACED, WEIGHED, lacks_cells

# From stages/missing/parts.pxi: Parts, load, start_part


cdef int64_t losing_value(const Job* job) noexcept nogil:
    """The bits of the cell that wins no maximum, or no minimum."""
    return bits_of(INFINITY if job.options.extremum.minimum else -INFINITY, job.cell_type)


cdef int type_of_totals(const Job* job, double weight) noexcept nogil:
    """The type that holds the total of cells of this weight, exactly if the result needs that."""
    if not OPERATIONS[job.operation].adds:
        return job.target_type
    if needs_exact_sums(job) and not sum_fits(job.cell_type, weight, 52):
        return INT128
    return FLOAT64


cdef double scale_of_totals(const Job* job, double weight) noexcept nogil:
    """The power of two by which a total of this weight is divided, so that it cannot overflow."""
    if job.cell_type == FLOAT64 and OPERATIONS[job.operation].adds:
        return ldexp(4, ilogb(weight))
    return 1


cdef Job* start_totals(Parts* parts, char* totals, int type, double scale) noexcept nogil:
    if not OPERATIONS[parts.padded.operation].adds:
        return start_part(parts, EXTREMUM, totals, type)
    cdef Job* part = start_part(parts, SUM, totals, type)
    if scale != 1:
        part.operation, part.options.average.divisor = AVERAGE, scale
    return part


cdef void load_terms(Parts* parts) noexcept nogil:
    """Gives a part its cells, with each missing one replaced by the value that changes no total."""
    cdef const Job* job = parts.loader.job
    if job.weights_type != ABSENT:
        load(parts, WEIGHED, 0)
    elif may_miss_cells(job) or lacks_cells(job, &parts.block.cells):
        load(parts, REPLACED, 0 if OPERATIONS[job.operation].adds else losing_value(job))
    else:
        load(parts, AS_STORED, 0)
