"""The loop for operations that need all of a window's cells, in order and perhaps more than once.

It visits a run of neighbouring windows of one shape at a time, each in a float64 lane of its own.
So no result depends on how the windows fall into runs. A large window is split among the lanes
instead, if the operation can add up its cells in any order.
"""

from libc.stdint cimport int64_t

from core.cells cimport FLOAT32, read_cell, size_of
from core.choice.selection cimport PER_WINDOW
from core.job cimport CHANNEL, DEPTH, DIMENSIONS, PLANE, WIDTH, Axis, Job, real_taps, row_start
from core.operands cimport Operands
from core.operations cimport STOCHASTIC
from core.schedule cimport Schedule, Task, Tiling
from core.tiles cimport Tile, cells_in, cut, first_tile, next_tile, size_along, start_tiling
from core.windows cimport (
    Span, ceil_div, entry_along, entry_per_tap, extent_of, first_entry, span_of,
)
from platform.compiler cimport unlikely
from platform.interrupt cimport checkpoint, count_work
from simd.vector cimport LANES, i_and, i_leading, v_all, v_held, vec, vectors_for

cdef extern from "loops/per_window/runs.h" nogil:
    enum:
        RUN_CELLS
        RUN_VECTORS
    vec v_abs(vec a)
    bint i_any(vec a)
    void read_run(vec* values, const char* cells, int type, int64_t pitch, int64_t count)
    void write_run(char* cells, int type, int64_t pitch, const vec* values, int64_t count)

cdef enum:
    VISITED_TILE_TAPS = 32 * 1024
    VISIT_COST = 4  # in bytes streamed, per tap
    TAPS_PER_CHECKPOINT = 8 * 1024
    # Windows that lie far apart compete for the same few places in the cache.
    RUN_BYTES = 16 * 1024
    FEW_WINDOWS = 8
    SPLIT_TAPS = 1024  # the fewest in a window that is split
    SPLIT_LANES = 64  # the most

# Evenly spaced windows along one dimension. Places are those of the first, and pitches in cells.
cdef struct Run:
    const Job* job
    const Operands* operands
    Span spans[3]
    int64_t steps[3]  # in cells, from tap to tap
    int64_t first, taps  # of a window's real cells
    int64_t output  # the output's place in memory
    int64_t place[5]  # and along each dimension
    int dim
    bint split  # it is one window, and the lanes are neighbouring taps of a row
    int64_t count, vectors, pitch, output_pitch  # of the lanes

# A cursor over the taps of a run's first window. `left` counts this tap too, and is 0 at the end.
cdef struct Tap:
    int64_t cell, left
    int64_t column, row

ctypedef void (*Visitor)(const Run* run, void* scratch) noexcept nogil


cdef inline int64_t windows_in(const Run* run) noexcept nogil:
    return 1 if run.split else run.count


cdef inline int64_t step_along(const Run* run, int dim, int64_t window) noexcept nogil:
    """How many outputs lie between the run's first window and this one, along a dimension."""
    return window if run.dim == dim else 0


cdef inline Tap first_tap(const Run* run) noexcept nogil:
    return Tap(run.first, run.taps, 0, 0)


cdef inline int64_t lanes_at(const Run* run, Tap tap) noexcept nogil:
    """Gives how many lanes hold a cell at this tap.

    A split window has fewer at the end of a row.
    """
    return min(run.count, run.spans[2].count - tap.column) if run.split else run.count


cdef inline void next_tap(const Run* run, Tap* tap) noexcept nogil:
    """Advances the cursor in C order. In a split window it passes a tap for each lane."""
    cdef int64_t taps = lanes_at(run, tap[0]) if run.split else 1
    if unlikely(tap.left & (TAPS_PER_CHECKPOINT - 1) < taps):
        checkpoint()
    tap.left -= taps
    tap.column += taps
    tap.cell += taps * run.steps[2]
    if tap.column == run.spans[2].count:
        tap.cell += run.steps[1] - tap.column * run.steps[2]
        tap.column = 0
        tap.row += 1
        if tap.row == run.spans[1].count:
            tap.cell += run.steps[0] - tap.row * run.steps[1]
            tap.row = 0


cdef inline int64_t tap_along(const Run* run, Tap tap, int axis) noexcept nogil:
    """Gives the tap's number among the window's real taps along an axis."""
    if axis or run.spans[0].count == 1:
        return tap.column if axis == 2 else tap.row if axis else 0
    return (run.taps - tap.left) // (run.spans[1].count * run.spans[2].count)


cdef inline int64_t entry_of(const Run* run, Tap tap) noexcept nogil:
    """Gives the tap's mask entry in the run's first window."""
    cdef int64_t entry = first_entry(run.job)
    cdef int axis
    for axis in range(3):
        entry += entry_along(run.job, axis, run.spans[axis])
        entry += tap_along(run, tap, axis) * entry_per_tap(run.job, axis)
    return entry


cdef inline int64_t position_of(const Run* run, Tap tap, int64_t number) noexcept nogil:
    """Gives where the tap's cell in lane `number` would lie in a dense source, to report it."""
    if run.split:
        tap.column, number = tap.column + number, 0
    cdef int64_t position = run.place[PLANE] + step_along(run, PLANE, number)
    cdef const Axis* axis
    cdef int dim
    for dim in range(DEPTH, CHANNEL):
        axis = &run.job.axes[dim - DEPTH]
        position = position * axis.length + run.spans[dim - DEPTH].first
        position += tap_along(run, tap, dim - DEPTH) * axis.dilation
        position += step_along(run, dim, number) * axis.stride
    return position * run.job.inner + run.place[CHANNEL] + step_along(run, CHANNEL, number)


cdef inline void read_tap(
    const Run* run, vec* cells, const char* array, int type, Tap tap
) noexcept nogil:
    """Reads one tap of all the run's windows into `cells`. A split window's unused lanes get 0."""
    cdef int64_t at, lanes = lanes_at(run, tap)
    if run.count == 1 and type == FLOAT32:
        cells[0] = v_all(read_cell(array, FLOAT32, tap.cell))
        return
    read_run(cells, array + tap.cell * size_of(type), type, run.pitch, lanes)
    if run.split:
        for at in range(lanes // LANES, run.vectors):
            cells[at] = i_and(cells[at], i_leading(lanes - at * LANES))


cdef inline void read_outputs(
    const Run* run, vec* values, const char* array, int type
) noexcept nogil:
    """Reads each window's value from an array of the output's shape, into its lane or lanes."""
    cdef int64_t pitch = 0 if run.split else run.output_pitch
    read_run(values, array + run.output * size_of(type), type, pitch, run.count)


cdef inline void write_outputs(
    const Run* run, char* array, int type, const vec* values
) noexcept nogil:
    write_run(array + run.output * size_of(type), type, run.output_pitch, values, windows_in(run))


cdef inline void fill(const Run* run, vec* values, double value) noexcept nogil:
    """Sets all the run's lanes of `values` to one value."""
    cdef int64_t at
    for at in range(run.vectors):
        values[at] = v_held(v_all(value))  # or it becomes a call of memset


cdef inline bint splits(const Job* job, int64_t taps, int64_t row) noexcept nogil:
    """Whether a window of so many taps, `row` of them in a row, is split among the lanes.

    A random draw must meet the cells in order, and many channels fill the lanes better.
    """
    return (
        taps >= SPLIT_TAPS and row >= 16 and job.place.all_channels < 8
        and job.operation != STOCHASTIC
    )


cdef inline int run_dimension(const Job* job, const Tile* outputs) noexcept nogil:
    """Gives the dimension along which runs are long and their cells are close.

    Of the pooled dimensions only the fastest will do, so that windows which share a cell come in
    order.
    """
    cdef int dim = WIDTH
    while dim > DEPTH and size_along(outputs, dim) == 1:
        dim -= 1
    cdef int64_t along = 1 if job.axes[dim - DEPTH].adaptive else size_along(outputs, dim)
    if size_along(outputs, CHANNEL) >= min(max(along, size_along(outputs, PLANE)), 16):
        return CHANNEL
    return dim if along >= min(size_along(outputs, PLANE), 32) else PLANE


cdef inline void place_run(Run* run, int64_t most, int64_t pitch) noexcept nogil:
    """Completes a run from its place and its spans.

    It takes at most `most` windows, which lie `pitch` cells apart, and ends before a window of
    another shape.
    """
    cdef const Job* job = run.job
    cdef const Axis* axis
    cdef int64_t cells_left
    cdef int dim
    run.taps, run.output = 1, run.place[PLANE]
    for dim in range(DEPTH, CHANNEL):
        axis = &job.axes[dim - DEPTH]
        run.taps *= run.spans[dim - DEPTH].count
        run.output = run.output * axis.outputs + run.place[dim]
        if dim == run.dim and (axis.adaptive or run.spans[dim - DEPTH].count < axis.kernel):
            most = 1
        elif dim == run.dim:
            cells_left = axis.length - extent_of(axis) - run.spans[dim - DEPTH].first
            if (most - 1) * axis.stride > cells_left:
                most = cells_left // axis.stride + 1
    run.output = run.output * job.inner + run.place[CHANNEL]
    run.first = row_start(job, run.place[PLANE], run.spans[0].first, run.spans[1].first)
    run.first += run.spans[2].first * job.inner + run.place[CHANNEL]
    run.split = splits(job, run.taps, run.spans[2].count)
    if run.split:
        most = ceil_div(run.spans[2].count, ceil_div(run.spans[2].count, SPLIT_LANES))
    run.count, run.vectors = most, vectors_for(most)
    run.pitch = run.steps[2] if run.split else pitch


cdef inline bint advance(Run* run, const Tile* outputs, int dim, int64_t step) noexcept nogil:
    """Moves the run along a dimension of the tile.

    Gives False if it wrapped around to the start.
    """
    cdef bint within = run.place[dim] + step < outputs.end[dim]
    cdef int64_t place = run.place[dim] + step if within else outputs.begin[dim]
    if place != run.place[dim] and DEPTH <= dim <= WIDTH:
        run.spans[dim - DEPTH] = span_of(&run.job.axes[dim - DEPTH], place)
    run.place[dim] = place
    return within


cdef inline void visit_outputs(
    const Job* job, const Operands* operands, const Tile* outputs, Visitor visitor, void* scratch
) noexcept nogil:
    """Cuts a box of outputs into runs, and calls the visitor on each."""
    cdef Run run
    cdef int64_t pitch, work = 0
    cdef int dim
    run.job, run.operands, run.dim = job, operands, run_dimension(job, outputs)
    cdef int64_t apart = job.pitches[PLANE] if run.dim == PLANE else 1
    run.output_pitch = 1
    for dim in range(DIMENSIONS):
        run.place[dim] = outputs.begin[dim]
        if dim > run.dim:
            run.output_pitch *= job.inner if dim == CHANNEL else job.axes[dim - DEPTH].outputs
    if not cells_in(outputs):
        return
    for dim in range(DEPTH, CHANNEL):
        pitch = job.inner if dim == WIDTH else job.pitches[dim]
        run.spans[dim - DEPTH] = span_of(&job.axes[dim - DEPTH], run.place[dim])
        run.steps[dim - DEPTH] = job.axes[dim - DEPTH].dilation * pitch
        if dim == run.dim:
            apart = job.axes[dim - DEPTH].stride * pitch
    cdef int64_t longest = RUN_BYTES // size_of(job.source_type) // max(apart, 1) // LANES * LANES
    longest = min(max(longest, <int64_t>FEW_WINDOWS), <int64_t>RUN_CELLS)
    dim = PLANE
    while dim >= PLANE:
        place_run(&run, min(outputs.end[run.dim] - run.place[run.dim], longest), apart)
        count_work(&work, (run.taps + 1) * windows_in(&run))
        visitor(&run, scratch)
        if not advance(&run, outputs, run.dim, windows_in(&run)):
            dim = CHANNEL
            while dim >= PLANE and (dim == run.dim or not advance(&run, outputs, dim, 1)):
                dim -= 1


cdef inline void visit_task(
    const Job* job, const Tiling* tiling, const Operands* operands, const Task* task,
    Visitor visitor,
) noexcept nogil:
    """Calls the visitor on each run of the task's tiles."""
    cdef Tile tile = first_tile(tiling, task)
    while tile.left:
        visit_outputs(job, operands, &tile, visitor, task.scratch)
        next_tile(tiling, &tile)


cdef inline void plan_visits(
    const Job* job, Schedule* schedule, int64_t scratch_bytes
) noexcept nogil:
    """Cuts the outputs into tiles of about equal work. The caller sets schedule.run."""
    cdef int64_t taps = real_taps(job)
    cdef int64_t fewest = 1 if splits(job, taps, job.axes[2].reach) else 2 * FEW_WINDOWS
    cdef int64_t windows = max(VISITED_TILE_TAPS // taps, fewest)
    cdef int dim
    start_tiling(&schedule.tiling, job, False)
    schedule.loop, schedule.scratch_bytes = PER_WINDOW, scratch_bytes
    schedule.work = <int64_t>min(<double>schedule.tiling.count * taps * VISIT_COST, 1e18)
    for dim in range(CHANNEL, PLANE - 1, -1):
        windows //= cut(&schedule.tiling, dim, windows)
