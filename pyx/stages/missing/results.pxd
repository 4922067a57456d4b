"""From the totals and counts of a block's windows to its results: see results.pyx."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from core.cells cimport ABSENT, UINT8
from core.job cimport GAPS, TARGET, Job
from core.operands cimport Operands
from core.tiles cimport Tile
from stages.boxes cimport Operand, corner_of, lies_dense, operand_of, store_box
from stages.missing.marking cimport flag_other_cells, test_for_value

cdef extern from *:
    """
    #define pp_list_window_sizes PP_JOIN(pp_list_window_sizes_, PP_ISA)
    #define pp_flag_gaps PP_JOIN(pp_flag_gaps_, PP_ISA)
    #define pp_divide_totals PP_JOIN(pp_divide_totals_, PP_ISA)
    #define pp_write_means PP_JOIN(pp_write_means_, PP_ISA)
    #define pp_finish_results PP_JOIN(pp_finish_results_, PP_ISA)
    """

# What the size of a window is measured in: its real cells, the weight of their taps, or the weight
# of its taps on those cells and on the declared padding.
cdef enum:
    REAL_CELLS, REAL_WEIGHT, DECLARED_WEIGHT

# The dense outputs of a block. Each array has `count` entries.
cdef struct Results:
    int64_t count
    char* values  # as they were computed
    int value_type
    char* finished  # in the target's type; it may be `values`
    bint has_gaps
    char* enough  # true for each output that is not a gap; it is written only if has_gaps
    char* flags  # scratch

# Writes the size that each window in a box of outputs has if no cell is missing.
cdef extern void list_window_sizes "pp_list_window_sizes"(
    double* sizes, const Job* job, const Tile* outputs, int measure
) noexcept nogil
# Makes a gap of each output whose count is below `least`.
cdef extern void flag_gaps "pp_flag_gaps"(
    Results* results, const double* counts, int64_t least
) noexcept nogil
# Turns results.values from totals into the job's sums or means. Totals in float64 were divided by
# `scale`, to keep them finite.
cdef extern void divide_totals "pp_divide_totals"(
    const Job* job, Results* results, const double* counts, double scale
) noexcept nogil
# Writes the means of a run of totals that have one divisor, for a job without gaps. The totals are
# UINT16, INT32, FLOAT64 or INT128, and stay as they are.
cdef extern void write_means "pp_write_means"(
    const Job* job, char* means, const char* totals, int total_type, int64_t count, double divisor
) noexcept nogil
# The last step. It writes results.finished, and gives NO_FAULT or the first result that is refused.
cdef extern int64_t finish_results "pp_finish_results"(
    const Job* job, Results* results
) noexcept nogil


cdef inline char* place_in_result(
    const Job* job, const Operands* operands, int role, const Tile* outputs
) noexcept nogil:
    """Where a box of one of the job's results lies, or NULL if it is not dense there."""
    cdef Operand operand = operand_of(job, operands, role)
    if operands == NULL or operand.type == ABSENT or not lies_dense(&operand, outputs):
        return NULL
    return corner_of(&operand, outputs)


cdef inline void store_result(
    const Job* job, const Operands* operands, int role, const Tile* outputs, const char* dense
) noexcept nogil:
    """Copies a box into one of the job's results, unless it was written in place."""
    cdef Operand operand = operand_of(job, operands, role)
    if operand.type != ABSENT and dense != place_in_result(job, operands, role, outputs):
        store_box(&operand, outputs, dense, outputs)


cdef inline void store_results(
    const Job* job, const Operands* operands, const Tile* outputs, const Results* results
) noexcept nogil:
    """Stores the finished values, and the flags of the gaps if the job has that result."""
    store_result(job, operands, TARGET, outputs, results.finished)
    if job.gaps_type == ABSENT:
        return
    if results.has_gaps:
        flag_other_cells(results.flags, results.enough, results.count, test_for_value(1, UINT8))
    else:
        memset(results.flags, 0, results.count)
    store_result(job, operands, GAPS, outputs, results.flags)
