# Weights by area: each cell counts by the part of it that lies in a window.
#
# Weights are whole numbers of units (see Units in core/job.pxd), so integer totals are exact.
#
# The stages also ask for plain totals, by a sum or by an average whose divisor is a power of two.
# stages/missing/ has it add up stand-ins and flags, so that it need know nothing of missing cells.
# stages/pyramid/ has it add up small windows of whole cells, of which the last may be cut short.

from libc.math cimport ilogb, ldexp
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from core.cells cimport FLOAT64, INT128, INT32, is_floating, size_of
from core.job cimport (
    CHANNEL, DEPTH, HEIGHT, WIDTH, Axis, Job, Units, input_pixels, needs_exact_sums, output_pixels,
    sum_fits, window_weight,
)
from core.schedule cimport Schedule, Tiling
from core.tiles cimport Tile, allocate_from, cells_in, cut, narrow_to, size_along
from core.windows cimport ceil_div
from platform.compiler cimport PREFETCH_BYTES
from platform.interrupt cimport count_work
from stages.boxes cimport convert
from stages.missing.results cimport write_means

# From loops/weighted/rows.pxi: Rows, place_for_row, read_row, row_in, store_row, widened

cdef extern from "loops/weighted/rows.h" nogil:
    int addend_type "pp_addend_type"(int type, int total_type)
    ctypedef struct Addends "pp_addends":
        const void* cells[2]
        int64_t weights[2]
        double scale
        int64_t count, ahead
        bint starts, pairs
    void prefetch_run(const void* first, int64_t ahead, int size)
    void pp_add_rows(void* totals, const Addends* rows, int type)

cdef extern from "loops/weighted/picked.h" nogil:
    ctypedef struct RowWindows "pp_row_windows":
        int64_t outputs, channels, window_units, cell_units, offset_units
    void pp_add_windows(void* totals, const void* cells, int type, RowWindows row)
    enum:
        MOST_STEPS "PP_MOST_STEPS"
    ctypedef struct StepTable "pp_step_table":
        pass
    int64_t pp_windows_per_step(int64_t window, int64_t cell, int64_t channels, int type)
    void pp_forget_steps(StepTable* table)
    void pp_add_windows_by_steps(
        void* totals, const void* cells, int type, RowWindows row, StepTable* table
    )

cdef enum:
    ROW = 4096  # the most cells in a row of totals or of columns
    MOST_CHANNELS = ROW // 4
    CELLS_PER_TILE = 64 * 1024  # of the source

cdef struct AreaWork:
    const Job* job
    Units units[3]
    const Rows* source
    const Rows* target
    int column_type, total_type
    bint adds_pairs  # the rows are halved as they are added up, which saves the pass along them
    bint gives_own_totals  # the target takes the totals just as they are
    double scale  # of float64 cells: a power of two that keeps their totals finite
    int64_t ahead  # in bytes, from a row of the source to the same row of the next window
    int64_t since_checkpoint
    char* columns  # the rows under one row of outputs, added up
    char* totals
    char* spare[3]
    StepTable* steps


cdef inline Units units_of(const Axis* axis) noexcept nogil:
    """An axis whose length the outputs divide has windows of whole cells."""
    return axis.units if axis.weighs_area else Units(axis.kernel, 1, 0)


cdef inline int64_t window_start(const Units* units, int64_t output) noexcept nogil:
    return output * units.window + units.offset


cdef inline int64_t first_under(const Units* units, int64_t output) noexcept nogil:
    cdef int64_t start = window_start(units, output)
    return start if units.cell == 1 else start // units.cell


cdef inline int64_t stop_before(const AreaWork* work, int axis, int64_t output) noexcept nogil:
    """The end of the cells under the earlier outputs."""
    cdef const Units* units = &work.units[axis]
    return min(ceil_div(window_start(units, output), units.cell), work.job.axes[axis].length)


cdef inline int64_t units_inside(const Units* units, int64_t output, int64_t cell) noexcept nogil:
    cdef int64_t start = window_start(units, output), first = cell * units.cell
    return min(start + units.window, first + units.cell) - max(start, first)


cdef inline bint gives_totals(const Job* job) noexcept nogil:
    return job.options.average.divisor != 0


cdef int type_of_totals(const Job* job, double weight) noexcept nogil:
    """The narrowest type that is exact for cells of this total weight, if the result needs that."""
    if gives_totals(job) and not is_floating(job.target_type):  # the stage has chosen it
        return job.target_type
    if sum_fits(job.source_type, weight, 30):
        return INT32
    return (
        INT128 if needs_exact_sums(job) and not sum_fits(job.source_type, weight, 52) else FLOAT64
    )


cdef void add_rows_under(AreaWork* work, const Tile* row, Tile* below, char* sums) noexcept nogil:
    """Adds up the rows under one row of outputs, two at a time, within the columns of `below`."""
    cdef const Units* units = &work.units[0]
    cdef int64_t slice = row.begin[DEPTH], line = row.begin[HEIGHT], depth, height
    cdef int type = addend_type(work.source.operand.type, work.column_type), held = 0
    cdef Addends rows
    rows.count = size_along(below, WIDTH) * size_along(below, CHANNEL)
    rows.scale, rows.ahead, rows.starts, rows.pairs = work.scale, work.ahead, True, work.adds_pairs
    for depth in range(first_under(&units[0], slice), stop_before(work, 0, slice + 1)):
        for height in range(first_under(&units[1], line), stop_before(work, 1, line + 1)):
            narrow_to(below, DEPTH, depth)
            narrow_to(below, HEIGHT, height)
            rows.cells[held] = read_row(work.source, below, type, work.spare[held], work.spare[2])
            rows.weights[held] = (
                units_inside(&units[0], slice, depth) * units_inside(&units[1], line, height)
            )
            held += 1
            if held == 2:
                pp_add_rows(sums, &rows, type)
                held, rows.starts = 0, False
            count_work(&work.since_checkpoint, rows.count + 64)
    if held:
        rows.cells[1], rows.weights[1] = NULL, 1
        pp_add_rows(sums, &rows, type)


cdef void add_windows(
    AreaWork* work, int64_t first, int64_t outputs, const Tile* below, char* totals
) noexcept nogil:
    """Adds the columns into the totals of some outputs.

    The columns may hold only a part of the last window. If that is not its first part, it is added
    to the total that the earlier parts left.
    """
    cdef const Units* units = &work.units[2]
    cdef int type = work.total_type
    cdef int64_t channels = size_along(below, CHANNEL), unit = units.cell
    cdef int64_t begin = below.begin[WIDTH] * unit, last = window_start(units, first + outputs - 1)
    cdef int64_t start = max(last, begin), stop = min(last + units.window, below.end[WIDTH] * unit)
    cdef const char* cells = widened(
        work.columns, work.column_type, type, size_along(below, WIDTH) * channels, work.spare[0]
    )
    pp_add_windows_by_steps(
        totals, cells, type,
        RowWindows(outputs - 1, channels, units.window, unit, window_start(units, first) - begin),
        work.steps,
    )
    cells += (start - begin) // unit * channels * size_of(type)
    totals += (outputs - 1) * channels * size_of(type)
    cdef RowWindows rest = RowWindows(1, channels, stop - start, unit, (start - begin) % unit)
    if last >= begin:
        pp_add_windows(totals, cells, type, rest)
        return
    cdef Addends part
    part.cells[0], part.cells[1], part.weights[0], part.weights[1] = work.spare[1], NULL, 1, 1
    part.scale, part.count, part.ahead, part.starts, part.pairs = 1, channels, 0, False, False
    pp_add_windows(work.spare[1], cells, type, rest)
    pp_add_rows(totals, &part, type)


cdef void write_row(AreaWork* work, const Tile* row) noexcept nogil:
    """Stores a row of totals in the target, as their means unless the job asks for the totals."""
    cdef const Job* job = work.job
    cdef char* results = place_for_row(work.target, row, work.spare[2])
    if gives_totals(job):
        convert(results, job.target_type, work.totals, work.total_type, cells_in(row))
    else:
        write_means(
            job, results, work.totals, work.total_type, cells_in(row),
            window_weight(job) * work.scale,
        )
    store_row(work.target, row, results)


cdef void pool_row(AreaWork* work, const Tile* row) noexcept nogil:
    """Pools one row of outputs. The columns under it are taken in pieces that fit their buffer."""
    cdef const Units* units = &work.units[2]
    cdef int64_t channels = size_along(row, CHANNEL), pixels = ROW // channels
    # How many windows lie within so many pixels, wherever they start.
    cdef int64_t whole_pixels = pixels - 1 if units.cell > 1 else pixels
    cdef int64_t batch = max(whole_pixels * units.cell // units.window, 1)
    cdef int64_t first = row.begin[WIDTH], outputs, stop
    # Adding pairs writes nothing past the row, so those totals can go straight into the target.
    cdef bint in_place = work.adds_pairs and work.target.are_dense and work.gives_own_totals
    cdef char* totals = row_in(work.target, row) if in_place else work.totals
    cdef Tile below = row[0]
    if work.target.are_dense and units.window < units.cell:
        # Enlarging writes more than it reads, in runs too short for the processor to foresee.
        prefetch_run(
            row_in(work.target, row), work.target.height,
            cells_in(row) * size_of(work.job.target_type),
        )
    while first < row.end[WIDTH]:
        outputs = min(batch, row.end[WIDTH] - first)
        stop, below.end[WIDTH] = stop_before(work, 2, first + outputs), first_under(units, first)
        while below.end[WIDTH] < stop:
            below.begin[WIDTH] = below.end[WIDTH]
            below.end[WIDTH] = min(below.begin[WIDTH] + pixels, stop)
            add_rows_under(work, row, &below, totals if work.adds_pairs else work.columns)
            if not work.adds_pairs:
                add_windows(work, first, outputs, &below, totals)
        first += outputs
        totals += outputs * channels * size_of(work.total_type)
    if not in_place:
        write_row(work, row)


cdef bint repeat_row(const AreaWork* work, const Tile* row) noexcept nogil:
    """Copies the row of results above if both lie within one row of cells, and says if it did."""
    cdef int64_t height = row.begin[HEIGHT]
    if not work.target.are_dense:
        return False
    if first_under(&work.units[1], height - 1) + 1 < stop_before(work, 1, height + 1):
        return False
    cdef char* results = row_in(work.target, row)
    memcpy(results, results - work.target.height, cells_in(row) * size_of(work.job.target_type))
    return True


cdef uintptr_t start_area(AreaWork* work, const Job* job, uintptr_t scratch) noexcept nogil:
    """Chooses the types, allocates the buffers from `scratch`, and gives where they end."""
    cdef int number
    work.job, work.since_checkpoint = job, 0
    for number in range(3):
        work.units[number] = units_of(&job.axes[number])
        work.spare[number] = <char*>allocate_from(&scratch, ROW * size_of(INT128))
    work.total_type = type_of_totals(job, window_weight(job))
    work.column_type = type_of_totals(job, <double>work.units[0].window * work.units[1].window)
    work.scale = 1
    if gives_totals(job):
        work.scale = 1 / job.options.average.divisor
    elif job.source_type == FLOAT64:
        work.scale = ldexp(0.25, -ilogb(window_weight(job)))
    work.gives_own_totals = gives_totals(job) and work.total_type == job.target_type
    work.adds_pairs = (
        work.units[2].window == 2 and job.inner == 1 and work.column_type == work.total_type
        and work.units[0].cell == work.units[1].cell == work.units[2].cell == 1
    )
    work.columns = <char*>allocate_from(&scratch, ROW * size_of(work.column_type))
    work.totals = <char*>allocate_from(&scratch, ROW * size_of(work.total_type))
    work.steps = <StepTable*>allocate_from(&scratch, sizeof(StepTable))
    return scratch


cdef void pool_area_tile(AreaWork* work, const Tile* tile) noexcept nogil:
    cdef int64_t height, rows_ahead = min(max(work.units[1].window // work.units[1].cell, 1), 4)
    cdef Tile row = tile[0]
    work.ahead = work.source.height * rows_ahead if work.job.axes[1].length > 1 else PREFETCH_BYTES
    for height in range(tile.begin[HEIGHT], tile.end[HEIGHT]):
        narrow_to(&row, HEIGHT, height)
        if height == tile.begin[HEIGHT] or not repeat_row(work, &row):
            pool_row(work, &row)


cdef void cut_area_tiles(const Job* job, Schedule* schedule) noexcept nogil:
    """A tile is some rows of outputs, each over about one buffer's width of the source."""
    cdef Tiling* tiling = &schedule.tiling
    cdef double shrinking = max(<double>input_pixels(job) / output_pixels(job), 1)
    cdef double across = max(<double>job.axes[2].length / job.axes[2].outputs, 1)
    cdef AreaWork work
    cdef int64_t channels = cut(tiling, CHANNEL, MOST_CHANNELS)
    schedule.scratch_bytes = start_area(&work, job, 0)
    cdef int64_t pixels = <int64_t>(ROW // channels / across)
    cdef Units units = work.units[2]
    cdef int64_t per_step = pp_windows_per_step(units.window, units.cell, channels, work.total_type)
    if per_step and units.cell > MOST_STEPS // 2:  # the table of steps may be as long as the row
        pixels = min(pixels, per_step * MOST_STEPS // 2)
    pixels = cut(tiling, WIDTH, pixels)
    cut(tiling, HEIGHT, <int64_t>(CELLS_PER_TILE / (pixels * channels * shrinking)))
