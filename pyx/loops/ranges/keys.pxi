# Load the cells under a run of ranges as sort keys, and turn the keys that are picked into results.
#
# Integers of 64 bits keep their type, and all other cells become float64, which holds them exactly.
# The keys lie in rows, one for each place along the lead axis. A row has the taps of the other axes
# in C order, and for each of those a key for each line of the tile.

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from core.bits cimport bits_of
from core.cells cimport ABSENT, FLOAT64, UINT64
from core.job cimport CHANNEL, DEPTH, TARGET, WIDTH, Job
from core.missing cimport lanes_round_cells, nan_in, rounds_floats
from core.operands cimport Operands
from core.operations cimport MODE
from core.options cimport QuantileOptions
from core.tiles cimport Tile, cells_in, size_along
from core.windows cimport Span
from loops.order.keys cimport Keying, keys_of
from loops.ranges.lines cimport Lines, axis_of, cells_inside, store_tile, window_of
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport count_work
from simd.vector cimport LANES, i_all, i_and, i_below, i_or, v_load_lanes, v_store_lanes, vec
from stages.boxes cimport convert, corner_of, lies_dense
from stages.missing.loading cimport (
    AS_STORED, NANS, PRESENCE, Loader, is_real, lacks_cells, load_cells,
)
from stages.missing.marking cimport FOUND_MISSING, FOUND_NAN, replace_where
from stages.missing.quantiles cimport interpolate, rank_among
from stages.missing.results cimport Results, flag_gaps, place_in_result

cdef enum:
    MOST_PICKS = 1024  # windows whose results are finished at once
    # A cell's mark. Marks add up to the counts of a window's present cells and of its NaNs.
    IS_PRESENT = 1
    NAN_SHIFT = 32

cdef struct Keys:
    Lines lines
    Loader loader
    Keying keying
    int type  # of the cells that the keys stand for
    Tile tile  # the lines, and the run of their outputs
    int64_t width  # the number of lines
    int64_t taps, slower_taps  # of the other axes, and of those among them that precede the lead
    int64_t begin, end  # the rows that are loaded
    int64_t* keys  # a missing cell's sorts last
    uint8_t* marks  # NULL if all cells are present and none is NaN
    int64_t work

# What has been picked from a batch of windows. For several quantiles, the first three arrays go on
# for each further one after MOST_PICKS entries.
cdef struct Picks:
    int64_t* lower
    int64_t* upper
    double* fractions
    double* counts
    char* nans  # true if the window holds one
    char* values
    char* converted
    Results results


cdef void start_keys(Keys* keys) noexcept nogil:
    cdef const Job* job = keys.lines.job
    keys.type, keys.work = job.cell_type if lanes_round_cells(job) else FLOAT64, 0
    keys.keying = Keying(
        INT64_MIN if keys.type == UINT64 else 0, INT64_MAX if keys.type == FLOAT64 else 0
    )


cdef inline int64_t tally_of(uint8_t mark) noexcept nogil:
    return (mark & IS_PRESENT) + (<int64_t>(mark >> 1) << NAN_SHIFT)


cdef bint make_keys(
    const Keys* keys, int64_t* target, const char* cells, int64_t count
) noexcept nogil:
    """Writes the keys of cells in keys.type, and gives whether any of them is a floating NaN."""
    cdef vec bits, found = i_all(0), infinity = i_all(bits_of(INFINITY, FLOAT64))
    cdef Keying keying = keys.keying
    cdef int64_t at = 0, lanes = 0
    while at < count:
        prefetch(cells + 8 * at + PREFETCH_BYTES)
        if at + LANES <= count:
            bits = v_load_lanes(cells + 8 * at)
        else:
            bits = i_all(0)
            memcpy(&bits, cells + 8 * at, 8 * (count - at))
        found = i_or(found, i_below(infinity, i_and(bits, i_all(keying.magnitude))))
        v_store_lanes(target + at, keys_of(keying, bits))
        at += LANES
    for at in range(LANES):
        lanes |= (<int64_t*>&found)[at]
    return lanes != 0


cdef bint load_box_of_keys(
    Keys* keys, const Tile* box, int64_t* target, uint8_t* marks, char* spare
) noexcept nogil:
    """Writes the keys of a box. It writes their marks too, and gives True, if those are needed."""
    cdef Loader* loader = &keys.loader
    cdef const Job* job = keys.lines.job
    cdef int64_t at, count = cells_in(box)
    cdef const char* cells = spare
    cdef Tile real
    if is_real(job, box, &real) and lies_dense(&loader.cells, &real):
        cells = corner_of(&loader.cells, &real)
    else:
        loader.loading = AS_STORED
        load_cells(loader, box, spare)
    if loader.cells.type != keys.type:
        convert(<char*>target, keys.type, cells, loader.cells.type, count)
        cells = <char*>target
    cdef bint has_nan = make_keys(keys, target, cells, count)
    if not (has_nan or job.where_type != ABSENT or job.missing.has_nodata or job.missing.has_nat):
        if not lacks_cells(job, box):
            return False
    loader.loading, loader.found = PRESENCE, 0
    load_cells(loader, box, <char*>marks)
    if loader.found & FOUND_MISSING:
        replace_where(<char*>target, UINT64, <char*>marks, False, count, INT64_MAX)
    if loader.found & FOUND_NAN:
        loader.loading = NANS
        load_cells(loader, box, spare)
        for at in range(count):
            marks[at] |= spare[at] << 1
    return loader.found & (FOUND_MISSING | FOUND_NAN) != 0


cdef void count_taps(Keys* keys) noexcept nogil:
    """Quantiles and modes get their padding as cells, so all lines of a tile have the same taps."""
    cdef int dim
    keys.taps = 1
    for dim in range(DEPTH, CHANNEL):
        if dim == keys.lines.lead:
            keys.slower_taps = keys.taps
        else:
            keys.taps *= window_of(&keys.lines, dim, keys.tile.begin[dim]).count


cdef void arrange_in_rows(
    Keys* keys, const Tile* box, const int64_t* box_keys, const uint8_t* box_marks
) noexcept nogil:
    """Copies the keys of a box into rows, and likewise any marks."""
    cdef int lead = keys.lines.lead, dim
    cdef int64_t channels = size_along(box, CHANNEL), columns = keys.width // channels
    cdef int64_t column_pitch = axis_of(&keys.lines, WIDTH).stride * channels
    cdef int64_t row_pitch = cells_inside(box, lead), tap, rest, offset, row, column, at, to, origin
    cdef Span spans[5]
    for dim in range(DEPTH, CHANNEL):
        spans[dim] = window_of(&keys.lines, dim, keys.tile.begin[dim])
    for tap in range(keys.taps):
        rest, offset = tap, 0
        for dim in range(WIDTH, DEPTH - 1, -1):
            if dim != lead:
                at = rest % spans[dim].count * axis_of(&keys.lines, dim).dilation
                offset, rest = offset + at * cells_inside(box, dim), rest // spans[dim].count
        for row in range(keys.end - keys.begin):
            to = (row * keys.taps + tap) * keys.width
            for column in range(columns):
                origin = offset + row * row_pitch + column * column_pitch
                for at in range(origin, origin + channels):
                    keys.keys[to] = box_keys[at]
                    if box_marks != NULL:
                        keys.marks[to] = box_marks[at]
                    to += 1
        count_work(&keys.work, (keys.end - keys.begin) * keys.width)


cdef void finish_picks(Keys* keys, Picks* picks, const Tile* tile) noexcept nogil:
    """Stores the results of a box of outputs, for each quantile in turn."""
    cdef const Job* job = keys.lines.job
    cdef const Operands* operands = keys.lines.operands
    cdef Results* results = &picks.results
    cdef Operands own = operands[0]
    cdef int64_t number, count = cells_in(tile)
    cdef int64_t* lower
    cdef int64_t* upper
    keys.lines.operands = &own
    for number in range(max(job.terms, 1)):
        lower, upper = picks.lower + number * MOST_PICKS, picks.upper + number * MOST_PICKS
        if job.terms:
            own.target = operands.gradients[number]
        results.count, results.finished = count, place_in_result(job, &own, TARGET, tile)
        if results.finished == NULL:
            results.finished = picks.converted
        results.values, results.value_type = results.finished, job.target_type
        if rounds_floats(job):
            results.values, results.value_type = picks.values, FLOAT64
        make_keys(keys, lower, <char*>lower, count)  # which turns keys back into cells
        if job.operation == MODE:
            convert(results.values, results.value_type, <char*>lower, keys.type, count)
        else:
            make_keys(keys, upper, <char*>upper, count)
            interpolate(
                results.values, results.value_type, <char*>lower, <char*>upper, keys.type,
                picks.fractions + number * MOST_PICKS, True, count,
            )
        if keys.marks != NULL:
            replace_where(
                results.values, results.value_type, picks.nans, True, count,
                nan_in(job, results.value_type),
            )
        flag_gaps(results, picks.counts, job.missing.min_count)
        store_tile(&keys.lines, tile, results)
    keys.lines.operands = operands


cdef inline int32_t note_tally(Picks* picks, int64_t pick, int64_t tally) noexcept nogil:
    """Notes the sum of a window's marks, and gives its number of present cells."""
    picks.counts[pick], picks.nans[pick] = <int32_t>tally, tally >> NAN_SHIFT != 0
    return <int32_t>tally


cdef inline int32_t choose_rank(
    const Keys* keys, Picks* picks, int64_t number, int64_t pick, int32_t count
) noexcept nogil:
    """Gives the rank of the lower cell for one of the job's quantiles, and notes the fraction."""
    cdef QuantileOptions options = keys.lines.job.options.quantile
    if keys.lines.job.terms:
        options.q = keys.lines.operands.coeffs[number]
    return rank_among(options, count, picks.fractions + number * MOST_PICKS + pick)
