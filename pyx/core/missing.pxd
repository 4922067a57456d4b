"""Missing cells: which jobs have them, and which of those need the stage in stages/missing/.

A cell is missing if it is NaN under omit_nan, equals nodata, or is excluded by `where`. A reducer
that counts its cells finds the first two kinds in its own lanes, which saves a pass over them.

A gap is an output that has no value: its window has too few cells, or it would be NaN in an integer
type. It gets `fill`. Without a fill it is NaN, and an integer result is refused.
"""

from libc.math cimport NAN, fabs, isinf
from libc.stdint cimport INT64_MIN, int64_t

from core.bits cimport bits_of, value_of
from core.cells cimport ABSENT, FLOAT64, UINT64, is_floating, size_of
from core.job cimport (
    Job, declared_taps, has_ranges, has_weighted_windows, has_weightless_taps, is_backward,
    needs_128_bits, omits_nan, weighs_taps,
)
from core.operations cimport NEVER_WINS, NO_STAND_IN, OPERATIONS, PRESENCE_FLAG, Operation
from core.options cimport Missing


cdef inline int64_t nan_in(const Job* job, int type) noexcept nogil:
    """The bits of NaN in a floating type, or of NaT if the job's cells are times."""
    return INT64_MIN if job.missing.has_nat and not is_floating(type) else bits_of(NAN, type)


cdef inline bint can_fill(const Job* job) noexcept nogil:
    """Whether the result has any value with which to mark a gap."""
    return job.missing.has_fill or job.missing.has_nat or is_floating(job.target_type)


cdef inline int64_t fill_of(const Job* job) noexcept nogil:
    return job.missing.fill if job.missing.has_fill else nan_in(job, job.target_type)


cdef inline double nodata_of(const Job* job) noexcept nogil:
    """The value of nodata. As a stand-in among widened integers, it may lie outside their type."""
    if is_floating(job.cell_type) or job.cell_type == UINT64:
        return value_of(job.missing.nodata, job.cell_type)
    return job.missing.nodata


cdef inline bint may_miss_cells(const Job* job) noexcept nogil:
    if job.where_type != ABSENT or job.missing.has_nodata:
        return True
    return job.missing.omit_nan and (job.missing.has_nat or is_floating(job.cell_type))


cdef inline bint skips_cells(const Job* job) noexcept nogil:
    """Whether a reducer must count the cells of each window."""
    return omits_nan(job) or job.missing.has_nodata or job.missing.min_count != 1


cdef inline bint has_gaps_only_at_borders(const Job* job) noexcept nogil:
    """Whether min_count matters only where a window reaches into the padding."""
    cdef const Operation* row = &OPERATIONS[job.operation]
    if not (row.adds or row.stand_in == NEVER_WINS):  # the other loops count cells in any case
        return False
    if job.axes[0].adaptive or job.axes[1].adaptive or job.axes[2].adaptive or has_ranges(job):
        return False
    if has_weighted_windows(job) or job.footprint != NULL or job.weights_type != ABSENT:
        return False
    if may_miss_cells(job) or job.missing.avoids:
        return False
    return 1 < job.missing.min_count <= declared_taps(job)


cdef inline bint lanes_round_cells(const Job* job) noexcept nogil:
    """Whether the cells are 64-bit integers that the reducer reads as float64."""
    if OPERATIONS[job.operation].reads_wide_integers:
        return False
    return size_of(job.cell_type) == 8 and not is_floating(job.cell_type)


cdef inline bint rounds_floats(const Job* job) noexcept nogil:
    """Whether the results are computed as floats, which may be NaN, but stored as integers."""
    cdef const Operation* row = &OPERATIONS[job.operation]
    if is_floating(job.target_type) or not row.blends:
        return False
    if job.options.average.has_weights and row.must_fit:
        return True
    return is_floating(job.cell_type) or not (row.adds or row.sorts)


cdef inline bint must_fit(const Job* job) noexcept nogil:
    """Whether a result that is out of range is refused. Any other integer result saturates."""
    return OPERATIONS[job.operation].must_fit and not is_floating(job.target_type)


cdef inline bint lanes_hold(int64_t bits, int type) noexcept nogil:
    """Whether float64 lanes can give this value of a result exactly."""
    return is_floating(type) or fabs(value_of(bits, type)) < 2.0**50


cdef inline bint lanes_can_avoid(const Job* job) noexcept nogil:
    """Whether a reducer can itself keep its results away from the avoided value."""
    cdef int type = job.target_type
    if must_fit(job):  # an exact result must be refused, and not moved
        return False
    if not is_floating(type):
        return lanes_hold(job.missing.avoided, type)
    # A sum that overflowed is infinite until the overflow pass, and must not be moved before that.
    return size_of(type) > 2 and not isinf(value_of(job.missing.avoided, type))


cdef inline bint lanes_handle_missing(const Job* job) noexcept nogil:
    """Whether a reducer that counts its cells can do all that the stage would."""
    if needs_128_bits(job) or has_weighted_windows(job):
        return False
    if job.missing.has_nodata and lanes_round_cells(job):
        return False
    if job.missing.avoids and not lanes_can_avoid(job):
        return False
    return lanes_hold(job.missing.fill, job.target_type)


cdef inline bint blends_target(const Job* job) noexcept nogil:
    return job.options.blend.keep != 0 or job.options.blend.scale != 1


cdef inline bint needs_missing_stage(const Job* job) noexcept nogil:
    """Whether the job needs that stage even if it has no edge mode."""
    cdef const Operation* row = &OPERATIONS[job.operation]
    cdef const Missing* missing = &job.missing
    if job.where_type != ABSENT or job.gaps_type != ABSENT or missing.has_nat:
        return True
    if job.weights_type != ABSENT or missing.misses_padding:
        return True
    if row.stand_in == NO_STAND_IN:
        return False
    if has_weightless_taps(job) and not job.options.average.divisor:
        return True  # a window may have no weight, and so be a gap
    if is_backward(job):
        if job.footprint != NULL or (weighs_taps(job) and blends_target(job)):
            return True  # no loop does these by itself
        return missing.omit_nan or missing.has_nodata or missing.min_count > 1
    if row.stand_in == PRESENCE_FLAG or row.sorts or rounds_floats(job):
        return True
    if row.stand_in == NEVER_WINS:  # its reducer can pass over NaN, but does no more than that
        if omits_nan(job) and missing.has_fill:
            return True
        if omits_nan(job) and job.cell_type == FLOAT64 and not job.options.extremum.fill_lowest:
            return True  # the stage is twice as quick as the one variant that omits
        return missing.has_nodata or missing.min_count > 1
    return skips_cells(job) and not lanes_handle_missing(job)
