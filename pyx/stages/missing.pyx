"""The stage around a forward loop, for missing cells and edge modes.

It goes through the padded input a block at a time. A loader puts a stand-in that the operation
passes over in each missing cell, and the block is pooled as a job of its own. Only if that met a
missing cell or a NaN do further jobs count them in each window. The windows of a large block get
their cells on demand, so that a global one needs no copy of the input.
"""

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memchr, memcpy, memset

from core.cells cimport (
    ABSENT, BOOL, INT128, INT32, INT64, UINT8, is_floating, is_unsigned, size_of, wide,
)
from core.edges cimport cell_at, cells_before, has_edges, needs_full_windows
from core.job cimport (
    CHANNEL, DEPTH, GAPS, MASK, NO_FAULT, NO_MEMORY, NO_PAD_MODE, SOURCE, TARGET, WIDTH, Axis,
    Buffers, Job, Missing, Task, more_scratch, needs_128_bits, prepare_part, real_taps, report_fault, run_part,
)
from core.missing cimport (
    bits_of, fill_of, magnitude_bits, nan_of, needs_screening, next_after, value_of,
)
from core.operations cimport AVERAGE, COUNT, EXTREMUM, MODE, QUANTILE, SUM, VARIANCE
from core.tiles cimport Tile, carve, cells_in, first_tile, next_tile, size_along
from core.windows cimport (
    Span, ceil_div, cells_under, extent_of, has_only_full_windows, span_of,
)
from platform.interrupt cimport count_work
from stages.block cimport (
    BLOCK_BYTES, Block, block_of, cut_blocks, middle_block, narrow_job, position_in,
)
from stages.boxes cimport Operand, convert, corner_of, lies_dense, operand_of, store_box
from stages.loading cimport (
    AS_STORED, MARKED, NANS, PRESENCE, REPLACED, Loader, drop_missing, lacks_cells, load_cells,
    loaded_type, offer_cells, pad_job, start_loader,
)
from stages.quantiles cimport choose_ranks, interpolate
from stages.screen cimport (
    FLAG_PRESENT, FOUND_MISSING, FOUND_NAN, FOUND_STAND_IN, REPLACE, Screen, flag_enough,
    replace_where, screen_cells, screen_of_value,
)

cdef extern from "core/wide.h" nogil:
    wide pp_wide_mean(wide total, wide count, double divisor, double rest)

cdef enum:
    MOST_LOADED_CELLS = 256 * 1024  # beyond which they are made on demand
    # Blocks that only have edges are mostly read where they lie, and need not fit the first cache.
    EDGE_BLOCK_BYTES = 768 * 1024

cdef struct Stage:
    const Job* job
    const Buffers* buffers
    Job padded, part
    Loader loader
    Block block
    Task deeper
    Buffers arrays  # of the part
    int64_t outputs, fault
    bint dry  # it only prepares the main part
    bint counted  # `counts` are this block's
    bint has_gaps  # some of `enough` may be false
    # In scratch, for each cell. They are NULL if cells are made on demand.
    char* cells
    char* flags
    # For each output. The first two are in the results, if those have room for them.
    char* values
    char* entries
    char* rivals  # other entries
    char* enough
    char* chosen  # flags for any purpose
    int64_t* counts
    char* pairs  # of 64 bits: wide sums, or the lower and then the upper cells of quantiles
    int32_t* ranks
    double* fractions


cdef inline bint names_padded_cells(const Job* job) noexcept nogil:
    return job.mask_type != ABSENT and has_edges(job) and not job.options.compact_mask


cdef inline int entry_type(const Job* job) noexcept nogil:
    return INT64 if names_padded_cells(job) else job.mask_type


cdef inline bint adds_wide(const Job* job) noexcept nogil:
    return job.operation in (AVERAGE, SUM) and needs_128_bits(job)


cdef char* place_of(const Stage* stage, int role) noexcept nogil:
    """Where the block's part of a result lies, if it is dense there."""
    cdef Operand operand = operand_of(stage.job, stage.buffers, role)
    if operand.type == ABSENT or not lies_dense(&operand, &stage.block.outputs):
        return NULL
    if stage.dry:
        return <char*>stage  # any place will do
    return corner_of(&operand, &stage.block.outputs)


cdef uintptr_t carve_rooms(Stage* stage, uintptr_t scratch) noexcept nogil:
    cdef const Job* job = &stage.padded
    cdef int64_t cells = cells_in(&stage.block.cells), outputs = stage.outputs
    cdef int64_t screened = outputs * needs_screening(job), size = size_of(job.cell_type)
    cdef int64_t ranked = outputs * (job.operation == QUANTILE)
    cdef bint loads = cells <= MOST_LOADED_CELLS or needs_full_windows(job)
    if screened and job.operation in (AVERAGE, SUM, VARIANCE) and not is_floating(job.cell_type):
        size = 8
    stage.cells = stage.flags = NULL
    if loads:
        stage.cells = <char*>carve(&scratch, cells * size)
        stage.flags = <char*>carve(&scratch, cells if screened else 0)
    stage.values, stage.entries = place_of(stage, TARGET), place_of(stage, MASK)
    if stage.values == NULL:
        stage.values = <char*>carve(&scratch, outputs * size_of(job.target_type))
    if job.mask_type != ABSENT and (stage.entries == NULL or names_padded_cells(stage.job)):
        stage.entries = <char*>carve(&scratch, outputs * 8)
    stage.rivals = <char*>carve(&scratch, outputs * 8 * (job.mask_type != ABSENT))
    stage.enough = <char*>carve(&scratch, screened)
    stage.chosen = <char*>carve(&scratch, screened)
    cdef bint counts = job.options.missing.min_count > 1 or adds_wide(job) or ranked
    stage.counts = <int64_t*>carve(&scratch, screened * counts * sizeof(int64_t))
    stage.pairs = <char*>carve(&scratch, 16 * screened if adds_wide(job) else 2 * size * ranked)
    stage.ranks = <int32_t*>carve(&scratch, ranked * sizeof(int32_t))
    stage.fractions = <double*>carve(&scratch, ranked * sizeof(double))
    return scratch


cdef Job* start_part(
    Stage* stage, int operation, char* target, int target_type, char* entries
) noexcept nogil:
    """A job on the block that knows of no missing cells."""
    cdef Job* part = &stage.part
    narrow_job(part, &stage.padded, &stage.block)
    drop_missing(part)
    part.operation, part.target_type = operation, target_type
    part.mask_type = ABSENT if entries == NULL else entry_type(stage.job)
    if operation == SUM:
        part.options.divisor = 1
    stage.arrays.target, stage.arrays.mask = target, entries
    return part


cdef void load(Stage* stage, int loading, int64_t stand_in) noexcept nogil:
    """Gives the part its source."""
    stage.loader.loading, stage.loader.stand_in = loading, stand_in
    if stage.dry:
        stage.part.source_type = stage.part.cell_type = loaded_type(loading, stage.job.cell_type)
        return
    stage.arrays.source = offer_cells(
        &stage.loader, &stage.block.cells, &stage.part,
        stage.flags if loading in (PRESENCE, NANS) else stage.cells,
    )


cdef void run(Stage* stage) noexcept nogil:
    if stage.fault == NO_MEMORY:
        return
    if not prepare_part(&stage.part):
        stage.fault = NO_MEMORY
    elif not stage.dry and not run_part(&stage.part, &stage.arrays, &stage.deeper, False):
        stage.fault = NO_MEMORY


cdef void find_any(Stage* stage, int loading, char* flags, char* entries) noexcept nogil:
    """Whether each window has a cell of that kind, and which is the first."""
    start_part(stage, EXTREMUM, flags, UINT8, entries).options.minimum = False
    load(stage, loading, 0)
    run(stage)


cdef void count_cells(Stage* stage, char* counts, int type) noexcept nogil:
    start_part(stage, SUM, counts, type, NULL)
    load(stage, PRESENCE, 0)
    run(stage)


cdef const int64_t* counts_of(Stage* stage) noexcept nogil:
    if not stage.counted:
        count_cells(stage, <char*>stage.counts, INT64)
    stage.counted = True
    return stage.counts


cdef void find_gaps(Stage* stage) noexcept nogil:
    cdef int64_t least = stage.job.options.missing.min_count
    cdef char* enough = stage.enough
    stage.has_gaps = least > 0 and stage.loader.found & FOUND_MISSING != 0
    if least > 1 and not (has_only_full_windows(&stage.part) and real_taps(&stage.part) >= least):
        stage.has_gaps = True
    if stage.has_gaps and least == 1 and not stage.counted:
        find_any(stage, PRESENCE, enough, NULL)
    elif stage.has_gaps:
        stage.has_gaps = flag_enough(enough, counts_of(stage), stage.outputs, least)


cdef void take_rivals(Stage* stage, bint flagged) noexcept nogil:
    cdef int64_t at, size = size_of(entry_type(stage.job))
    for at in range(stage.outputs):
        if stage.chosen[at] == flagged:
            memcpy(stage.entries + at * size, stage.rivals + at * size, size)


cdef void spread_nan(Stage* stage) noexcept nogil:
    """For the operations that passed over the NaNs that are not missing."""
    cdef const char* first
    if not stage.loader.found & FOUND_NAN:
        return
    find_any(stage, NANS, stage.chosen, NULL if stage.entries == NULL else stage.rivals)
    replace_where(
        stage.values, stage.job.target_type, stage.chosen, True, stage.outputs, nan_of(stage.job)
    )
    if stage.entries != NULL:
        take_rivals(stage, True)
    if stage.job.operation == SUM and not is_floating(stage.job.target_type):
        if stage.has_gaps:
            replace_where(stage.chosen, UINT8, stage.enough, False, stage.outputs, 0)
        first = <const char*>memchr(stage.chosen, 1, stage.outputs)
        if first != NULL:
            report_fault(&stage.arrays, first - stage.chosen)


cdef int flag_other_values(Stage* stage, int64_t value) noexcept nogil:
    cdef Screen test = screen_of_value(value, stage.job.target_type)
    return screen_cells(stage.chosen, stage.values, NULL, stage.outputs, &test, 0, FLAG_PRESENT)


cdef bint is_marked(const Stage* stage) noexcept nogil:
    """Whether the block has integers as they are stored, and only nodata can be missing."""
    cdef const Job* job = stage.job
    return not (
        is_floating(job.cell_type) or job.cell_type == BOOL or job.options.missing.has_nat
        or job.where_type != ABSENT or lacks_cells(job, &stage.block.cells)
    )


cdef void find_gaps_by_value(Stage* stage, int64_t stand_in) noexcept nogil:
    """For an operation that gives the stand-in only if a window has no other value."""
    cdef const Job* job = stage.job
    cdef bint ambiguous = stage.loader.found & FOUND_STAND_IN != 0
    if job.options.missing.min_count > 1:
        find_gaps(stage)
    elif fill_of(job) == stand_in and job.mask_type == job.gaps_type == ABSENT and not ambiguous:
        return
    elif stage.loader.found & FOUND_MISSING and flag_other_values(stage, stand_in) & FOUND_MISSING:
        stage.has_gaps = True
        stage.enough, stage.chosen = stage.chosen, stage.enough
        if ambiguous:
            find_gaps(stage)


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
    """For a reducer that passes over a stand-in. It gives 0 for too few cells, which fits a sum."""
    cdef const Job* job = stage.job
    cdef Job* part = start_part(stage, job.operation, stage.values, job.target_type, NULL)
    part.options.omit_nan = part.options.missing.has_fill = True
    part.options.missing.min_count = job.options.missing.min_count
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
    cdef Job part = stage.part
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
    stage.part, stage.arrays.source, stage.arrays.y = part, source, <char*>stage.ranks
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
    stage.loader.found, stage.fault, stage.counted, stage.has_gaps = 0, NO_FAULT, False, False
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
    elif adds_wide(job):
        pool_wide(stage)
    else:
        pool_in_lanes(stage)


cdef void finish_values(Stage* stage) noexcept nogil:
    cdef const Job* job = stage.job
    cdef int type = job.target_type
    cdef Screen test = screen_of_value(job.options.missing.avoided, type)
    if job.operation not in (EXTREMUM, MODE, COUNT):
        find_gaps(stage)
    if job.operation != COUNT and (job.operation != EXTREMUM or job.options.missing.has_nat):
        spread_nan(stage)
    if job.options.missing.avoids:
        screen_cells(
            stage.values, stage.values, NULL, stage.outputs, &test,
            next_after(job.options.missing.avoided, type), REPLACE,
        )
    if stage.has_gaps:
        replace_where(stage.values, type, stage.enough, False, stage.outputs, fill_of(job))
    if stage.has_gaps and stage.entries != NULL:
        type = entry_type(job)
        replace_where(
            stage.entries, type, stage.enough, False, stage.outputs,
            bits_of(-1, type) if is_floating(type) else -1,
        )


cdef void name_real_cells(Stage* stage) noexcept nogil:
    """From indices in the padded plane, in `entries`, to the mask's own, in `rivals`."""
    cdef int64_t* entries = <int64_t*>stage.entries
    cdef int64_t at, rest, cell, index, scale, work = 0
    cdef const Axis* axis
    cdef int number
    for at in range(stage.outputs):
        rest, index, scale = entries[at], min(entries[at], 0), 1
        for number in range(2, -1, -1):
            axis = &stage.job.axes[number]
            if index >= 0 and stage.padded.axes[number].length > 1:
                cell = rest % stage.padded.axes[number].length - cells_before(stage.job, number)
                rest //= stage.padded.axes[number].length
                cell = cell_at(axis, cell)
                index, scale = -1 if cell < 0 else index + cell * scale, scale * axis.length
        entries[at] = index
        count_work(&work, 16)
    convert(stage.rivals, stage.job.mask_type, stage.entries, INT64, stage.outputs)
    stage.entries = stage.rivals


cdef void store(const Stage* stage, int role, const char* results) noexcept nogil:
    cdef Operand operand = operand_of(stage.job, stage.buffers, role)
    if operand.type != ABSENT and results != place_of(stage, role):
        store_box(&operand, &stage.block.outputs, results, &stage.block.outputs)


cdef void run_block(Stage* stage, const Task* task) noexcept nogil:
    cdef Operand target = operand_of(stage.job, stage.buffers, TARGET)
    stage.outputs, stage.fault = cells_in(&stage.block.outputs), NO_MEMORY
    cdef char* scratch = more_scratch(task, carve_rooms(stage, 0))
    if scratch != NULL:
        carve_rooms(stage, <uintptr_t>scratch)
        pool_values(stage)
    if stage.fault != NO_MEMORY and needs_screening(&stage.padded):
        finish_values(stage)
    if stage.fault >= 0:
        stage.fault = position_in(&target, &stage.block.outputs, stage.fault)
    if stage.fault != NO_FAULT:
        report_fault(stage.buffers, stage.fault)
        return
    if names_padded_cells(stage.job):
        name_real_cells(stage)
    store(stage, TARGET, stage.values)
    store(stage, MASK, stage.entries)
    if stage.job.gaps_type != ABSENT:
        memset(stage.chosen, stage.has_gaps, stage.outputs)
        if stage.has_gaps:
            replace_where(stage.chosen, UINT8, stage.enough, True, stage.outputs, 0)
        store(stage, GAPS, stage.chosen)


cdef Span inner_outputs(const Axis* axis) noexcept nogil:
    """Those whose windows the edge mode does not reach."""
    cdef int64_t first = min(ceil_div(axis.before, axis.stride), axis.outputs)
    cdef int64_t stop = ceil_div(axis.length + axis.before - extent_of(axis) + 1, axis.stride)
    if not axis.pad_mode:
        return Span(0, axis.outputs, 0, 0)
    return Span(first, max(min(stop, axis.outputs) - first, 0), 0, 0)


cdef Block block_under(const Job* job, const Tile* outputs) noexcept nogil:
    cdef Block block = Block(outputs[0], outputs[0], outputs[0])
    cdef Span under
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        under = cells_under(&job.axes[dim - DEPTH], outputs.begin[dim], outputs.end[dim])
        block.cells.begin[dim], block.cells.end[dim] = under.first, under.first + under.count
    return block


cdef void run_borders(Stage* stage, const Task* task, Tile rest) noexcept nogil:
    """The parts of a tile that edge modes reach, a side at a time."""
    cdef int64_t first, stop
    cdef Span inner
    cdef Tile border
    cdef int dim, side
    stage.fault = NO_FAULT
    for dim in range(DEPTH, CHANNEL):
        inner = inner_outputs(&stage.job.axes[dim - DEPTH])
        first = min(max(inner.first, rest.begin[dim]), rest.end[dim])
        stop = min(max(inner.first + inner.count, first), rest.end[dim])
        for side in range(2):
            border = rest
            border.begin[dim] = stop if side else rest.begin[dim]
            border.end[dim] = rest.end[dim] if side else first
            if cells_in(&border) and stage.fault != NO_MEMORY:
                stage.block = block_under(&stage.padded, &border)
                run_block(stage, task)
        rest.begin[dim], rest.end[dim] = first, stop


cdef bint prepare_plain(Job* plain, const Job* job) noexcept nogil:
    """The job without its edge modes. Gives whether that is one phase, and worth running first."""
    cdef double inner = 1
    cdef int number
    plain[0] = job[0]
    for number in range(3):
        inner *= <double>inner_outputs(&job.axes[number]).count / job.axes[number].outputs
        plain.axes[number].pad_mode = NO_PAD_MODE
    # A part of a sum may not fit where the whole does.
    if job.operation == SUM and not is_floating(job.target_type):
        return False
    if needs_screening(job) or inner < 0.8:
        return False
    return prepare_part(plain) and plain.earlier[0] == NULL and not plain.has_empty_windows


cdef void run_plain(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef Job* plain = &(<Stage*>task.scratch).part
    prepare_plain(plain, job)
    cdef Task own = Task(
        task.number, task.count, more_scratch(task, plain.scratch_bytes), task.more + 1
    )
    if own.scratch == NULL:
        report_fault(buffers, NO_MEMORY)
    else:
        plain.run(plain, buffers, &own)


cdef void run_blocks(const Job* job, const Buffers* buffers, const Task* task) noexcept nogil:
    cdef Stage* stage = <Stage*>task.scratch
    cdef Task loading = Task(0, 1, NULL, task.more + 1)
    cdef Tile tile = first_tile(&job.tiling, task)
    stage.job, stage.buffers, stage.arrays, stage.dry = job, buffers, buffers[0], False
    stage.arrays.fault, stage.deeper = &stage.fault, Task(0, 1, NULL, task.more + 2)
    pad_job(&stage.padded, job)
    start_loader(&stage.loader, job, buffers, SOURCE, &loading)
    stage.loader.buffers = &stage.arrays
    if job.operation == EXTREMUM and not (job.options.omit_nan or job.options.missing.has_nat):
        stage.loader.test.magnitude = 0  # a NaN wins by itself, so there is no need to find it
    while tile.left:
        stage.block = block_of(&stage.padded, &tile)
        if job.earlier[0] == NULL:
            run_block(stage, task)
        else:
            run_borders(stage, task, stage.block.outputs)
        if stage.fault == NO_MEMORY:
            return
        next_tile(&job.tiling, &tile)


cdef public bint pp_variant(void* opaque) noexcept nogil:
    cdef Job* job = <Job*>opaque
    cdef int32_t rank
    cdef double fraction
    cdef Stage stage
    memset(&stage, 0, sizeof(stage))
    stage.job, stage.dry = job, True
    pad_job(&stage.padded, job)
    cut_blocks(&stage.padded, BLOCK_BYTES if needs_screening(&stage.padded) else EDGE_BLOCK_BYTES)
    stage.block = middle_block(&stage.padded)
    stage.outputs = cells_in(&stage.block.outputs)
    job.more_bytes = carve_rooms(&stage, 64)
    stage.ranks, stage.fractions = &rank, &fraction
    pool_values(&stage)
    job.tiling, job.run, job.check = stage.padded.tiling, run_blocks, NULL
    memset(job.earlier, 0, sizeof(job.earlier))
    if stage.fault == NO_FAULT and prepare_plain(&stage.padded, job):
        job.earlier[0], job.more_bytes, stage.part = run_plain, 0, stage.padded
    job.scratch_bytes, job.shared_bytes = sizeof(Stage), 0
    job.loop, job.instruction_set = stage.part.loop, stage.part.instruction_set
    job.more_bytes += stage.part.scratch_bytes + stage.part.shared_bytes + stage.part.more_bytes
    if job.operation in (QUANTILE, MODE, VARIANCE):
        job.work = min(job.work, <int64_t>1 << 56) * 8
    return stage.fault == NO_FAULT
