# The loop for a gradient by a stored mask, where few windows lie over a cell: each cell compares
# their mask entries with its own tap in each, and adds dy where they match.
#
# It adds in the order of the outputs, as the scatter does, so both give the same bits. The scatter
# takes the bands at the array's ends, where a vector could read outside it.

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

from core.job cimport HEIGHT, PLANE, WIDTH, Axis, Job, output_pixels
from core.operands cimport Operands
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport (
    Tile, allocate_from, cells_in, first_tile, next_tile, size_along, tile_offset,
)
from core.windows cimport Span, ceil_div, cover_of, outputs_over, start_of
from loops.backward.bands cimport plan_bands
from loops.backward.mask_forms cimport BY_CELL, BY_ROW, FLAT, MOST_COVERS, mask_gather_form
from platform.compiler cimport PREFETCH_BYTES, prefetch
from platform.interrupt cimport CELLS_PER_CHECKPOINT, count_work
from simd.vector cimport (
    CELL_BYTES, LANES, i_all, v_held, v_load, v_store, v_unorder, v_zip_first, v_zip_second, vec,
)

# From loops/backward/scatter.pxi: Scatter, allocate_scatter, scatter_band, start_scatter,
#   windows_over_cell

cdef extern from "simd/matches.h" nogil:
    ctypedef struct lane_bytes:
        pass
    lane_bytes b_all(int64_t number)
    lane_bytes b_load(const char* place)
    lane_bytes b_or(lane_bytes a, lane_bytes b)
    vec v_add_where_equal(vec total, vec term, lane_bytes a, lane_bytes b)

cdef enum:
    OUTSIDE = 0x80  # or-ed into a mask entry
    NO_TAP = 0x7F
    MOST_LISTED_ROWS = 512
    MOST_ALIKE_CHANNELS = 64

# The windows over a cell along one axis, as the first one's place in dy and its tap.
cdef struct Cover:
    int64_t output, tap, count
    int64_t alike  # cells from this one on, a stride apart, that differ only by one output each

# One window over a vector of cells: how far on its output lies, and the cells' tap in it.
cdef struct Term:
    int64_t offset, tap

# Runs of neighbouring cells. From each to the next, dy moves on by one run and dx by `step` cells.
cdef struct Runs:
    int64_t count, lanes, step

cdef struct MaskGather:
    const char* dy
    const char* mask
    int64_t row_outputs  # with their channels
    # These two count tap numbers, or in the form BY_ROW entries of `taps`.
    int64_t tap_step  # from one row of a window to the next
    int64_t row_taps  # from a cell's tap in one window to its tap in the window above
    Cover* rows  # of the band
    Cover* listed  # of the rows from first_listed on
    int64_t first_listed
    Cover* columns
    char* outside  # per lane of a row of dy, and beyond its ends
    lane_bytes* taps  # per row of a window, shift, and even or odd cell
    char* spare  # one row of the target
    int64_t first_shift, shifts  # the outputs over a vector's cells, counted from its own
    int64_t work


cdef inline int64_t margin_of(const Job* job) noexcept nogil:
    """Gives how many lanes a vector may read past either end of a row of dy."""
    return (job.axes[2].kernel + job.axes[2].length - job.axes[2].outputs) * job.inner + LANES


cdef inline int64_t rows_listed(const Job* job, const Tiling* tiling) noexcept nogil:
    """Gives how many rows one table of covers holds. A small plane's bands all share one table."""
    return job.axes[1].length if job.axes[1].length <= MOST_LISTED_ROWS else tiling.chunk[HEIGHT]


cdef uintptr_t allocate_mask_gather(
    const Job* job, const Schedule* schedule, MaskGather* loop, uintptr_t scratch
) noexcept nogil:
    """Places the loop's tables from `scratch` on, and gives the address after them."""
    cdef const Axis* wide = &job.axes[2]
    cdef int64_t lanes = (
        max(wide.length, wide.outputs) * job.inner if schedule.form == BY_ROW else 0
    )
    cdef int64_t margin = max(margin_of(job), 0) + wide.kernel * job.inner if lanes else 0
    if schedule.form != FLAT:
        loop.listed = <Cover*>allocate_from(
            &scratch, rows_listed(job, &schedule.tiling) * sizeof(Cover)
        )
        loop.columns = <Cover*>allocate_from(&scratch, wide.length * sizeof(Cover))
        loop.outside = <char*>allocate_from(&scratch, lanes + 2 * margin) + margin
        loop.taps = <lane_bytes*>allocate_from(
            &scratch, 2 * job.axes[1].kernel * (wide.kernel + 1) * sizeof(lane_bytes)
        )
        loop.spare = <char*>allocate_from(&scratch, (lanes + 2 * LANES) * CELL_BYTES)
    return scratch


cdef void list_covers(
    const Axis* axis, int64_t begin, int64_t end, int64_t outputs, int64_t taps, Cover* covers
) noexcept nogil:
    """Lists the windows over each cell from `begin` to `end`.

    One step along the axis adds `outputs` to a place in dy, and `taps` to a tap number.
    """
    cdef Span span
    cdef int64_t cell
    for cell in range(begin, end):
        span = cover_of(axis, cell)
        covers[cell - begin] = Cover(
            span.first * outputs if span.count else 0, (cell - start_of(axis, span.first)) * taps,
            span.count, 1,
        )


cdef void list_columns(const Job* job, Cover* covers) noexcept nogil:
    """Lists the windows over each cell of a row, and how many cells are alike from each one on."""
    cdef const Axis* axis = &job.axes[2]
    cdef const Cover* later
    cdef int64_t cell
    list_covers(axis, 0, axis.length, job.inner, 1, covers)
    for cell in range(axis.length - axis.stride - 1, -1, -1):
        later = &covers[cell + axis.stride]
        if later.count == covers[cell].count and later.tap == covers[cell].tap:
            covers[cell].alike += later.alike


cdef void list_rows(
    const Job* job, const Tiling* tiling, MaskGather* loop, const Tile* band
) noexcept nogil:
    """Points loop.rows at the covers of the band's rows, after listing them if that is needed."""
    cdef int64_t count = rows_listed(job, tiling), first = band.begin[HEIGHT] // count * count
    cdef int64_t stop = min(first + count, job.axes[1].length)
    if first != loop.first_listed:
        list_covers(&job.axes[1], first, stop, loop.row_outputs, loop.tap_step, loop.listed)
    loop.first_listed, loop.rows = first, loop.listed + (band.begin[HEIGHT] - first)


cdef inline void gather_run(
    char* target, const char* dy, const char* mask, const Term* given, int count, Runs runs
) noexcept nogil:
    """Writes runs of cells that all have the same terms.

    A run's last vector overlaps the vector before it.
    """
    cdef int64_t at = 0, last = runs.lanes - LANES
    cdef int number
    cdef Term terms[MOST_COVERS]
    cdef Term term
    cdef vec total
    for number in range(count):
        terms[number] = given[number]
    while True:
        total = i_all(0)
        for number in range(count):
            term = terms[number]
            total = v_add_where_equal(
                total, v_load(dy + (at + term.offset) * CELL_BYTES),
                b_load(mask + at + term.offset), b_all(term.tap),
            )
        if count:
            prefetch(dy + (at + term.offset) * CELL_BYTES + PREFETCH_BYTES)
        prefetch(target + at * CELL_BYTES + PREFETCH_BYTES)
        v_store(target + at * CELL_BYTES, total)
        if at < last:
            at = min(at + LANES, last)
            continue
        runs.count -= 1
        if runs.count == 0:
            return
        at, last = last + LANES, last + runs.lanes
        target += (runs.step - runs.lanes) * CELL_BYTES


cdef inline void gather_terms(
    char* target, const char* dy, const char* mask, const Term* terms, int count, Runs runs
) noexcept nogil:
    """Calls gather_run, with a literal count for the common windows."""
    if count == 1:
        gather_run(target, dy, mask, terms, 1, runs)
    elif count == 2:
        gather_run(target, dy, mask, terms, 2, runs)
    elif count == 4:
        gather_run(target, dy, mask, terms, 4, runs)
    elif count == 9:
        gather_run(target, dy, mask, terms, 9, runs)
    else:
        gather_run(target, dy, mask, terms, count, runs)


cdef void gather_flat(
    const Job* job, MaskGather* loop, char* target, int64_t first, int64_t cells
) noexcept nogil:
    """Writes a band in the form FLAT, as one run that ignores the ends of rows and planes.

    No tap that won lies in the padding, so no entry from across such an end can match.
    """
    cdef const Axis* axes = &job.axes[0]
    cdef Term terms[MOST_COVERS]
    cdef int64_t tap, offset, run, done = 0
    cdef int number, count = axes[1].kernel * axes[2].kernel
    for number in range(count):
        tap = count - 1 - number
        offset = (axes[1].before - tap // axes[2].kernel) * axes[2].length
        terms[number] = Term((offset + axes[2].before - tap % axes[2].kernel) * job.inner, tap)
    while done < cells:
        run = cells - done if cells - done < 2 * CELLS_PER_CHECKPOINT else CELLS_PER_CHECKPOINT
        gather_terms(
            target + done * CELL_BYTES, loop.dy + (first + done) * CELL_BYTES,
            loop.mask + first + done, terms, count, Runs(1, run, 0),
        )
        count_work(&loop.work, run)
        done += run


cdef void gather_by_cell(
    const Job* job, const MaskGather* shared, char* target, int64_t first, Cover rows
) noexcept nogil:
    """Writes one row in the form BY_CELL.

    `first` is the place in dy of the plane's first output. Cells of few channels are too short to
    list their own terms, so those that are alike go together.
    """
    cdef MaskGather loop = shared[0]
    cdef int64_t inner = job.inner, stride = job.axes[2].stride, length = job.axes[2].length
    cdef int64_t step = stride if inner <= MOST_ALIKE_CHANNELS else 1, phase, cell, row, column
    cdef Term terms[MOST_COVERS]
    cdef Cover columns
    cdef int count
    first += rows.output
    for phase in range(min(step, length)):
        cell = phase
        while cell < length:
            columns, count = loop.columns[cell], 0
            for row in range(rows.count):
                for column in range(columns.count):
                    terms[count] = Term(
                        row * loop.row_outputs + columns.output + column * inner,
                        rows.tap - row * loop.row_taps + columns.tap - column * stride,
                    )
                    count += 1
            runs = Runs(columns.alike if step == stride else 1, inner, stride * inner)
            gather_terms(
                target + cell * inner * CELL_BYTES, loop.dy + first * CELL_BYTES, loop.mask + first,
                terms, count, runs,
            )
            cell += runs.count * step


cdef inline void gather_row(
    const MaskGather* loop, char* target, int64_t lanes, int64_t inner, int64_t first, Cover rows,
    int64_t count, int64_t shifts, int64_t stride,
) noexcept nogil:
    """Writes one row in the form BY_ROW, which lies under `count` rows of windows.

    It stores whole vectors, and so runs on past the row's end.
    """
    cdef int64_t lane = loop.first_shift * inner, row, shift, output
    cdef const lane_bytes* taps
    cdef lane_bytes entries
    cdef vec dy, evens, odds
    first += rows.output
    while lanes > 0:
        evens = odds = i_all(0)
        for row in range(count):
            taps = loop.taps + (rows.tap - row * loop.row_taps)
            for shift in range(shifts):
                output = first + row * loop.row_outputs + lane + shift * inner
                dy = v_held(v_load(loop.dy + output * CELL_BYTES))
                entries = b_load(loop.outside + lane + shift * inner)
                entries = b_or(entries, b_load(loop.mask + output))
                evens = v_add_where_equal(evens, dy, entries, taps[2 * shift])
                if stride == 2:
                    odds = v_add_where_equal(odds, dy, entries, taps[2 * shift + 1])
        if count:
            prefetch(loop.dy + output * CELL_BYTES + PREFETCH_BYTES)
        prefetch(target + PREFETCH_BYTES)
        if stride == 2:
            evens, odds = v_unorder(evens), v_unorder(odds)
            prefetch(target + PREFETCH_BYTES + 64)
            v_store(target, v_zip_first(evens, odds))
            v_store(target + LANES * CELL_BYTES, v_zip_second(evens, odds))
        else:
            v_store(target, evens)
        target += stride * LANES * CELL_BYTES
        lane, lanes = lane + LANES, lanes - stride * LANES


cdef inline void gather_rows(
    const Job* job, MaskGather* shared, const Tile* band, char* target, int64_t shifts,
    int64_t stride,
) noexcept nogil:
    """Writes a band in the form BY_ROW.

    A row that would run past the band's end goes through loop.spare.
    """
    cdef MaskGather loop = shared[0]
    cdef int64_t inner = 1 if stride == 2 else job.inner, lanes = job.axes[2].length * inner
    cdef int64_t size = lanes * CELL_BYTES, heights = size_along(band, HEIGHT)
    cdef int64_t plane, height, first, plane_outputs = output_pixels(job) * inner
    cdef char* stop = target + (cells_in(band) - stride * LANES) * CELL_BYTES - size
    cdef char* row
    cdef Cover rows
    for plane in range(band.begin[PLANE], band.end[PLANE]):
        first = plane * plane_outputs
        for height in range(heights):
            rows, row = loop.rows[height], target if target <= stop else loop.spare
            if rows.count == 1:
                gather_row(&loop, row, lanes, inner, first, rows, 1, shifts, stride)
            elif rows.count == 2:
                gather_row(&loop, row, lanes, inner, first, rows, 2, shifts, stride)
            else:
                gather_row(&loop, row, lanes, inner, first, rows, rows.count, shifts, stride)
            if row != target:
                memcpy(target, row, size)
            target += size
    count_work(&shared.work, cells_in(band))


cdef void gather_by_row(
    const Job* job, MaskGather* loop, const Tile* band, char* target
) noexcept nogil:
    """Calls gather_rows, with literals for the common windows."""
    if job.axes[2].stride == 2 and loop.shifts == 2:
        gather_rows(job, loop, band, target, 2, 2)
    elif job.axes[2].stride == 2:
        gather_rows(job, loop, band, target, loop.shifts, 2)
    elif loop.shifts == 2:
        gather_rows(job, loop, band, target, 2, 1)
    elif loop.shifts == 3:
        gather_rows(job, loop, band, target, 3, 1)
    else:
        gather_rows(job, loop, band, target, loop.shifts, 1)


cdef bint can_gather(const Job* job, int form, const Tile* band) noexcept nogil:
    """Whether the band is far enough from the ends of dy that no vector reads outside it."""
    cdef const Axis* tall = &job.axes[1]
    cdef int64_t row = job.axes[2].outputs * job.inner, margin = 0
    cdef Span over = outputs_over(tall, band.begin[HEIGHT], band.end[HEIGHT])
    cdef int64_t before = (band.begin[PLANE] * tall.outputs + over.first) * row
    cdef int64_t after = (job.outer - band.end[PLANE] + 1) * tall.outputs - over.first - over.count
    if form != BY_CELL:
        margin = max(margin_of(job), job.axes[2].kernel * job.inner + LANES)
        margin += tall.kernel * row if form == FLAT else 0
    return (
        min(before, after * row) >= margin and cells_in(band) >= LANES and over.count > 0
        and (form == FLAT or size_along(band, WIDTH) == job.axes[2].length)
    )


cdef void list_shifts(const Job* job, MaskGather* loop) noexcept nogil:
    """Writes the tables of the form BY_ROW: the tap to match in each window over a vector, and
    which lanes lie outside a row of dy.
    """
    cdef const Axis* wide = &job.axes[2]
    cdef int64_t row, at, column
    loop.first_shift = -((wide.kernel - 1 - wide.before) // wide.stride)
    loop.shifts = ceil_div(wide.before, wide.stride) - loop.first_shift + 1
    loop.tap_step = 2 * loop.shifts
    for row in range(job.axes[1].kernel):
        for at in range(loop.tap_step):
            column = wide.before - (loop.first_shift + at // 2) * wide.stride + at % 2
            loop.taps[row * loop.tap_step + at] = b_all(
                row * wide.kernel + column if 0 <= column < wide.kernel else NO_TAP
            )
    memset(loop.outside + loop.first_shift * job.inner, OUTSIDE, -loop.first_shift * job.inner)
    memset(loop.outside, 0, loop.row_outputs)
    memset(loop.outside + loop.row_outputs, OUTSIDE, max(margin_of(job), 0))


cdef void start_mask_gather(
    const Job* job, int form, const Operands* operands, MaskGather* loop
) noexcept nogil:
    cdef const Axis* wide = &job.axes[2]
    loop.dy, loop.mask, loop.work = operands.source, operands.mask, 0
    loop.first_listed = -1
    loop.row_outputs, loop.tap_step = wide.outputs * job.inner, wide.kernel
    if form == BY_CELL:
        list_columns(job, loop.columns)
    elif form == BY_ROW:
        list_shifts(job, loop)
    loop.row_taps = job.axes[1].stride * loop.tap_step


cdef void gather_band(
    const Job* job, const Schedule* schedule, MaskGather* loop, const Tile* band, char* target
) noexcept nogil:
    cdef int64_t plane, height, row_cells = job.axes[2].length * job.inner
    if schedule.form == FLAT:
        gather_flat(job, loop, target, tile_offset(&schedule.tiling, band), cells_in(band))
    elif schedule.form == BY_ROW:
        gather_by_row(job, loop, band, target)
    else:
        for plane in range(band.begin[PLANE], band.end[PLANE]):
            for height in range(size_along(band, HEIGHT)):
                gather_by_cell(
                    job, loop, target, plane * output_pixels(job) * job.inner, loop.rows[height]
                )
                target += row_cells * CELL_BYTES
                count_work(&loop.work, row_cells)


cdef void run_mask_gather(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Gathers each of the task's bands, or scatters it if it lies at an end of the array."""
    cdef Tile band = first_tile(&schedule.tiling, task)
    cdef Scatter scatter
    cdef MaskGather loop
    cdef bint scatters = False
    allocate_mask_gather(
        job, schedule, &loop, allocate_scatter(job, schedule, &scatter, <uintptr_t>task.scratch)
    )
    start_mask_gather(job, schedule.form, operands, &loop)
    while band.left:
        if schedule.form != FLAT:
            list_rows(job, &schedule.tiling, &loop, &band)
        if not can_gather(job, schedule.form, &band):
            if not scatters:
                start_scatter(job, &schedule.tiling, &scatter)
            scatters = True
            scatter_band(job, schedule, operands, &band, &scatter)
        else:
            gather_band(
                job, schedule, &loop, &band,
                operands.target + tile_offset(&schedule.tiling, &band) * CELL_BYTES,
            )
        next_tile(&schedule.tiling, &band)


cdef int64_t plan_mask_gather "pp_plan_mask_gather"(
    const Job* job, Schedule* schedule
) noexcept nogil:
    """No output is visited twice, so its bands can be shorter than the scatter's."""
    cdef Scatter scatter
    cdef MaskGather loop
    plan_bands(job, schedule, 1)
    schedule.form, schedule.run = mask_gather_form(job, LANES), run_mask_gather
    schedule.scratch_bytes = allocate_mask_gather(
        job, schedule, &loop, allocate_scatter(job, schedule, &scatter, 0)
    )
    return windows_over_cell(job)
