# Quantiles and modes of large windows that overlap much.
#
# A block's plane is sorted once, as in Suomela's method, and each cell is known by its rank. A
# window then slides along one axis, and pays only for the cells that enter and leave it. For a
# quantile it is a set of ranks. For a mode it is a tournament among the counts of the values.

from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t, uint8_t, uintptr_t
from libc.string cimport memset

from core.job cimport Axis, Job, input_pixels, output_pixels, real_taps
from core.operands cimport Operands
from core.operations cimport MODE
from core.schedule cimport Schedule, Task
from core.tiles cimport allocate_from
from core.windows cimport cover_step
from loops.order.keys cimport Keying, cell_offset, key_of, keying_for, nodata_key, rank_at
from loops.order.limits cimport sliding_axis
from loops.order.rank_set cimport (
    LEVELS, RankSet, add_rank, find_rank, first_from, remove_rank, words_in,
)
from loops.order.sorting cimport SORT_COUNTERS, sort_indices
from loops.order.taps cimport list_taps, most_moved_taps
from loops.order.tournament cimport count_in_tournament, winning_tie
from platform.interrupt cimport clear, count_work
from simd.vector cimport integer_t

cdef struct Offsets:
    int64_t* each
    int64_t count

cdef struct SortedPlane:
    int64_t* keys
    uint64_t* order
    uint64_t* spare  # after the sort, a mode's tournament
    uint32_t* counters
    uint32_t* ranks  # of each cell; for a mode, its value's number, or all ones if it is missing
    int64_t values  # distinct ones
    # The offsets of all of a window's cells, and of those that enter and leave at each step.
    Offsets taps, entering, leaving
    RankSet members
    bint first_tie
    int64_t work


cdef uintptr_t allocate_sorted_plane(
    const Job* job, SortedPlane* loop, uintptr_t scratch
) noexcept nogil:
    cdef int64_t cells = input_pixels(job)
    cdef int level, number = sliding_axis(job)
    cdef int64_t step = job.axes[number].stride // job.axes[number].common
    cdef int64_t moved = most_moved_taps(job, number, step)
    loop.keys = <int64_t*>allocate_from(&scratch, cells * sizeof(int64_t))
    loop.order = <uint64_t*>allocate_from(&scratch, cells * sizeof(uint64_t))
    loop.spare = <uint64_t*>allocate_from(
        &scratch, (2 * cells if job.operation == MODE else cells) * sizeof(uint64_t)
    )
    loop.counters = <uint32_t*>allocate_from(&scratch, SORT_COUNTERS * sizeof(uint32_t))
    loop.ranks = <uint32_t*>allocate_from(&scratch, cells * sizeof(uint32_t))
    loop.taps.each = <int64_t*>allocate_from(&scratch, real_taps(job) * sizeof(int64_t))
    loop.entering.each = <int64_t*>allocate_from(&scratch, moved * sizeof(int64_t))
    loop.leaving.each = <int64_t*>allocate_from(&scratch, moved * sizeof(int64_t))
    for level in range(LEVELS):
        loop.members.words[level] = <uint64_t*>allocate_from(&scratch, 8 * words_in(cells, level))
    return scratch


cdef void sort_plane(
    const Job* job, const Operands* operands, SortedPlane* loop, int64_t plane, int64_t channel
) noexcept nogil:
    """Sorts one channel of one plane, writes each cell's rank, and empties the window.

    For a mode, equal cells share a rank, and loop.order keeps one cell of each value.
    """
    cdef int64_t cells = input_pixels(job), width = job.axes[2].length, inner = job.inner
    cdef const uint8_t* present = operands.presence
    cdef Keying keying = keying_for(job)
    cdef const integer_t* source
    cdef int64_t first = plane * cells * inner + channel, row, at
    cdef uint32_t cell
    cdef int level
    for row in range(cells // width):
        source = <const integer_t*>operands.source + channel + cell_offset(
            job, plane, row // job.axes[1].length, row % job.axes[1].length, 0
        )
        for at in range(width):
            loop.keys[row * width + at] = key_of(keying, source[at * inner])
    sort_indices(loop.keys, loop.order, loop.spare, cells, loop.counters)
    loop.values = 0
    for at in range(cells):
        cell = <uint32_t>loop.order[at]
        if job.operation != MODE:
            loop.ranks[cell] = at
        elif (job.has_presence and not present[first + cell * inner]) or (
            job.missing.has_nodata and loop.keys[cell] == nodata_key(job)
        ):
            loop.ranks[cell] = UINT32_MAX
        else:
            if not loop.values or loop.keys[cell] != loop.keys[loop.order[loop.values - 1]]:
                loop.order[loop.values] = cell
                loop.values += 1
            loop.ranks[cell] = loop.values - 1
        count_work(&loop.work, 1)
    if job.operation == MODE:
        clear(loop.spare, 2 * max(loop.values, 1) * sizeof(uint64_t))
    loop.members.cursor = loop.members.below = 0
    for level in range(LEVELS):
        memset(loop.members.words[level], 0, 8 * words_in(cells, level))


cdef inline void count_value(SortedPlane* loop, int64_t cell, bint enters) noexcept nogil:
    """Counts a cell that enters or leaves the window, and updates the tournament above its value.

    Of the values with the top count, the first to reach it is the one whose last cell comes first.
    """
    cdef uint32_t value = loop.ranks[cell]
    if value != UINT32_MAX:
        count_in_tournament(
            loop.spare, loop.values + value, cell if loop.first_tie else value, enters
        )


cdef inline void move_cells(
    SortedPlane* loop, int64_t first, Offsets offsets, bint enters, bint for_mode
) noexcept nogil:
    """Adds some cells to the window that starts at cell `first`, or removes them."""
    cdef int64_t at
    for at in range(offsets.count):
        if for_mode:
            count_value(loop, first + offsets.each[at], enters)
        elif enters:
            add_rank(&loop.members, loop.ranks[first + offsets.each[at]])
        else:
            remove_rank(&loop.members, loop.ranks[first + offsets.each[at]])
    count_work(&loop.work, 4 * offsets.count)


cdef inline void write_window(
    const Job* job, const Operands* operands, SortedPlane* loop, Keying keying, int64_t output,
    bint for_mode,
) noexcept nogil:
    """Writes the quantile or the mode of the window as it now stands."""
    cdef int64_t cell, rank, place
    if for_mode:
        cell = winning_tie(loop.spare)
        if cell < 0:
            (<integer_t*>operands.target)[output] = <integer_t>job.missing.nodata
            return
        cell = cell if loop.first_tie else <int64_t>loop.order[cell]
    else:
        rank = rank_at(job, operands, output)
        place = find_rank(&loop.members, rank)
        cell = <uint32_t>loop.order[place]
        if job.ranks.with_next:
            if rank + 1 < real_taps(job):
                place = first_from(&loop.members, place + 1)
            place = <uint32_t>loop.order[place]
            (<integer_t*>operands.next_cells)[output] = key_of(keying, loop.keys[place])
    (<integer_t*>operands.target)[output] = key_of(keying, loop.keys[cell])


cdef inline void slide(
    const Job* job, const Operands* operands, const SortedPlane* plane, int number, int64_t cell,
    int64_t output, int64_t windows, bint for_mode,
) noexcept nogil:
    """Pools one line of windows along axis `number`, and leaves the window empty again.

    The windows are those that share their taps, which lie cover_step outputs apart.
    """
    cdef const Axis* axis = &job.axes[number]
    cdef int64_t pitch = axis.dilation, output_pitch = cover_step(axis) * job.inner, window
    cdef int64_t moved = axis.stride // axis.common
    cdef Keying keying = keying_for(job)
    cdef SortedPlane loop = plane[0]  # a copy stays in registers
    cdef int later
    for later in range(number + 1, 3):
        pitch, output_pitch = pitch * job.axes[later].length, output_pitch * job.axes[later].outputs
    loop.members.below = 0
    move_cells(&loop, cell, loop.taps, True, for_mode)
    for window in range(windows):
        if window:
            move_cells(&loop, cell, loop.leaving, False, for_mode)
            cell += moved * pitch
            move_cells(&loop, cell, loop.entering, True, for_mode)
        write_window(job, operands, &loop, keying, output + window * output_pitch, for_mode)
    move_cells(&loop, cell, loop.taps, False, for_mode)


cdef void slide_over_plane(
    const Job* job, const Operands* operands, SortedPlane* loop, int64_t first_output
) noexcept nogil:
    """Pools every line of windows in a plane that has been sorted."""
    cdef const Axis* axes = &job.axes[0]
    cdef int number = sliding_axis(job), axis
    cdef int64_t step = cover_step(&axes[number]), cell, output, windows, line, rest
    cdef int64_t at[3]
    cdef int64_t starts[3]
    for axis in range(3):
        starts[axis] = min(step, axes[axis].outputs) if axis == number else axes[axis].outputs
    for line in range(starts[0] * starts[1] * starts[2]):
        rest, cell, output = line, 0, 0
        for axis in range(2, -1, -1):
            at[axis], rest = rest % starts[axis], rest // starts[axis]
        for axis in range(3):
            cell = cell * axes[axis].length + at[axis] * axes[axis].stride
            output = output * axes[axis].outputs + at[axis]
        output = first_output + output * job.inner
        windows = (axes[number].outputs - at[number] - 1) // step + 1
        if job.operation == MODE:
            slide(job, operands, loop, number, cell, output, windows, True)
        else:
            slide(job, operands, loop, number, cell, output, windows, False)
        count_work(&loop.work, windows * loop.entering.count + real_taps(job))


cdef void run_sorted_plane(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef int64_t plane, channel, pitch = 1
    cdef int64_t pitches[3]
    cdef int axis, number = sliding_axis(job)
    cdef SortedPlane loop
    allocate_sorted_plane(job, &loop, <uintptr_t>task.scratch)
    loop.first_tie, loop.work = job.options.mode.first_tie, 0
    for axis in range(2, -1, -1):
        pitches[axis], pitch = pitch * job.axes[axis].dilation, pitch * job.axes[axis].length
    cdef int64_t moved = job.axes[number].stride // job.axes[number].common
    loop.taps.count = list_taps(job, pitches, number, 0, loop.taps.each)
    loop.entering.count = list_taps(job, pitches, number, moved, loop.entering.each)
    loop.leaving.count = list_taps(job, pitches, number, -moved, loop.leaving.each)
    for plane in range(job.outer):
        for channel in range(job.inner):
            sort_plane(job, operands, &loop, plane, channel)
            slide_over_plane(job, operands, &loop, plane * output_pixels(job) * job.inner + channel)


cdef int64_t plan_sorted_plane "pp_plan_sorted_plane"(
    const Job* job, Schedule* schedule
) noexcept nogil:
    cdef SortedPlane loop
    schedule.run = run_sorted_plane
    schedule.scratch_bytes = allocate_sorted_plane(job, &loop, 0)
    return 0
