# Weights of the taps, which the caller gives for each axis. It runs forward and backward.
#
# Every step adds up shifted rows by their weights. First the slices under each row of the source
# are added into a ring of rows. Then the ring's rows are added into a line, which has zeros in
# place of padding. Last, the line is added to itself at the offset of each tap.
#
# Going forward, the sums are then divided. Going backward, dy is divided first, and its columns are
# spread over the line at their stride. A tap whose weight is 0 is never read.

from libc.math cimport fabs, ilogb, ldexp
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from core.cells cimport FLOAT32, FLOAT64, is_floating, size_of, write_cell
from core.job cimport CHANNEL, DEPTH, HEIGHT, WIDTH, Axis, Job, is_backward
from core.schedule cimport Schedule, Tiling
from core.tiles cimport (
    Tile, allocate_from, cells_in, cut, narrow_to, no_tile, same_range, shrink_tiles, size_along,
)
from core.windows cimport (
    Span, ceil_div, cells_under, cover_of, cover_step, extent_of, most_outputs_over, outputs_over,
    span_of, start_of, weight_of_taps,
)
from platform.interrupt cimport clear, count_work
from stages.boxes cimport convert

# From loops/weighted/rows.pxi: Rows, place_for_row, read_row, row_in, store_row
# From loops/weighted/area.pxi: prefetch_run

cdef extern from "loops/weighted/taps.h" nogil:
    enum:
        TERMS_AT_ONCE "PP_TERMS_AT_ONCE"
    ctypedef struct Terms "pp_terms":
        void* totals
        int64_t length
        int type
        bint starts
        int64_t count
        const char* first
        const char* ring_end
        int64_t step, ring_bytes
        const double* weights
        int64_t weights_step
        double scale
    void pp_add_terms(const Terms* terms)
    void pp_divide_row(
        void* quotients, const void* totals, const void* divisors, int type, double factor,
        int64_t length, bint keeps_finite,
    )
    void pp_move_pixels(
        void* target, int64_t to, const void* source, int64_t step, int type, int64_t pixels,
        int64_t channels,
    )

cdef enum:
    # So many float32 roundings in a row stay within the error that the manual allows for weights.
    MOST_FLOAT32_ROUNDINGS = 64
    FLOAT32_EXPONENTS = 20  # weights and divisors must lie between 2 to this power and its inverse
    RING_BYTES = 32 * 1024  # unless rows would be short
    SHORTEST_RING_ROW = 2048  # bytes
    LONGEST_RING_ROW = 8192
    MOST_TAP_CHANNELS = 128
    SLICES_AT_ONCE = 8
    TERMS_PER_CHECKPOINT = 1024
    LEAST_SKIPPED_BYTES = 512  # between two windows, for which they are added up one by one

cdef struct TapWork:
    const Job* job
    const Rows* source
    const Rows* target
    int type  # in which it computes
    double scales[3]  # of each axis's weights: powers of two that keep the sums finite
    double one  # the weight of every tap along an axis that has no weights
    int64_t since_checkpoint
    # These describe the tile's columns, and serve as long as the tiles have the same ones.
    Tile listed
    Span columns  # of the source
    int64_t origin  # the place along the width at which the line starts
    int64_t pixel_bytes
    char* divisors  # along the width, for each output
    # Each of the rows has `pitch` bytes.
    int64_t pitch, ring_rows
    int64_t next_row  # of the source, that the ring lacks
    char* ring
    char* line
    char* sums
    char* spare  # a row for each of SLICES_AT_ONCE, and one more


cdef double divisor_of(const TapWork* work, int number, int64_t output) noexcept nogil:
    """One axis's factor of a window's divisor, in the scale of the weights."""
    cdef const Axis* axis = &work.job.axes[number]
    cdef double divisor = work.job.options.average.divisor
    cdef Span span = span_of(axis, output)
    if divisor:
        return work.scales[number] * (divisor if number == 2 else 1)
    if work.job.options.average.count_padding:
        return work.scales[number] * weight_of_taps(axis, 0, span.declared)
    return work.scales[number] * weight_of_taps(axis, span.tap, span.count)


cdef inline Span sources_of(const Job* job, int number, int64_t index) noexcept nogil:
    """The places of the source that add to one of the target. They lie source_step apart."""
    if is_backward(job):
        return cover_of(&job.axes[number], index)
    return span_of(&job.axes[number], index)


cdef inline int64_t source_step(const Job* job, int number) noexcept nogil:
    return cover_step(&job.axes[number]) if is_backward(job) else job.axes[number].dilation


cdef inline int64_t tap_between(
    const Job* job, int number, int64_t source, int64_t target
) noexcept nogil:
    cdef const Axis* axis = &job.axes[number]
    cdef int64_t offset
    if is_backward(job):
        offset = target - start_of(axis, source)
    else:
        offset = source - start_of(axis, target)
    return offset if axis.dilation == 1 else offset // axis.dilation


cdef inline Terms terms_for(
    const TapWork* work, int number, int64_t tap, char* totals, int64_t length
) noexcept nogil:
    """Starts a sum along an axis, whose first term has this tap. The caller gives the rows."""
    cdef const Axis* axis = &work.job.axes[number]
    cdef Terms terms = Terms(
        totals, length, work.type, True, 0, NULL, NULL, 0, 0, &work.one, 0, work.scales[number]
    )
    if axis.weights != NULL:
        terms.weights, terms.weights_step = axis.weights.values + tap, 1
        if is_backward(work.job) and number < 2:  # a later output has the cell at an earlier tap
            terms.weights_step = -(axis.stride // axis.common)
    return terms


cdef void add_terms(TapWork* work, Terms* terms, int64_t count) noexcept nogil:
    """Adds so many rows to a sum, and makes `terms` ready for those that follow."""
    while count or terms.starts:
        terms.count = min(count, <int64_t>TERMS_PER_CHECKPOINT)
        pp_add_terms(terms)
        count_work(&work.since_checkpoint, (terms.length + 16) * (terms.count // 8 + 1))
        terms.weights += terms.count * terms.weights_step
        terms.first += terms.count * terms.step
        if terms.first >= terms.ring_end:
            terms.first -= terms.ring_bytes
        terms.starts, count = False, count - terms.count


cdef const char* read_slice(TapWork* work, Tile* row, int64_t depth, char* buffer) noexcept nogil:
    narrow_to(row, DEPTH, depth)
    if work.source.are_dense:  # the processor does not foresee the next row of a narrow tile
        prefetch_run(
            row_in(work.source, row), 2 * work.source.height,
            min(cells_in(row) * size_of(work.source.operand.type), LONGEST_RING_ROW),
        )
    return read_row(work.source, row, work.type, buffer, work.spare + SLICES_AT_ONCE * work.pitch)


cdef void fill_ring_row(TapWork* work, const Tile* row, int64_t height) noexcept nogil:
    """Adds up the slices of one row of the source, for the slice of the target that has `row`."""
    cdef const Job* job = work.job
    cdef Span slices = sources_of(job, 0, row.begin[DEPTH])
    cdef char* totals = work.ring + height % work.ring_rows * work.pitch
    cdef int64_t number, count, depth = slices.first
    cdef const char* cells
    cdef Tile below = row[0]
    below.begin[WIDTH] = work.columns.first
    below.end[WIDTH] = work.columns.first + work.columns.count
    narrow_to(&below, HEIGHT, height)
    cdef Terms terms = terms_for(
        work, 0, tap_between(job, 0, depth, row.begin[DEPTH]) if slices.count else 0, totals,
        work.columns.count * size_along(row, CHANNEL),
    )
    if slices.count == 1 and not is_backward(job) and terms.scale * terms.weights[0] == 1:
        cells = read_slice(work, &below, depth, totals)
        if cells != totals:
            memcpy(totals, cells, work.columns.count * work.pixel_bytes)
        return
    while slices.count or terms.starts:
        count = min(slices.count, 1 if is_backward(job) else SLICES_AT_ONCE)
        if is_backward(job) and count:
            terms.scale = 1 / (divisor_of(work, 0, depth) * divisor_of(work, 1, height))
        for number in range(count):  # they all lie in the source, or all in the spare rows
            cells = read_slice(work, &below, depth, work.spare + number * work.pitch)
            if number == 0:
                terms.first = cells
            elif number == 1:
                terms.step = cells - terms.first
            depth += source_step(job, 0)
        add_terms(work, &terms, count)
        slices.count -= count


cdef void add_ring_rows(TapWork* work, const Tile* row, char* totals) noexcept nogil:
    """Adds up the rows of the source that belong to one row of the target."""
    cdef const Job* job = work.job
    cdef Span rows = sources_of(job, 1, row.begin[HEIGHT])
    cdef int64_t step = source_step(job, 1), height
    cdef Span reached = rows  # with dilation, the later rows of the target need those between
    if step > 1:
        reached = places_for(job, 1, row.begin[HEIGHT], row.end[HEIGHT])
    for height in range(max(work.next_row, reached.first), reached.first + reached.count):
        fill_ring_row(work, row, height)
        work.next_row = height + 1
    cdef Terms terms = terms_for(
        work, 1, tap_between(job, 1, rows.first, row.begin[HEIGHT]) if rows.count else 0, totals,
        work.columns.count * size_along(row, CHANNEL),
    )
    terms.first = work.ring + rows.first % work.ring_rows * work.pitch
    terms.step, terms.ring_bytes = step * work.pitch, work.ring_rows * work.pitch
    terms.ring_end = work.ring + terms.ring_bytes
    add_terms(work, &terms, rows.count)


cdef inline Span places_for(const Job* job, int number, int64_t begin, int64_t end) noexcept nogil:
    """A range of the source that holds all the places which add to these of the target."""
    if is_backward(job):
        return outputs_over(&job.axes[number], begin, end)
    return cells_under(&job.axes[number], begin, end)


cdef void add_taps(TapWork* work, char* totals, const char* line, int64_t length) noexcept nogil:
    """Adds up the windows that start at `length` cells of the line. Backward, they are mirrored."""
    cdef const Axis* axis = &work.job.axes[2]
    cdef Terms terms = terms_for(work, 2, 0, totals, length)
    terms.first, terms.step = line, axis.dilation * work.pixel_bytes
    if is_backward(work.job):
        terms.first, terms.step = line + (axis.kernel - 1) * terms.step, -terms.step
    add_terms(work, &terms, axis.kernel)


cdef void weigh_row(TapWork* work, const Tile* row, char* results) noexcept nogil:
    """Writes one row of outputs, in the type in which they are computed."""
    cdef const Job* job = work.job
    cdef int64_t channels = size_along(row, CHANNEL), outputs = size_along(row, WIDTH), output
    cdef int64_t stride = job.axes[2].stride, size = work.pixel_bytes
    cdef char* sums = work.sums
    if work.columns.count:
        add_ring_rows(work, row, work.line + (work.columns.first - work.origin) * size)
    if (stride - 1) * size >= LEAST_SKIPPED_BYTES:
        for output in range(outputs):
            add_taps(work, sums + output * size, work.line + output * stride * size, channels)
    else:
        add_taps(work, sums, work.line, ((outputs - 1) * stride + 1) * channels)
        if stride > 1:
            sums = work.spare
            pp_move_pixels(sums, 1, work.sums, stride, work.type, outputs, channels)
    pp_divide_row(
        results, sums, work.divisors, work.type,
        divisor_of(work, 0, row.begin[DEPTH]) * divisor_of(work, 1, row.begin[HEIGHT]),
        outputs * channels, not job.options.average.divisor,
    )


cdef void spread_row(TapWork* work, const Tile* row, char* results) noexcept nogil:
    """Writes one row of the gradient, in the type in which it is computed."""
    cdef const Axis* axis = &work.job.axes[2]
    cdef int64_t channels = size_along(row, CHANNEL), outputs = work.columns.count
    cdef char* first
    if outputs:
        first = work.line + (start_of(axis, work.columns.first) - work.origin) * work.pixel_bytes
        add_ring_rows(work, row, work.sums)
        pp_divide_row(
            first if axis.stride == 1 else work.sums, work.sums, work.divisors, work.type, 1,
            outputs * channels, False,
        )
        if axis.stride > 1:
            pp_move_pixels(first, axis.stride, work.sums, 1, work.type, outputs, channels)
    add_taps(work, results, work.line, size_along(row, WIDTH) * channels)


cdef void list_columns(TapWork* work, const Tile* tile) noexcept nogil:
    """Finds the tile's columns in the source, lists their divisors, and clears the line."""
    cdef const Job* job = work.job
    cdef int64_t channels = size_along(tile, CHANNEL), output, channel
    cdef Span outputs = Span(tile.begin[WIDTH], size_along(tile, WIDTH), 0, 0)
    cdef double divisor
    work.listed, work.pixel_bytes = tile[0], channels * size_of(work.type)
    work.columns = places_for(job, 2, tile.begin[WIDTH], tile.end[WIDTH])
    work.origin = start_of(&job.axes[2], tile.begin[WIDTH])
    if is_backward(job):
        work.origin, outputs = tile.begin[WIDTH] - (extent_of(&job.axes[2]) - 1), work.columns
    for output in range(outputs.count):
        if not (output and is_like_the_last(&job.axes[2], outputs.first + output)):
            divisor = divisor_of(work, 2, outputs.first + output)
        for channel in range(channels):
            write_cell(work.divisors, work.type, output * channels + channel, divisor)
        count_work(&work.since_checkpoint, channels + 16)
    clear(work.line, work.pitch)


cdef inline bint is_like_the_last(const Axis* axis, int64_t output) noexcept nogil:
    """Whether this window and the one before hold only real cells."""
    cdef int64_t stop = start_of(axis, output) + extent_of(axis)
    return start_of(axis, output - 1) >= 0 and stop <= axis.length


cdef void pool_tap_tile(TapWork* work, const Tile* tile) noexcept nogil:
    cdef int type = work.job.target_type
    cdef Tile row = tile[0]
    cdef char* results
    cdef char* computed
    cdef int64_t height
    if not (same_range(tile, &work.listed, WIDTH) and same_range(tile, &work.listed, CHANNEL)):
        list_columns(work, tile)
    work.next_row = 0
    for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
        narrow_to(&row, HEIGHT, height)
        results = place_for_row(work.target, &row, work.spare + work.pitch)
        computed = results if type == work.type else work.sums
        if work.target.are_dense:
            prefetch_run(
                results, work.target.height, min(cells_in(&row) * size_of(type), LONGEST_RING_ROW)
            )
        if is_backward(work.job):
            spread_row(work, &row, computed)
        else:
            weigh_row(work, &row, computed)
        if type != work.type:
            convert(results, type, computed, work.type, cells_in(&row))
        store_row(work.target, &row, results)


cdef inline bint is_modest(double number) noexcept nogil:
    return ldexp(1, -FLOAT32_EXPONENTS) <= fabs(number) <= ldexp(1, FLOAT32_EXPONENTS)


cdef int type_for_taps(const Job* job) noexcept nogil:
    """float32 if it holds the cells and the weights, and the result hides its rounding."""
    cdef int target = job.target_type, number
    cdef int64_t roundings = 2
    cdef const Axis* axis
    if job.source_type != FLOAT32 and size_of(job.source_type) > 2:
        return FLOAT64
    if target == FLOAT64 or (size_of(target) > 1 and not is_floating(target)):
        return FLOAT64
    if job.options.average.divisor and not is_modest(job.options.average.divisor):
        return FLOAT64
    for number in range(3):
        axis = &job.axes[number]
        if axis.kernel > 1:  # the weight, the product, the pairs, and each group of terms
            roundings += 3 + min(axis.kernel, <int64_t>TERMS_AT_ONCE) // 2
            roundings += ceil_div(axis.kernel, TERMS_AT_ONCE if number else SLICES_AT_ONCE)
        if axis.weights != NULL:
            if not (is_modest(axis.weights.smallest) and is_modest(axis.weights.magnitude)):
                return FLOAT64
    return FLOAT32 if roundings <= MOST_FLOAT32_ROUNDINGS else FLOAT64


cdef inline int64_t ring_rows_for(const Job* job) noexcept nogil:
    if is_backward(job):
        return most_outputs_over(&job.axes[1], 1)
    return min(extent_of(&job.axes[1]), job.axes[1].length)


cdef uintptr_t start_taps(
    TapWork* work, const Job* job, const Tiling* tiling, uintptr_t scratch
) noexcept nogil:
    """Chooses the type, allocates the rows from `scratch`, and gives where they end."""
    cdef const Axis* axis
    cdef double magnitude
    cdef int number
    work.job, work.since_checkpoint, work.listed = job, 0, no_tile()
    work.type, work.one = type_for_taps(job), 1
    for number in range(3):
        axis = &job.axes[number]
        work.scales[number] = 1
        magnitude = axis.kernel if axis.weights == NULL else axis.weights.magnitude
        if not is_backward(job) and (axis.weights != NULL or axis.kernel > 1) and magnitude:
            work.scales[number] = ldexp(0.25, -max(ilogb(magnitude), -1000))
    axis = &job.axes[2]
    cdef int64_t pixels = (tiling.chunk[WIDTH] - 1) * (1 if is_backward(job) else axis.stride)
    cdef int64_t size = (pixels + extent_of(axis)) * tiling.chunk[CHANNEL]
    size *= max(size_of(work.type), size_of(job.target_type))
    # An odd number of cache lines, so that the rows do not compete for the same sets.
    work.pitch, work.ring_rows = (ceil_div(size, 64) | 1) * 64, ring_rows_for(job)
    work.ring = <char*>allocate_from(&scratch, work.ring_rows * work.pitch)
    work.line = <char*>allocate_from(&scratch, work.pitch)
    work.sums = <char*>allocate_from(&scratch, work.pitch)
    work.divisors = <char*>allocate_from(&scratch, work.pitch)
    work.spare = <char*>allocate_from(&scratch, (SLICES_AT_ONCE + 1) * work.pitch)
    return scratch


cdef int64_t measure_tap_tiles(const Job* job, Schedule* schedule) noexcept nogil:
    cdef TapWork work
    schedule.scratch_bytes = start_taps(&work, job, &schedule.tiling, 0)
    return schedule.scratch_bytes


cdef void cut_tap_tiles(const Job* job, Schedule* schedule) noexcept nogil:
    """Tiles are narrow enough for the ring to stay in the first cache, if the window allows."""
    cdef Tiling* tiling = &schedule.tiling
    cdef int64_t size = RING_BYTES // ring_rows_for(job), extent = extent_of(&job.axes[2])
    cdef int64_t cells = min(max(size, SHORTEST_RING_ROW), LONGEST_RING_ROW)
    cells //= size_of(type_for_taps(job))
    cdef int64_t channels = cut(
        tiling, CHANNEL, MOST_TAP_CHANNELS if 8 * extent * MOST_TAP_CHANNELS <= 16 * cells else 16
    )
    cdef int64_t across = 1 if is_backward(job) else job.axes[2].stride
    cdef int64_t down = 1 if is_backward(job) else job.axes[1].stride
    cut(tiling, WIDTH, max(cells // channels, 8 * extent) // across)
    cut(tiling, HEIGHT, max(8 * extent_of(&job.axes[1]), 256) // down)
    shrink_tiles(job, schedule, measure_tap_tiles)
