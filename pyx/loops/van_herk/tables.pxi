# The tables of van Herk's loop: a tile's rows, and its windows along each axis.

from libc.stdint cimport int64_t, uintptr_t

from core.job cimport CHANNEL, DEPTH, PLANE, WIDTH, Axis, Job, is_backward, row_start
from core.schedule cimport Schedule, Tiling
from core.tiles cimport Tile, allocate_from, same_range, size_along
from core.windows cimport (
    Span, cells_under, counted_along, cover_of, cover_step, entry_scale, extent_of,
    most_cells_under, most_outputs_over, outputs_over, span_of, start_of,
)
from platform.interrupt cimport count_work
from reducers.interface cimport Infos, WindowInfo, info_along, infos_of, joined, no_infos, set_info
from simd.vector cimport CELL_BYTES, LANES, MASKING, lane_t, vec, vectors_for
from stages.sink cimport Sink, allocate_buffer

# From loops/states.pxi: state_bytes
# From loops/van_herk/line.pxi: Line

# One row of the source under a tile.
cdef struct SourceRow:
    const char* cells
    lane_t divisor  # going backward
    int64_t entry


# One thread's tables and buffers. The arrays of three have an entry for each axis.
cdef struct VanHerk:
    reducer.Constants constants
    const char* end  # of the array
    bint backward, transposing, careful
    Line lines[3]
    Span under[3]  # the tile's cells along each axis
    Span* spans[3]
    WindowInfo* cell_infos[3]
    WindowInfo* result_infos[3]
    int64_t cell_width, result_width  # states per row, after any transposing back
    int64_t ahead, results_ahead  # to prefetch: bytes of the source, and cells of the results
    int64_t moved  # columns from the tile whose tables these are
    int64_t pieces  # tiles of one row that are pooled at once, one in each lane
    SourceRow* rows
    Infos* cell_columns  # infos per vector
    Infos* result_columns
    int64_t* positions  # per state of `line`
    vec* line
    vec* line_results
    vec* planes[2]  # what the passes over rows and slices read and write in turn
    Sink buffer


cdef inline int64_t most_under(const Job* job, int axis, int64_t results) noexcept nogil:
    """Gives the most source cells along an axis that so many results draw on."""
    if is_backward(job):
        return most_outputs_over(&job.axes[axis], results)
    return most_cells_under(&job.axes[axis], results)


cdef inline int64_t states_across(const Job* job, int64_t pixels, int64_t channels) noexcept nogil:
    """Gives the states in one row. Many channels start a new vector for each pixel."""
    return vectors_for(pixels * channels) if job.inner < LANES else pixels * vectors_for(channels)


cdef uintptr_t allocate_van_herk(
    const Job* job, const Schedule* schedule, VanHerk* loop, uintptr_t scratch
) noexcept nogil:
    """Places the loop's buffers from `scratch` on, and gives the address after them."""
    cdef const int64_t* chunk = &schedule.tiling.chunk[0]
    cdef int64_t under[3]
    cdef int64_t tallest[2]
    cdef int axis
    for axis in range(3):
        under[axis] = most_under(job, axis, chunk[DEPTH + axis])
        loop.spans[axis] = <Span*>allocate_from(&scratch, chunk[DEPTH + axis] * sizeof(Span))
        loop.cell_infos[axis] = <WindowInfo*>allocate_from(
            &scratch, under[axis] * sizeof(WindowInfo)
        )
        loop.result_infos[axis] = <WindowInfo*>allocate_from(
            &scratch, chunk[DEPTH + axis] * sizeof(WindowInfo)
        )
    for axis in range(2):
        tallest[axis] = max(under[axis], chunk[DEPTH + axis])
    cdef int64_t cells = states_across(job, under[2], chunk[CHANNEL])
    cdef int64_t results = states_across(job, chunk[WIDTH], chunk[CHANNEL])
    cdef int64_t gather = LANES if job.inner < LANES else 1
    cdef int64_t rows = chunk[PLANE] * tallest[0] * tallest[1]
    loop.rows = <SourceRow*>allocate_from(&scratch, (rows + LANES) * sizeof(SourceRow))
    loop.cell_columns = <Infos*>allocate_from(&scratch, cells * sizeof(Infos))
    loop.result_columns = <Infos*>allocate_from(&scratch, results * sizeof(Infos))
    loop.positions = <int64_t*>allocate_from(&scratch, cells * gather * sizeof(int64_t))
    loop.line = <vec*>allocate_from(&scratch, cells * gather * state_bytes())
    loop.line_results = <vec*>allocate_from(&scratch, results * gather * state_bytes())
    loop.planes[0] = <vec*>allocate_from(&scratch, (rows + LANES) * results * state_bytes())
    loop.planes[1] = <vec*>allocate_from(&scratch, rows * results * state_bytes())
    loop.buffer = allocate_buffer(job, schedule, &scratch, results * LANES)
    return scratch


cdef void list_axis(const Job* job, const Tile* tile, VanHerk* loop, int number) noexcept nogil:
    """Lists the tile's windows along one axis, and describes each of its cells and results.

    For a compact mask, positions count taps from the tile's first window. Each result then
    subtracts its own window's start.
    """
    cdef const Axis* axis = &job.axes[number]
    cdef int64_t begin = tile.begin[DEPTH + number], end = tile.end[DEPTH + number]
    cdef int64_t scale = entry_scale(job, number), origin = start_of(axis, begin), at, place
    cdef int64_t work = 0
    cdef Span span, under
    cdef WindowInfo info
    if loop.backward:
        under = outputs_over(axis, begin, end)
        loop.lines[number] = Line(loop.spans[number], end - begin, cover_step(axis), axis.dilation)
    else:
        under = cells_under(axis, begin, end)
        loop.lines[number] = Line(loop.spans[number], end - begin, axis.dilation, cover_step(axis))
    loop.under[number] = under
    for at in range(under.count):
        count_work(&work, 1)
        place = under.first + at
        info = WindowInfo(1, 1, place * scale)
        if loop.backward:
            info.counted = counted_along(job, span_of(axis, place))
        elif job.compact_mask:
            info.entry = (place - origin) // axis.dilation * scale
        loop.cell_infos[number][at] = info
    for at in range(end - begin):
        count_work(&work, 1)
        span = cover_of(axis, begin + at) if loop.backward else span_of(axis, begin + at)
        info = WindowInfo(1, 1, 0) if loop.backward else info_along(job, number, span)
        info.entry = 0
        if job.compact_mask:
            info.entry = -((start_of(axis, begin + at) - origin) // axis.dilation * scale)
        loop.result_infos[number][at] = info
        span.first = span.first - under.first if span.count else 0
        loop.spans[number][at] = span


cdef void list_column_infos(
    const VanHerk* loop, Infos* columns, const WindowInfo* infos, int64_t pixels, int64_t channels
) noexcept nogil:
    """Spreads the descriptions of a row's pixels over the lanes that hold those pixels."""
    cdef int64_t pixel, at, lane = 0, work = 0
    if loop.transposing and pixels:
        columns[vectors_for(pixels * channels) - 1] = no_infos()
    for pixel in range(pixels):
        count_work(&work, 1)
        for at in range(channels if loop.transposing else vectors_for(channels)):
            if loop.transposing:
                set_info(&columns[lane // LANES], lane % LANES, infos[pixel])
            else:
                columns[lane] = infos_of(infos[pixel])
            lane += 1


cdef void list_width(const Job* job, const Tile* tile, VanHerk* loop) noexcept nogil:
    """Writes all the tables that depend on the tile's columns."""
    cdef int64_t channels = size_along(tile, CHANNEL), pixels = size_along(tile, WIDTH)
    cdef int64_t per_pixel = channels if loop.transposing else vectors_for(channels), at, work = 0
    list_axis(job, tile, loop, 2)
    cdef int64_t cells = loop.under[2].count
    loop.cell_width = states_across(job, cells, channels)
    loop.result_width = states_across(job, pixels, channels)
    if loop.backward:
        list_column_infos(loop, loop.cell_columns, loop.cell_infos[2], cells, channels)
    if reducer.needs_infos():
        list_column_infos(loop, loop.result_columns, loop.result_infos[2], pixels, channels)
    if MASKING:
        for at in range(loop.cell_width * (LANES if loop.transposing else 1)):
            count_work(&work, 1)
            loop.positions[at] = loop.cell_infos[2][min(at // per_pixel, cells - 1)].entry


cdef bint is_inner(const Job* job, const Tiling* tiling, int64_t begin, int64_t end) noexcept nogil:
    """Whether a range of columns is a whole tile that meets no edge.

    All such tiles have the same tables.
    """
    cdef const Axis* axis = &job.axes[2]
    cdef int64_t extent = extent_of(axis)
    if (
        axis.adaptive or end - begin != tiling.chunk[WIDTH]
        or end > tiling.extent[WIDTH]
    ):
        return False
    if is_backward(job):
        extent += axis.stride
        return (end - begin) % axis.stride == 0 and extent <= begin and end <= axis.length - extent
    return start_of(axis, begin) >= 0 and start_of(axis, end - 1) + extent <= axis.length


cdef inline SourceRow moved_along(const Job* job, SourceRow row, int64_t columns) noexcept nogil:
    """Gives the same row for a tile that lies `columns` further on."""
    cdef int64_t stride = job.axes[2].stride
    cdef int64_t pixels = columns // stride if is_backward(job) else columns * stride
    row.cells += pixels * job.inner * CELL_BYTES
    row.entry += 0 if job.compact_mask else pixels
    return row


cdef int64_t list_source_rows(
    const Job* job, const char* source, const Tile* tile, VanHerk* loop
) noexcept nogil:
    """Lists the rows under the tile, and gives their number.

    It repeats the last to fill a vector.
    """
    cdef int64_t plane, depth, height, cell, count = 0, work = 0
    cdef int64_t first_slice = loop.under[0].first, first_row = loop.under[1].first
    for plane in range(tile.begin[PLANE], tile.end[PLANE]):
        for depth in range(loop.under[0].count):
            for height in range(loop.under[1].count):
                cell = row_start(job, plane, first_slice + depth, first_row + height)
                if loop.backward:
                    cell = (plane * job.axes[0].outputs + first_slice + depth) * job.axes[1].outputs
                    cell = (cell + first_row + height) * job.axes[2].outputs * job.inner
                cell += loop.under[2].first * job.inner + tile.begin[CHANNEL]
                info = joined(loop.cell_infos[0][depth], loop.cell_infos[1][height])
                loop.rows[count] = SourceRow(
                    source + cell * CELL_BYTES,
                    job.options.average.divisor if job.options.average.divisor else info.counted,
                    info.entry,
                )
                if loop.moved:
                    loop.rows[count] = moved_along(job, loop.rows[count], loop.moved)
                count += 1
                count_work(&work, 1)
    for cell in range(1, loop.pieces):
        loop.rows[cell] = moved_along(job, loop.rows[0], cell * size_along(tile, WIDTH))
        count += 1
    for cell in range(count, vectors_for(count) * LANES):
        loop.rows[cell] = loop.rows[count - 1]
    return count


cdef inline bint shares_columns(
    const Job* job, const Tiling* tiling, const Tile* tile, const Tile* other
) noexcept nogil:
    """Whether the tables of one tile's columns serve the other."""
    return size_along(tile, CHANNEL) == size_along(other, CHANNEL) and (
        same_range(tile, other, WIDTH) or (
            is_inner(job, tiling, tile.begin[WIDTH], tile.end[WIDTH])
            and is_inner(job, tiling, other.begin[WIDTH], other.end[WIDTH])
        )
    )
