# How the loops are made to pass over the missing cells of a block.
#
# The loader puts a stand-in in each missing cell, of the kind that the table of operations names.
# Each function here writes the block's values, and finds its gaps.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, isfinite, isnan, ldexp
from libc.stdint cimport int64_t, uint64_t, uint8_t

from core.bits cimport bits_of, magnitude_bits, value_of
from core.cells cimport ABSENT, BOOL, FLOAT64, is_floating, is_unsigned, lowest_finite, size_of
from core.job cimport Job, real_taps, window_weight
from core.missing cimport (
    can_fill, lanes_hold, lanes_round_cells, may_miss_cells, must_fit, needs_missing_stage,
    rounds_floats,
)
from core.operands cimport NO_FAULT, NO_MEMORY
from core.operations cimport (
    NEVER_WINS, OPERATIONS, PRESENCE_FLAG, SORTS_LAST, SPARE_VALUE, Operation,
)
from stages.missing.loading cimport (
    AS_STORED, PRESENCE, REPLACED, WIDENED, lacks_cells, load_cells, loaded_type,
)
from stages.missing.marking cimport (
    FOUND_MISSING, FOUND_STAND_IN, CellTest, flag_other_cells, test_for_nan, test_for_value,
)
from stages.missing.quantiles cimport choose_ranks, interpolate
from stages.missing.results cimport Results, divide_totals

# From stages/missing/parts.pxi: Parts, found_missing, load, run, start_count, start_part
# From stages/missing/divisors.pxi: list_divisors
# From stages/missing/totals.pxi: load_terms, losing_value, scale_of_totals, start_totals
# From stages/missing/stage.pxi: Stage, entry_type, pools_by_totals
# From stages/missing/gaps.pxi: counts_of, find_any, find_gaps_by_count, find_gaps_by_stand_in,
#   find_gaps_by_value, spread_nan, take_other_entries

cdef enum:
    WEIGHTS_EXPONENT = 960  # in a pass that mends an overflow, weights are divided by 2 to this


cdef bint only_values_are_missing(const Stage* stage) noexcept nogil:
    """Whether the block's cells, as they are stored, show by their values which are missing."""
    cdef const Job* job = stage.job
    if job.cell_type == BOOL or job.missing.has_nat or job.where_type != ABSENT:
        return False
    return not lacks_cells(job, &stage.parts.block.cells)


cdef bint only_nodata_is_missing(const Stage* stage) noexcept nogil:
    """Whether the block also has no NaN to look for, so that it may need no marking."""
    return only_values_are_missing(stage) and not is_floating(stage.job.cell_type)


cdef void load_unmarked(Stage* stage) noexcept nogil:
    """Gives the part the cells as they are. Unread, they must be taken to have missing ones."""
    if may_miss_cells(stage.job):
        stage.parts.loader.found = FOUND_MISSING
    load(&stage.parts, AS_STORED, 0)


cdef bint lanes_give_fill(const Stage* stage) noexcept nogil:
    """Whether a reducer that counts its cells can write the job's own fill in the gaps."""
    cdef const Job* job = stage.job
    if stage.results.value_type != job.target_type:
        return False
    if job.missing.misses_padding and not can_fill(job):  # a gap must then be found and refused
        return False
    return lanes_hold(job.missing.fill, job.target_type)


cdef Job* start_main_part(Stage* stage) noexcept nogil:
    """Starts the part that computes the statistic itself."""
    cdef const Job* job = &stage.parts.padded
    cdef const Operation* row = &OPERATIONS[job.operation]
    cdef char* values = stage.results.values
    cdef int type = stage.results.value_type
    cdef bint has_missing = needs_missing_stage(job)
    if row.stand_in == PRESENCE_FLAG:
        return start_count(&stage.parts, values, type, False)
    if has_missing and pools_by_totals(job):
        return start_totals(&stage.parts, values, type, scale_of_totals(job, window_weight(job)))
    if row.sorts:
        type = loaded_type(REPLACED, job.cell_type)
    cdef Job* part = start_part(&stage.parts, job.operation, values, type)
    part.mask_type, stage.parts.arrays.mask = entry_type(stage.job), stage.entries
    if not has_missing:  # it is here for its edges, and its loop deals with any missing cells
        part.missing = job.missing
    elif row.stand_in == SPARE_VALUE and not row.sorts:
        part.missing.min_count, part.missing.has_fill = job.missing.min_count, not is_floating(type)
        if lanes_give_fill(stage) and job.missing.has_fill:
            part.missing.has_fill, part.missing.fill = True, job.missing.fill
    return part


cdef void pool_extremum(Stage* stage) noexcept nogil:
    cdef const Job* job = stage.job
    cdef Parts* parts = &stage.parts
    cdef Results* results = &stage.results
    cdef int64_t loser = losing_value(job)
    cdef CellTest is_loser = test_for_value(loser, job.target_type)
    start_main_part(stage)
    if only_nodata_is_missing(stage) and job.missing.has_nodata and job.missing.nodata == loser:
        load_unmarked(stage)
    elif only_values_are_missing(stage) and not may_miss_cells(job):
        load_unmarked(stage)
    else:
        load(parts, REPLACED, loser)
    run(parts)
    find_gaps_by_stand_in(stage, loser)
    # Where a present cell ties with the stand-ins, the mask may name one of those.
    if stage.entries != NULL and found_missing(parts) and parts.loader.found & FOUND_STAND_IN:
        if flag_other_cells(results.flags, results.values, results.count, is_loser):
            find_any(stage, PRESENCE, results.flags, stage.other_entries)
            flag_other_cells(results.flags, results.values, results.count, is_loser)
            take_other_entries(stage, False)
    if job.missing.has_nat:  # a floating NaN wins by itself
        spread_nan(stage)


cdef bint pool_with_spare_value(Stage* stage, int loading, int64_t stand_in) noexcept nogil:
    """Gives False, and leaves no fault, if a present cell turns out to have the same value."""
    cdef Parts* parts = &stage.parts
    cdef Job* part = start_main_part(stage)
    part.missing.has_nodata, part.missing.nodata, parts.loader.found = True, stand_in, 0
    load(parts, loading, stand_in)
    if loading == WIDENED and not is_floating(part.cell_type):
        part.cell_type = stage.job.cell_type  # so that the loop knows how small the sums are
    if not parts.loader.found & FOUND_STAND_IN:  # cells that are made on demand show it only later
        run(parts)
    if parts.fault == NO_MEMORY or not parts.loader.found & FOUND_STAND_IN:
        return True
    parts.fault = NO_FAULT
    return False


cdef void find_spare_value_and_pool(Stage* stage) noexcept nogil:
    """Tries nodata or an extreme value. If the block has that, it widens or tries other values."""
    cdef const Job* job = stage.job
    cdef int type = loaded_type(REPLACED, job.cell_type)
    cdef uint64_t stand_in = bits_of(INFINITY if is_unsigned(type) else lowest_finite(type), type)
    if job.missing.has_nodata:
        stand_in = job.missing.nodata
    if not lanes_round_cells(job) and pool_with_spare_value(stage, REPLACED, stand_in):
        return
    if size_of(type) < 8 or lanes_round_cells(job):
        type = loaded_type(WIDENED, type)
        pool_with_spare_value(stage, WIDENED, bits_of(DBL_MAX, type))
        return
    while True:
        stand_in = stand_in * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's sequence
        if isfinite(value_of(stand_in, type)) and pool_with_spare_value(stage, REPLACED, stand_in):
            return


cdef void pool_in_lanes(Stage* stage) noexcept nogil:
    """For a reducer that counts its cells, and passes over one given value."""
    cdef const Job* job = stage.job
    cdef int type = stage.results.value_type
    cdef Job* part = start_main_part(stage)
    cdef CellTest marker = test_for_value(part.missing.fill, type)
    if not part.missing.has_fill or isnan(value_of(part.missing.fill, type)):
        marker = test_for_nan(type)
    if only_values_are_missing(stage) and not (job.missing.has_nodata and lanes_round_cells(job)):
        part.missing.has_nodata, part.missing.nodata = job.missing.has_nodata, job.missing.nodata
        part.missing.omit_nan = job.missing.omit_nan
        load_unmarked(stage)
        run(&stage.parts)
    else:
        find_spare_value_and_pool(stage)
    if rounds_floats(job) and not must_fit(job):
        return  # the last step makes a gap of every NaN
    if job.gaps_type != ABSENT or job.missing.avoids or not lanes_give_fill(stage):
        find_gaps_by_value(stage, marker, False)


cdef void mend_overflows(Stage* stage, double scale) noexcept nogil:
    """Pools the block again on tiny weights, if the product of a cell and its weight overflowed."""
    cdef Parts* parts = &stage.parts
    cdef Results mended = stage.results
    cdef double* values = <double*>stage.results.values
    cdef int64_t at, suspects = 0
    for at in range(mended.count):
        suspects += (stage.counts[at] != 0) & (not fabs(values[at]) <= DBL_MAX)
    if not suspects:
        return
    mended.values, parts.loader.factor = <char*>stage.spare, ldexp(1, -WEIGHTS_EXPONENT)
    start_totals(parts, mended.values, FLOAT64, scale)
    load_terms(parts)
    run(parts)
    parts.loader.factor = 1
    divide_totals(&parts.padded, &mended, stage.counts, ldexp(scale, WEIGHTS_EXPONENT))
    for at in range(mended.count if parts.fault == NO_FAULT else 0):
        if not fabs(values[at]) <= DBL_MAX:
            values[at] = stage.spare[at]


cdef void pool_by_totals(Stage* stage) noexcept nogil:
    cdef Parts* parts = &stage.parts
    cdef const Job* job = &parts.padded
    cdef Results* results = &stage.results
    cdef double scale = scale_of_totals(job, window_weight(job))
    start_main_part(stage)
    load_terms(parts)
    run(parts)
    list_divisors(parts, stage.counts, stage.spare)
    results.has_gaps = flag_other_cells(
        results.enough, <char*>stage.counts, results.count, test_for_value(0, FLOAT64)
    )
    if parts.fault == NO_FAULT:
        divide_totals(job, results, stage.counts, scale)
        if job.weights_type != ABSENT and FLOAT64 in (job.cell_type, job.weights_type):
            mend_overflows(stage, scale)


cdef inline int64_t last_in_order(const Job* job) noexcept nogil:
    """The bits that sort last."""
    cdef int type = loaded_type(REPLACED, job.cell_type)
    return magnitude_bits(type) if is_floating(type) else bits_of(INFINITY, type)


cdef void pool_mode(Stage* stage) noexcept nogil:
    """If a present cell has the stand-in's value, the loop reads flags of presence instead."""
    cdef const Job* job = stage.job
    cdef Parts* parts = &stage.parts
    cdef Job* part = start_main_part(stage)
    cdef int64_t stand_in = job.missing.nodata if job.missing.has_nodata else last_in_order(job)
    if is_floating(job.cell_type) and value_of(stand_in, job.cell_type) == 0:
        stand_in = last_in_order(job)  # the loops give -0 as 0
    if only_nodata_is_missing(stage):
        load_unmarked(stage)
    else:
        load(parts, REPLACED, stand_in)
    part.has_presence = found_missing(parts) and parts.loader.found & FOUND_STAND_IN != 0
    part.missing.has_nodata = found_missing(parts) and not part.has_presence
    part.missing.nodata = stand_in
    if part.has_presence:
        parts.loader.loading, parts.arrays.presence = PRESENCE, <uint8_t*>parts.flags
        load_cells(&parts.loader, &parts.block.cells, parts.flags)
    run(parts)
    find_gaps_by_stand_in(stage, stand_in)
    spread_nan(stage)


cdef void pool_quantile(Stage* stage) noexcept nogil:
    """Stand-ins sort last, so each window's count says at which rank its quantile lies."""
    cdef const Job* job = stage.job
    cdef Parts* parts = &stage.parts
    cdef Results* results = &stage.results
    cdef double taps = real_taps(&parts.padded)
    cdef int type = start_main_part(stage).target_type
    if only_nodata_is_missing(stage) and not job.missing.has_nodata:
        load_unmarked(stage)
    else:
        load(parts, REPLACED, last_in_order(job))
    # Counting runs a part of its own, so this one is set aside until then.
    cdef Job part = parts.part.job
    cdef const char* source = parts.arrays.source
    cdef bint varies = found_missing(parts)
    cdef const double* counts = counts_of(stage) if varies else &taps
    if parts.fault == NO_MEMORY:
        return
    choose_ranks(
        job.options.quantile, &part.ranks, counts, results.count if varies else 1, stage.ranks,
        stage.fractions,
    )
    cdef bint picks_values = type == results.value_type and not part.ranks.with_next
    parts.part.job, parts.arrays.source, parts.arrays.ranks = part, source, stage.ranks
    parts.arrays.target = results.values if picks_values else stage.lower
    parts.arrays.next_cells = stage.upper if part.ranks.with_next else NULL
    run(parts)
    if not picks_values:
        interpolate(
            results.values, results.value_type, stage.lower, parts.arrays.next_cells, type,
            stage.fractions, varies, results.count,
        )
    find_gaps_by_count(stage)
    spread_nan(stage)


cdef void pool_values(Stage* stage) noexcept nogil:
    cdef const Job* job = &stage.parts.padded
    cdef const Operation* row = &OPERATIONS[job.operation]
    if row.stand_in == PRESENCE_FLAG or not needs_missing_stage(job):
        start_main_part(stage)
        load(&stage.parts, PRESENCE if row.stand_in == PRESENCE_FLAG else AS_STORED, 0)
        run(&stage.parts)
    elif row.stand_in == NEVER_WINS:
        pool_extremum(stage)
    elif row.stand_in == SORTS_LAST:
        pool_quantile(stage)
    elif row.sorts:
        pool_mode(stage)
    elif pools_by_totals(job):
        pool_by_totals(stage)
    else:
        pool_in_lanes(stage)
