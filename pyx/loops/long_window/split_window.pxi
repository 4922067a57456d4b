# The loop for windows too large for the cache, such as a global one over a whole raster.
#
# A window is read in pieces, in the order of its cells, and each piece is loaded into scratch if
# its type or layout needs that. Where windows are few, threads share them: a first phase reduces
# runs of pieces, called parts, and the last joins those in order. The job alone fixes the parts,
# so the bits do not depend on the threads.

from libc.stdint cimport int64_t, uintptr_t

from core.cells cimport size_of
from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, SOURCE, WIDTH, Job, output_pixels, row_start
from core.operands cimport Operands
from core.schedule cimport Schedule, Task, Tiling, share_of, task_begin, task_end
from core.tiles cimport Tile, allocate_from, cut, first_tile, next_tile, size_along, start_tiling
from core.windows cimport Span, ceil_div, entry_per_tap, span_of
from platform.float_state cimport OVERFLOW, UNDERFLOW, raise_overflow, raise_underflow, took_flag
from platform.interrupt cimport checkpoint
from reducers.interface cimport ANYTHING, info_along
from simd.vector cimport CELL_BYTES, LANES, VECTOR_BYTES, vec, vectors_for
from stages.boxes cimport (
    Operand, corner_of, has_only_source_view, lies_in_rows, load_box, operand_of,
)
from stages.sink cimport allocate_buffer, store_buffer

# From loops/long_window/long_window.pxi: append_channels, finish_channels, long_window_chain,
#   start_long_window
# From loops/long_window/rows.pxi: LongWindow, Window, append_rows, row_info
# From loops/states.pxi: empty_states, get_state, put_state, state_bytes

cdef enum:
    PIECE_BYTES = 128 * 1024
    MOST_PARTS = 128  # in all windows
    MOST_SPLIT_CHANNELS = 512


# The first vector of a part in the shared scratch memory. The part's states follow it.
cdef struct PartFlags:
    bint overflowed, underflowed


cdef struct Split:
    LongWindow rows
    Tiling windows  # tiles of one pixel
    int64_t parts  # of each window
    int64_t piece[3]  # the most cells of a piece along each axis
    int64_t part_bytes  # of its PartFlags and its states
    vec* part_states
    char* piece_cells
    char* spare


cdef uintptr_t allocate_split(
    const Job* job, const Schedule* schedule, Split* loop, uintptr_t scratch
) noexcept nogil:
    """Chooses the pieces and the parts, and places the buffers from `scratch` on.

    Gives the address after them.
    """
    cdef int64_t cells = schedule.tiling.chunk[CHANNEL], vectors = vectors_for(cells), pieces = 1
    cdef int64_t reach
    cdef int axis
    loop.windows = schedule.tiling
    loop.windows.count = job.outer * output_pixels(job) * schedule.tiling.parts[CHANNEL]
    for axis in range(2, -1, -1):
        reach = max(job.axes[axis].reach, 1)
        loop.piece[axis] = min(max(PIECE_BYTES // CELL_BYTES // cells, 1), reach)
        cells *= loop.piece[axis]
        pieces *= ceil_div(reach, loop.piece[axis])
    loop.parts = max(min(MOST_PARTS // loop.windows.count, pieces), 1)
    loop.part_bytes = VECTOR_BYTES + vectors * state_bytes()
    if job.views[SOURCE] == NULL and job.stored_type == job.source_type:
        cells = 0
    loop.piece_cells = <char*>allocate_from(&scratch, cells * CELL_BYTES)
    loop.spare = <char*>allocate_from(&scratch, cells * size_of(job.stored_type))
    loop.part_states = <vec*>allocate_from(&scratch, vectors * state_bytes())
    loop.rows.states = <vec*>allocate_from(&scratch, vectors * state_bytes())
    loop.rows.buffer = allocate_buffer(job, schedule, &scratch, vectors * LANES)
    return scratch


cdef const char* place_piece(
    const Job* job, const Operands* operands, Split* loop, const Tile* box
) noexcept nogil:
    """Gives the address of a piece's first cell, and tells loop.rows how its other cells lie.

    It loads the piece into scratch memory if its type or layout needs that.
    """
    cdef Operand source = operand_of(job, operands, SOURCE)
    cdef LongWindow* rows = &loop.rows
    cdef int64_t channels = size_along(box, CHANNEL)
    cdef int64_t pitches[3]
    cdef const char* cells = loop.piece_cells
    if job.stored_type == job.source_type and source.view == NULL:
        return operands.source + CELL_BYTES * (
            row_start(job, box.begin[PLANE], box.begin[DEPTH], box.begin[HEIGHT])
            + box.begin[WIDTH] * job.inner + box.begin[CHANNEL]
        )
    if job.stored_type == job.source_type and lies_in_rows(&source, box, pitches):
        cells = corner_of(&source, box)
    else:
        load_box(&source, box, loop.piece_cells, job.source_type, loop.spare)
        pitches[HEIGHT] = size_along(box, WIDTH) * channels
        pitches[DEPTH] = size_along(box, HEIGHT) * pitches[HEIGHT]
    rows.tap_bytes = channels * CELL_BYTES
    rows.row_bytes, rows.slice_bytes = pitches[HEIGHT] * CELL_BYTES, pitches[DEPTH] * CELL_BYTES
    rows.end = cells + size_along(box, WIDTH) * rows.tap_bytes
    rows.end += (size_along(box, HEIGHT) - 1) * rows.row_bytes
    rows.end += (size_along(box, DEPTH) - 1) * rows.slice_bytes
    return cells


cdef void reduce_part(
    const Job* job, const Operands* operands, Split* loop, const Tile* window, int number
) noexcept nogil:
    """Pools the pieces of one part of a window, in order, into loop.rows.states."""
    cdef int64_t vectors = vectors_for(size_along(window, CHANNEL)), pieces = 1, work = 0
    cdef int64_t at, left, skipped, entry
    cdef Task part = share_of(number, <int>loop.parts)
    cdef Tile box = window[0]
    cdef Span spans[3]
    cdef Window piece
    cdef const char* cells
    cdef int axis
    for axis in range(3):
        spans[axis] = span_of(&job.axes[axis], window.begin[DEPTH + axis])
        pieces *= ceil_div(spans[axis].count, loop.piece[axis])
    empty_states(loop.rows.states, vectors)
    for at in range(task_begin(&part, pieces), task_end(&part, pieces)):
        left, entry = at, 0
        for axis in range(2, -1, -1):
            skipped = left % ceil_div(spans[axis].count, loop.piece[axis]) * loop.piece[axis]
            left //= ceil_div(spans[axis].count, loop.piece[axis])
            entry += skipped * entry_per_tap(job, axis)
            box.begin[DEPTH + axis] = spans[axis].first + skipped
            box.end[DEPTH + axis] = spans[axis].first + min(
                skipped + loop.piece[axis], spans[axis].count
            )
        cells = place_piece(job, operands, loop, &box)
        piece.source, piece.depth = 0, size_along(&box, DEPTH)
        piece.height, piece.width = size_along(&box, HEIGHT), size_along(&box, WIDTH)
        if job.inner == 1:
            state = get_state(loop.rows.states, 0)
            append_rows(&loop.rows, cells, &piece, entry, &state, &work)
            put_state(loop.rows.states, 0, state)
        else:
            append_channels(&loop.rows, cells, &piece, entry, vectors)
            checkpoint()


cdef void reduce_parts(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """The first phase, which pools the task's parts into the shared scratch memory.

    Another thread may join them, so it saves the processor's flags with each part.
    """
    cdef Split loop
    cdef int64_t number
    cdef char* part
    allocate_split(job, schedule, &loop, <uintptr_t>task.scratch)
    start_long_window(job, operands, &loop.rows)
    for number in range(
        task_begin(task, schedule.tiling.count), task_end(task, schedule.tiling.count)
    ):
        own = share_of(<int>(number // loop.parts), <int>loop.windows.count)
        window, part = first_tile(&loop.windows, &own), task.shared + number * loop.part_bytes
        loop.rows.states = <vec*>(part + VECTOR_BYTES)
        took_flag(OVERFLOW | UNDERFLOW)
        reduce_part(job, operands, &loop, &window, <int>(number % loop.parts))
        (<PartFlags*>part).overflowed = took_flag(OVERFLOW)
        (<PartFlags*>part).underflowed = took_flag(UNDERFLOW)


cdef void join_parts(
    const Job* job, const Operands* operands, Split* loop, const Tile* window, const char* parts
) noexcept nogil:
    """Joins a window's saved `parts` into loop.rows.states, and raises the flags that they saved.

    If the window has only one part, or this is an overflow pass, it pools the parts itself.
    """
    cdef int64_t vectors = vectors_for(size_along(window, CHANNEL)), vector
    cdef vec* joined_states = loop.rows.states
    cdef const vec* states = loop.part_states
    cdef const char* part
    cdef int number
    empty_states(joined_states, vectors)
    for number in range(loop.parts):
        if loop.parts == 1 or job.is_overflow_pass:
            loop.rows.states = loop.part_states
            reduce_part(job, operands, loop, window, number)
        else:
            part = parts + number * loop.part_bytes
            states = <const vec*>(part + VECTOR_BYTES)
            if (<const PartFlags*>part).overflowed:
                raise_overflow()
            if (<const PartFlags*>part).underflowed:
                raise_underflow()
        for vector in range(vectors):
            earlier, later = get_state(joined_states, vector), get_state(states, vector)
            put_state(joined_states, vector, reducer.combine(earlier, later, ANYTHING))
    loop.rows.states = joined_states


cdef void run_split_window(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """The last phase, which joins the parts of each of the task's windows and stores the results.
    """
    cdef Split loop
    cdef Window infos
    cdef int64_t channels
    allocate_split(job, schedule, &loop, <uintptr_t>task.scratch)
    start_long_window(job, operands, &loop.rows)
    cdef int64_t number = task_begin(task, loop.windows.count)
    cdef Tile window = first_tile(&loop.windows, task)
    while window.left:
        channels = size_along(&window, CHANNEL)
        join_parts(
            job, operands, &loop, &window, task.shared + number * loop.parts * loop.part_bytes
        )
        infos.row = row_info(job, &window)
        infos.column = info_along(job, 2, span_of(&job.axes[2], window.begin[WIDTH]))
        finish_channels(job, &loop.rows, &infos, vectors_for(channels), 0)
        store_buffer(job, schedule, operands, &window, &loop.rows.buffer, channels, channels)
        next_tile(&loop.windows, &window)
        number += 1


cdef int64_t plan_split_window "pp_plan_split_window"(
    const Job* job, Schedule* schedule
) noexcept nogil:
    """A tile is one part of one window. With several parts, there are two phases."""
    cdef Split loop
    start_tiling(&schedule.tiling, job, False)
    cut(&schedule.tiling, CHANNEL, MOST_SPLIT_CHANNELS)
    schedule.scratch_bytes = allocate_split(job, schedule, &loop, 0)
    schedule.run, schedule.loads_boxes = run_split_window, has_only_source_view(job)
    if loop.parts > 1:
        schedule.tiling.count *= loop.parts  # the scheduler counts threads by it
        schedule.before_run = reduce_parts
        schedule.shared_bytes = schedule.tiling.count * loop.part_bytes
    return long_window_chain(job) + loop.parts
