"""The loop that visits one window at a time, for operations that need all of its cells."""

from libc.math cimport isfinite
from libc.stdint cimport int64_t

from core.job cimport CHANNEL, DEPTH, HEIGHT, PLANE, WIDTH, Buffers, Job, Task, real_taps
from core.selection cimport PER_WINDOW
from core.tiles cimport Tile, cut, first_tile, next_tile, start_tiling
from core.windows cimport Span, divisor_along, entry_along, entry_per_tap, span_of
from platform.compiler cimport unlikely
from platform.interrupt cimport CELLS_PER_CHECKPOINT, checkpoint, count_work

cdef enum:
    VISITED_TILE_TAPS = 16 * 1024
    VISIT_COST = 8  # in bytes streamed, per tap
    LONGEST_PLAIN_SUM = 128  # terms, which stay within 1e-14

# One output cell's window.
cdef struct Window:
    const Job* job
    const Buffers* buffers
    Span spans[3]
    int64_t steps[3]  # in cells, from tap to tap
    int64_t first, count  # of its real cells
    int64_t output  # the output's place in memory
    int64_t plane, channel

cdef struct Tap:
    int64_t cell, left
    int64_t column, row

cdef struct Sum:
    double value, error

ctypedef void (*Visitor)(const Window* window, void* context) noexcept nogil


cdef inline Tap first_tap(const Window* window) noexcept nogil:
    return Tap(window.first, window.count, 0, 0)


cdef inline void next_tap(const Window* window, Tap* tap) noexcept nogil:
    if unlikely(tap.left & (CELLS_PER_CHECKPOINT - 1) == 0):
        checkpoint()
    tap.left -= 1
    tap.column += 1
    tap.cell += window.steps[2]
    if tap.column == window.spans[2].count:
        tap.cell += window.steps[1] - tap.column * window.steps[2]
        tap.column = 0
        tap.row += 1
        if tap.row == window.spans[1].count:
            tap.cell += window.steps[0] - tap.row * window.steps[1]
            tap.row = 0


cdef inline void add_term(const Window* window, Sum* total, double term) noexcept nogil:
    """In a long window, it also adds up the rounding errors, by Knuth's TwoSum."""
    cdef double rounded = total.value + term, taken = rounded - total.value
    if window.count > LONGEST_PLAIN_SUM:
        total.error += (total.value - (rounded - taken)) + (term - taken)
    total.value = rounded


cdef inline double corrected(Sum total) noexcept nogil:
    return total.value + total.error if isfinite(total.error) else total.value


cdef inline int64_t entry_of(const Window* window, Tap tap) noexcept nogil:
    """The tap's mask entry."""
    cdef const Job* job = window.job
    cdef int64_t depth = 0
    if window.spans[0].count > 1:
        depth = (window.count - tap.left) // (window.spans[1].count * window.spans[2].count)
    return (
        entry_along(job, 0, window.spans[0]) + depth * entry_per_tap(job, 0)
        + entry_along(job, 1, window.spans[1]) + tap.row * entry_per_tap(job, 1)
        + entry_along(job, 2, window.spans[2]) + tap.column * entry_per_tap(job, 2)
    )


cdef inline double divisor_of(const Window* window) noexcept nogil:
    return (
        divisor_along(window.job, 0, window.spans[0])
        * divisor_along(window.job, 1, window.spans[1])
        * divisor_along(window.job, 2, window.spans[2])
    )


cdef inline void visit_outputs(
    const Job* job, const Buffers* buffers, const Tile* outputs, Visitor visitor, void* context
) noexcept nogil:
    cdef Window window
    cdef int64_t plane, depth, height, width, channel, row, output_row, work = 0
    cdef int64_t wide = job.axes[2].length, tall = job.axes[1].length, inner = job.inner
    window.job = job
    window.buffers = buffers
    window.steps[2] = job.axes[2].dilation * inner
    window.steps[1] = job.axes[1].dilation * wide * inner
    window.steps[0] = job.axes[0].dilation * tall * wide * inner
    for plane in range(outputs.begin[PLANE], outputs.end[PLANE]):
        window.plane = plane
        for depth in range(outputs.begin[DEPTH], outputs.end[DEPTH]):
            window.spans[0] = span_of(&job.axes[0], depth)
            for height in range(outputs.begin[HEIGHT], outputs.end[HEIGHT]):
                window.spans[1] = span_of(&job.axes[1], height)
                row = (window.plane * job.axes[0].length + window.spans[0].first) * tall
                row = (row + window.spans[1].first) * wide
                output_row = (window.plane * job.axes[0].outputs + depth) * job.axes[1].outputs
                output_row = (output_row + height) * job.axes[2].outputs
                for width in range(outputs.begin[WIDTH], outputs.end[WIDTH]):
                    window.spans[2] = span_of(&job.axes[2], width)
                    window.count = window.spans[0].count * window.spans[1].count
                    window.count *= window.spans[2].count
                    for channel in range(outputs.begin[CHANNEL], outputs.end[CHANNEL]):
                        window.channel = channel
                        window.first = (row + window.spans[2].first) * inner + window.channel
                        window.output = (output_row + width) * inner + window.channel
                        count_work(&work, window.count + 1)
                        visitor(&window, context)


cdef inline void visit_task(
    const Job* job, const Buffers* buffers, const Task* task, Visitor visitor
) noexcept nogil:
    cdef Tile tile = first_tile(&job.tiling, task)
    while tile.left:
        visit_outputs(job, buffers, &tile, visitor, task.scratch)
        next_tile(&job.tiling, &tile)


cdef inline void plan_visits(Job* job) noexcept nogil:
    cdef int64_t taps = real_taps(job)
    cdef int dim
    start_tiling(job, False)
    job.loop = PER_WINDOW
    job.work = <int64_t>min(<double>job.tiling.count * taps * VISIT_COST, 1e18)
    for dim in range(CHANNEL, PLANE - 1, -1):
        taps *= cut(&job.tiling, dim, VISITED_TILE_TAPS // taps)
