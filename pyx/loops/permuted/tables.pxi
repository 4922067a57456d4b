# The tables of the permuted loop, which describe one patch and serve all that have its shape.
#
# The states of the pooled rows lie in phases. Phase p holds every stride-th row from row p on, so
# each row of a window lies at a fixed distance from that window's place among the outputs.

from libc.stdint cimport int64_t, uintptr_t

from core.job cimport HEIGHT, PLANE, WIDTH, Axis, Job, is_backward
from core.schedule cimport Schedule
from core.tiles cimport Tile, allocate_from, size_along
from core.windows cimport Span, ceil_div, entry_per_tap, span_of
from loops.permuted.limits cimport MOST_PERMUTED_ROWS, permutes_whole_planes
from reducers.interface cimport QUICK, Infos, WindowInfo, info_along, joined, no_infos, set_info
from simd.permutes cimport set_pick
from simd.vector cimport (
    LANES, LANE_BYTES, VECTOR_BYTES, i_all, i_leading, i_set, lane_t, vec, vectors_for,
)
from stages.sink cimport Sink, allocate_buffer

# From loops/lane_states.pxi: put_lanes
# From loops/states.pxi: State, state_vectors

# The windows along one axis. For a gradient, their cells are those of dy.
cdef struct Sliding:
    int64_t length, kernel, stride, before

# One vector of states. Its cells lie in the vectors that start at two cells of the patch.
cdef struct Step:
    int64_t first, second
    int64_t target  # the lane of its first state

cdef struct Permuted:
    reducer.Constants constants
    Tile listed  # whose patches the tables describe
    Sliding tall, wide
    int64_t rows, columns  # of results, in a patch
    bint has_whole_planes
    const char* end  # of the array
    int64_t row_pitch, patch_spacing  # in cells
    vec tap_shift, row_shift  # what the next tap, or the next row, adds to a position
    int64_t step_count, reach  # the second is how many cells the steps read, from the first on
    Step* steps
    vec* picks  # for each step and tap
    vec usable  # the lanes of a step's second vector that hold cells; the last may hold padding
    int64_t row_offsets[MOST_PERMUTED_ROWS]  # in lanes, from a result's place to each of its rows
    int64_t phase_lanes, patch_lanes, pitch
    lane_t* states  # for each patch of a tile
    Infos* infos  # for each vector of a patch's results; for a gradient, for each vector of dy
    vec* skipped  # minus the position of each window's first real cell
    lane_t* shares  # for a gradient, the tile's planes of dy over its divisors
    Sink buffer, spare


cdef inline Sliding sliding_along(const Job* job, int number) noexcept nogil:
    cdef const Axis* axis = &job.axes[number]
    if is_backward(job):  # at a stride of 1
        return Sliding(axis.outputs, axis.kernel, 1, axis.kernel - 1 - axis.before)
    return Sliding(axis.length, axis.kernel, axis.stride, axis.before)


cdef inline int64_t rows_in_phase(const Permuted* loop, int64_t phase) noexcept nogil:
    return loop.rows + (loop.tall.kernel - 1 - phase) // loop.tall.stride


cdef inline int64_t phase_count(const Permuted* loop) noexcept nogil:
    return min(loop.tall.kernel, loop.tall.stride)


cdef uintptr_t allocate_permuted(
    const Job* job, const Schedule* schedule, Permuted* loop, uintptr_t scratch
) noexcept nogil:
    """Sets the sizes of the largest patch, and places the buffers from `scratch` on.

    Gives the address after them.
    """
    cdef const int64_t* chunk = &schedule.tiling.chunk[0]
    loop.tall, loop.wide = sliding_along(job, 1), sliding_along(job, 2)
    loop.has_whole_planes = permutes_whole_planes(job)
    loop.rows, loop.columns = chunk[HEIGHT] if loop.has_whole_planes else 1, chunk[WIDTH]
    cdef int64_t patches = chunk[PLANE] * chunk[HEIGHT] // loop.rows
    cdef int64_t filled = min((2 * LANES - 1 - loop.wide.kernel) // loop.wide.stride + 1, LANES)
    cdef int64_t steps = phase_count(loop) * rows_in_phase(loop, 0) * ceil_div(loop.columns, filled)
    cdef int64_t results = loop.rows * loop.columns, described = results
    if is_backward(job):
        described = loop.tall.length * loop.wide.length
    loop.phase_lanes = (vectors_for(rows_in_phase(loop, 0) * loop.columns) + 2) * LANES
    loop.patch_lanes = phase_count(loop) * loop.phase_lanes
    loop.pitch = patches * loop.patch_lanes
    loop.steps = <Step*>allocate_from(&scratch, steps * sizeof(Step))
    loop.picks = <vec*>allocate_from(&scratch, steps * loop.wide.kernel * VECTOR_BYTES)
    loop.states = <lane_t*>allocate_from(&scratch, loop.pitch * state_vectors() * LANE_BYTES)
    loop.infos = <Infos*>allocate_from(&scratch, vectors_for(described) * sizeof(Infos))
    loop.skipped = <vec*>allocate_from(&scratch, vectors_for(described) * VECTOR_BYTES)
    loop.shares = <lane_t*>allocate_from(&scratch, patches * vectors_for(described) * VECTOR_BYTES)
    loop.buffer = allocate_buffer(job, schedule, &scratch, patches * results)
    loop.spare = allocate_buffer(job, schedule, &scratch, LANES)
    return scratch


cdef inline State padding_state(const Permuted* loop) noexcept nogil:
    """Gives the state of a cell that changes no result, at position 0."""
    return reducer.load(&loop.constants, i_all(0), i_all(0), i_all(0), QUICK)


cdef Step* start_step(Permuted* loop, int64_t first, int64_t target) noexcept nogil:
    """Adds a step, all of whose picks take the last lane. That holds padding if there is any."""
    cdef Step* step = loop.steps + loop.step_count
    cdef vec last
    cdef int64_t at
    for at in range(LANES):
        set_pick(&last, at, 2 * LANES - 1, LANE_BYTES)
    for at in range(loop.wide.kernel):
        loop.picks[loop.step_count * loop.wide.kernel + at] = last
    step[0] = Step(first, first, target)
    loop.step_count += 1
    return step


cdef inline bint takes_cells(Step* step, int64_t begin, int64_t end, int64_t usable) noexcept nogil:
    """Whether the step's two vectors can hold these cells too. It may place the second vector."""
    cdef int64_t second = step.second
    if end <= step.first + LANES:
        return True
    if second == step.first:
        second = max(begin, step.first + LANES)
    if end > second + usable:
        return False
    step.second = second
    return True


cdef void list_phase(
    Permuted* loop, int64_t phase, int64_t top, int64_t left, int64_t usable
) noexcept nogil:
    """Lists the steps that pool a phase's real rows, each with as many windows as it can hold.

    The patch's first window starts in the row `top` and the column `left`.
    """
    cdef Step* step = NULL
    cdef vec* picks
    cdef bint is_full
    cdef int64_t row, column, height, start, begin, end, cell, target, origin
    for row in range(rows_in_phase(loop, phase)):
        height = top + row * loop.tall.stride + phase
        if not 0 <= height < loop.tall.length:
            continue
        origin = (height - max(top, 0)) * loop.row_pitch - max(left, 0)
        for column in range(loop.columns):
            start = left + column * loop.wide.stride
            begin = origin + min(max(start, 0), loop.wide.length)
            end = origin + min(start + loop.wide.kernel, loop.wide.length)
            target = loop.row_offsets[phase] + row * loop.columns + column
            is_full = step == NULL or target == step.target + LANES
            if is_full or not takes_cells(step, begin, end, usable):
                step = start_step(loop, begin, target)
                takes_cells(step, begin, end, usable)
            picks = loop.picks + (loop.step_count - 1) * loop.wide.kernel
            for cell in range(begin, end):
                set_pick(
                    picks + (cell - origin - start), target - step.target,
                    cell - step.first if cell < step.first + LANES else cell - step.second + LANES,
                    LANE_BYTES,
                )
            loop.reach = max(loop.reach, step.second + LANES)


cdef void list_windows(const Job* job, Permuted* loop, const Tile* outputs) noexcept nogil:
    """Writes the Infos and the skipped positions of a box of the job's windows, in C order."""
    cdef int64_t height, width, lane = 0, count = size_along(outputs, HEIGHT)
    cdef int64_t row_entries = entry_per_tap(job, 1), tap_entries = entry_per_tap(job, 2)
    cdef Span rows, columns
    cdef WindowInfo info
    count *= size_along(outputs, WIDTH)
    loop.infos[vectors_for(count) - 1], loop.skipped[vectors_for(count) - 1] = no_infos(), i_all(0)
    for width in range(outputs.begin[WIDTH], outputs.end[WIDTH]):
        columns, lane = span_of(&job.axes[2], width), width - outputs.begin[WIDTH]
        for height in range(outputs.begin[HEIGHT], outputs.end[HEIGHT]):
            rows = span_of(&job.axes[1], height)
            info = joined(info_along(job, 1, rows), info_along(job, 2, columns))
            set_info(&loop.infos[lane // LANES], lane % LANES, info)
            i_set(loop.skipped, lane, -rows.tap * row_entries - columns.tap * tap_entries)
            lane += size_along(outputs, WIDTH)


cdef void list_patch(const Job* job, Permuted* loop, const Tile* tile) noexcept nogil:
    """Writes all the tables for the tile's first patch, and puts padding in all the states."""
    cdef Sliding tall = loop.tall, wide = loop.wide
    cdef Tile windows = tile[0]
    cdef int64_t top = tile.begin[HEIGHT] * tall.stride - tall.before, at, padding
    cdef int64_t left = tile.begin[WIDTH] * wide.stride - wide.before
    loop.columns, loop.step_count, loop.reach = size_along(tile, WIDTH), 0, 0
    cdef bint pads = (
        min(top, left) < 0 or top + (loop.rows - 1) * tall.stride + tall.kernel > tall.length
        or left + (loop.columns - 1) * wide.stride + wide.kernel > wide.length
    )
    loop.usable = i_leading(LANES - 1 if pads else LANES)
    for at in range(phase_count(loop)):
        # A phase's first real row starts a vector, so that most stores are aligned.
        padding = ceil_div(-top - at, tall.stride) * loop.columns
        loop.row_offsets[at] = at * loop.phase_lanes + vectors_for(padding) * LANES - padding
        list_phase(loop, at, top, left, LANES - 1 if pads else LANES)
    for at in range(tall.stride, tall.kernel):
        loop.row_offsets[at] = loop.row_offsets[at - tall.stride] + loop.columns
    for at in range(loop.pitch // LANES):
        put_lanes(loop.states + at * LANES, loop.pitch, padding_state(loop))
    windows.end[HEIGHT] = windows.begin[HEIGHT] + loop.rows
    if is_backward(job):
        windows.end[HEIGHT], windows.end[WIDTH] = tall.length, wide.length
    if reducer.needs_infos():
        list_windows(job, loop, &windows)
    loop.listed = tile[0]
