# How each operation passes over the missing cells of a block.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint64_t

from core.cells cimport (
    ABSENT, BOOL, INT128, INT32, INT64, UINT8, is_floating, is_unsigned, size_of, wide,
)
from core.job cimport (
    CHANNEL, DEPTH, NO_FAULT, NO_MEMORY, OUT_OF_RANGE, WIDTH, Job, Missing, real_taps,
    report_fault,
)
from core.missing cimport (
    bits_of, fits_float64_lanes, has_wide_integers, magnitude_bits, needs_screening, value_of,
)
from core.operations cimport AVERAGE, COUNT, EXTREMUM, MODE, QUANTILE, SUM, VARIANCE
from core.tiles cimport Tile, size_along
from core.windows cimport Span, span_of
from platform.interrupt cimport count_work
from stages.boxes cimport convert
from stages.missing.loading cimport (
    AS_STORED, MARKED, PRESENCE, REPLACED, lacks_cells, load_cells, loaded_type,
)
from stages.missing.quantiles cimport choose_ranks, interpolate
from stages.missing.marking cimport FOUND_MISSING, FOUND_STAND_IN

# From stages/missing/parts.pxi: Stage, adds_wide, load, run, start_part
# From stages/missing/gaps.pxi: count_cells, counts_of, find_any, find_gaps_by_value,
#   flag_other_values, take_rivals

cdef extern from "core/wide.h" nogil:
    wide pp_wide_mean(wide total, wide count, double divisor, double rest)


cdef bint is_marked(const Stage* stage) noexcept nogil:
    """Whether the block has integers as they are stored, and only nodata can be missing."""
    cdef const Job* job = stage.job
    return not (
        is_floating(job.cell_type) or job.cell_type == BOOL or job.options.missing.has_nat
        or job.where_type != ABSENT or lacks_cells(job, &stage.block.cells)
    )


cdef void pool_extremum(Stage* stage) noexcept nogil:
    cdef const Job* job = stage.job
    cdef const Missing* missing = &job.options.missing
    cdef int64_t loser = bits_of(INFINITY if job.options.minimum else -INFINITY, job.cell_type)
    start_part(stage, EXTREMUM, stage.values, job.target_type, stage.entries)
    if is_marked(stage) and missing.has_nodata and missing.nodata == loser:
        stage.loader.found = FOUND_MISSING
        load(stage, AS_STORED, 0)
    else:
        load(stage, REPLACED, loser)
    run(stage)
    if stage.dry:
        return
    find_gaps_by_value(stage, loser)
    # The first of the stand-ins has won where a present cell ties with them.
    if stage.entries != NULL and stage.loader.found & FOUND_STAND_IN:
        if flag_other_values(stage, loser) & stage.loader.found & FOUND_MISSING:
            find_any(stage, PRESENCE, stage.chosen, stage.rivals)
            flag_other_values(stage, loser)
            take_rivals(stage, False)


cdef Job* start_counting_part(Stage* stage) noexcept nogil:
    """For a reducer that passes over a stand-in. If its lanes cannot hold `fill`, it gives 0."""
    cdef const Job* job = stage.job
    cdef Job* part = start_part(stage, job.operation, stage.values, job.target_type, NULL)
    stage.filled = fits_float64_lanes(job)
    if stage.filled:
        part.options.missing = job.options.missing
    else:
        part.options.missing.has_fill = True
    part.options.missing.min_count = job.options.missing.min_count
    part.options.omit_nan, part.options.missing.has_nodata = True, False
    return part


cdef void pool_in_lanes(Stage* stage) noexcept nogil:
    """An integer type has no value to spare, so one is tried that cells seldom have."""
    cdef const Job* job = stage.job
    cdef int type = loaded_type(REPLACED, job.cell_type)
    cdef int64_t stand_in = bits_of(INFINITY if is_unsigned(type) else -INFINITY, type)
    cdef Job* part = start_counting_part(stage)
    cdef bint done = False
    if is_floating(type):
        stand_in = bits_of(NAN, type)
    elif job.options.missing.has_nodata:
        stand_in = job.options.missing.nodata
    if is_floating(type) or size_of(type) < 8:
        part.options.missing.has_nodata = not is_floating(type)
        part.options.missing.nodata = stand_in
        load(stage, REPLACED, stand_in)
        if is_floating(type) or not stage.loader.found & FOUND_STAND_IN:
            run(stage)
        done = is_floating(type) or not stage.loader.found & FOUND_STAND_IN
    if not done:
        stage.fault = NO_MEMORY if stage.fault == NO_MEMORY else NO_FAULT
        start_counting_part(stage)
        load(stage, MARKED, 0)
        run(stage)


cdef void pool_wide_variance(Stage* stage) noexcept nogil:
    """float64 would round the cells, so stand-ins are tried until one is not among them."""
    cdef uint64_t stand_in = 0
    cdef Job* part
    while stage.fault == NO_FAULT:
        stand_in = stand_in * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's sequence
        stage.loader.found = 0
        part = start_counting_part(stage)
        part.options.missing.has_nodata, part.options.missing.nodata = True, stand_in
        load(stage, REPLACED, stand_in)
        run(stage)
        if not stage.loader.found & FOUND_STAND_IN:
            return


cdef wide padding_at(const Job* job, const Tile* outputs, int64_t at) noexcept nogil:
    """The declared padding in the window of a block's output."""
    cdef wide declared = 1, real = 1
    cdef Span span
    cdef int dim
    at //= size_along(outputs, CHANNEL)
    for dim in range(WIDTH, DEPTH - 1, -1):
        span = span_of(&job.axes[dim - DEPTH], outputs.begin[dim] + at % size_along(outputs, dim))
        declared, real = declared * span.declared, real * span.count
        at //= size_along(outputs, dim)
    return declared - real


cdef void pool_wide(Stage* stage) noexcept nogil:
    """Sums in 128 bits, so that the stand-in is 0."""
    cdef const Job* job = &stage.padded
    cdef int64_t* halves = <int64_t*>stage.pairs
    cdef int64_t at, work = 0
    cdef wide total, count
    start_part(stage, SUM, stage.pairs, INT128, NULL)
    load(stage, REPLACED, 0)
    stage.part.cell_type = INT64
    run(stage)
    if stage.dry or stage.fault != NO_FAULT:
        return
    cdef const int64_t* counts = counts_of(stage)
    for at in range(stage.outputs):
        total = <wide>halves[2 * at + 1] * (<wide>1 << 64) + <size_t>halves[2 * at]
        if job.operation == AVERAGE:
            count = max(counts[at], 1)
            count += padding_at(job, &stage.block.outputs, at) if job.options.count_padding else 0
            total = pp_wide_mean(total, count, job.options.divisor, job.options.divisor_rest)
        total *= counts[at] >= job.options.missing.min_count
        halves[2 * at], halves[2 * at + 1] = <int64_t>total, <int64_t>(total >> 64)
        count_work(&work, 16)
    if convert(stage.values, job.target_type, stage.pairs, INT128, stage.outputs):
        for at in range(stage.outputs if job.operation == SUM else 0):
            if convert(stage.values, job.target_type, stage.pairs + 16 * at, INT128, 1):
                report_fault(&stage.arrays, at)
                return


cdef inline int64_t last_in_order(const Job* job) noexcept nogil:
    """The bits that sort last."""
    cdef int type = loaded_type(REPLACED, job.cell_type)
    return magnitude_bits(type) if is_floating(type) else bits_of(INFINITY, type)


cdef void pool_mode(Stage* stage) noexcept nogil:
    cdef const Job* job = stage.job
    cdef const Missing* missing = &job.options.missing
    cdef int type = loaded_type(REPLACED, job.cell_type)
    cdef Job* part = start_part(stage, MODE, stage.values, type, NULL)
    cdef int64_t stand_in = missing.nodata if missing.has_nodata else last_in_order(job)
    if is_floating(type) and value_of(stand_in, type) == 0:
        stand_in = last_in_order(job)  # the loops give -0 as 0
    if is_marked(stage):
        stage.loader.found = FOUND_MISSING * missing.has_nodata
    load(stage, AS_STORED if is_marked(stage) else REPLACED, stand_in)
    if stage.loader.found & FOUND_MISSING and stage.loader.found & FOUND_STAND_IN:
        stage.loader.loading = PRESENCE
        load_cells(&stage.loader, &stage.block.cells, stage.flags)
        part.x_type, stage.arrays.x = UINT8, stage.flags
    elif stage.loader.found & FOUND_MISSING:
        part.options.missing.has_nodata = True
    part.options.missing.nodata = stand_in
    run(stage)
    if not stage.dry and stage.fault == NO_FAULT:
        find_gaps_by_value(stage, stand_in)


cdef void pool_quantile(Stage* stage) noexcept nogil:
    cdef int type = loaded_type(REPLACED, stage.job.cell_type)
    cdef bint whole = is_marked(stage) and not stage.job.options.missing.has_nodata
    start_part(stage, QUANTILE, NULL, type, NULL)
    load(stage, AS_STORED if whole else REPLACED, last_in_order(stage.job))
    cdef Job* part = &stage.waiting
    part[0] = stage.part
    cdef const char* source = stage.arrays.source
    cdef int64_t taps = real_taps(&stage.padded)
    cdef bint varies = stage.loader.found & FOUND_MISSING != 0
    cdef const int64_t* counts = counts_of(stage) if varies else &taps
    if stage.fault == NO_MEMORY:
        return
    cdef bint between = choose_ranks(
        &part.options, counts, stage.outputs if varies else 1, stage.ranks, stage.fractions
    )
    cdef bint final = type == stage.job.target_type and not between
    cdef char* upper = stage.pairs + stage.outputs * size_of(type) if between else NULL
    part.mask_type = type if between else ABSENT
    part.y_type = INT32 if part.options.lowest_rank < part.options.highest_rank else ABSENT
    stage.part, stage.arrays.source, stage.arrays.y = part[0], source, <char*>stage.ranks
    stage.arrays.target, stage.arrays.mask = stage.values if final else stage.pairs, upper
    run(stage)
    if not (final or stage.dry):
        interpolate(
            stage.values, stage.job.target_type, stage.pairs, upper, type, stage.fractions, varies,
            stage.outputs,
        )


cdef void pool_values(Stage* stage) noexcept nogil:
    cdef const Job* job = &stage.padded
    cdef Job* part
    stage.loader.found, stage.fault, stage.cause = 0, NO_FAULT, OUT_OF_RANGE
    stage.counted = stage.filled = stage.has_gaps = False
    if not needs_screening(job):
        part = start_part(stage, job.operation, stage.values, job.target_type, stage.entries)
        part.options = job.options
        load(stage, AS_STORED, 0)
        run(stage)
    elif job.operation == COUNT:
        count_cells(stage, stage.values, job.target_type)
    elif job.operation == EXTREMUM:
        pool_extremum(stage)
    elif job.operation == QUANTILE:
        pool_quantile(stage)
    elif job.operation == MODE:
        pool_mode(stage)
    elif job.operation == VARIANCE and has_wide_integers(job):
        pool_wide_variance(stage)
    elif adds_wide(job):
        pool_wide(stage)
    else:
        pool_in_lanes(stage)
