# One rank of each small window, where they lie a cell apart: the usual median filter.
#
# As in network.pxi, neighbouring windows share sorted columns. But here whole merges stay in
# registers, and rows are read and written where they lie. A window is two sorted lists, of up to
# three columns each, and its cell of rank r is the least of max(first[i], second[r - 1 - i]).

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from core.job cimport Axis, Job, real_taps
from core.operands cimport Operands, source_end
from core.schedule cimport Schedule, Task
from core.tiles cimport allocate_from
from loops.order.keys cimport Keying, cell_offset, keying_for, keys_of
from loops.order.limits cimport LONGEST_COLUMN, MOST_HALO_VECTORS
from platform.interrupt cimport count_work
from simd.vector cimport (
    LANES, LANE_BYTES, VECTOR_BYTES, i_all, i_xor, integer_t, v_highest, v_load_before,
    v_load_lanes, v_max, v_min, v_store_lanes, vec, vectors_for,
)

# From loops/order/nine.pxi: is_median_of_nine, pool_medians_of_nine

include "loops/order/nine.pxi"

cdef extern from "loops/order/networks.h" nogil:
    void merge_vectors "pp_merge_vectors"(vec* wires, int count, int more)
    void sort_vectors "pp_sort_vectors"(vec* wires, int count)

cdef enum:
    # In vectors. A load across two recent stores stalls, so runs are as long as the cache allows.
    COLUMN_RUN = 32
    AT_ONCE = 4

# One thread's buffers. A sorted list has one row of scratch memory for each of its ranks.
cdef struct Columns:
    integer_t* lists[3]  # of runs of one, two and three columns
    integer_t* results
    int64_t rows[5]  # the offsets of a column's cells
    int64_t step  # from a column to the next
    int tall, wide
    Keying keying
    const char* end


cdef inline int64_t list_pitch() noexcept nogil:
    """Gives the lanes from one rank of a list to the next."""
    return (COLUMN_RUN + MOST_HALO_VECTORS + 1) * LANES


cdef uintptr_t allocate_columns(Columns* loop, uintptr_t scratch) noexcept nogil:
    cdef int number
    for number in range(3):
        loop.lists[number] = <integer_t*>allocate_from(
            &scratch, ((number + 1) * LONGEST_COLUMN + 1) * list_pitch() * LANE_BYTES
        )
    loop.results = <integer_t*>allocate_from(&scratch, COLUMN_RUN * VECTOR_BYTES)
    return scratch


cdef inline void sort_columns(
    const Columns* given, const integer_t* cells, int64_t vectors, int tall, bint plain
) noexcept nogil:
    """Sorts the keys of each column of `tall` cells, into lists[0].

    `plain` promises that the cells are integers, and far from the array's end.
    """
    cdef Columns loop = given[0]  # a copy stays in registers
    cdef const integer_t* place
    cdef vec wires[5]
    cdef int64_t at
    cdef int rank
    for at in range(vectors):
        for rank in range(tall):
            place = cells + loop.rows[rank] + at * LANES
            if plain:
                wires[rank] = i_xor(v_load_lanes(place), i_all(loop.keying.flip))
            else:
                wires[rank] = keys_of(loop.keying, v_load_before(<const char*>place, loop.end))
        sort_vectors(wires, tall)
        for rank in range(tall):
            v_store_lanes(loop.lists[0] + rank * list_pitch() + at * LANES, wires[rank])


cdef inline void add_column(
    const Columns* loop, int64_t vectors, int tall, int columns
) noexcept nogil:
    """Merges each sorted list of so many `columns` with the next column, into lists[columns]."""
    cdef const integer_t* earlier = loop.lists[columns - 1]
    cdef const integer_t* later = loop.lists[0] + columns * loop.step
    cdef integer_t* merged = loop.lists[columns]
    cdef vec wires[15]
    cdef int64_t at
    cdef int rank
    for at in range(vectors):
        for rank in range(columns * tall):
            wires[rank] = v_load_lanes(earlier + rank * list_pitch() + at * LANES)
        for rank in range(tall):
            wires[columns * tall + rank] = v_load_lanes(later + rank * list_pitch() + at * LANES)
        merge_vectors(wires, columns * tall, tall)
        for rank in range((columns + 1) * tall):
            v_store_lanes(merged + rank * list_pitch() + at * LANES, wires[rank])


cdef inline void sort_lists(
    const Columns* loop, const integer_t* cells, int64_t lanes, int tall
) noexcept nogil:
    """Makes the sorted lists for `lanes` windows.

    Each step goes as far along the row as the later steps read.
    """
    cdef int64_t vectors = vectors_for(lanes + (loop.wide - 1) * loop.step)
    cdef const char* last = <const char*>(cells + loop.rows[tall - 1] + vectors * LANES)
    if not loop.keying.magnitude and last <= loop.end:
        sort_columns(loop, cells, vectors, tall, True)
    else:
        sort_columns(loop, cells, vectors, tall, False)
    if loop.wide > 2:
        add_column(loop, vectors_for(lanes + (loop.wide - 2) * loop.step), tall, 1)
    if loop.wide == 6:  # a window's second half has three columns too
        lanes += 3 * loop.step
    if loop.wide > 4:
        add_column(loop, vectors_for(lanes), tall, 2)


cdef inline void select_rank(
    const Columns* loop, integer_t* results, int64_t lanes, int rank
) noexcept nogil:
    """Writes each window's cell of this rank, from the lists of its two halves.

    It writes whole groups of AT_ONCE vectors.
    """
    cdef int left = (loop.wide + 1) // 2, count = left * loop.tall, taken, part
    cdef int more = (loop.wide - left) * loop.tall
    cdef const integer_t* first = loop.lists[left - 1]
    cdef const integer_t* second = loop.lists[loop.wide - left - 1] + left * loop.step
    cdef const integer_t* one
    cdef const integer_t* other
    cdef Keying keying = loop.keying
    cdef vec least[AT_ONCE]
    cdef int64_t at = 0
    while at < lanes:
        for part in range(AT_ONCE):  # where all the cells up to the rank come from one list
            least[part] = v_highest()
            if rank < count:
                least[part] = v_load_lanes(first + rank * list_pitch() + at + part * LANES)
            if rank < more:
                other = second + rank * list_pitch() + at + part * LANES
                least[part] = v_min(least[part], v_load_lanes(other))
        for taken in range(max(rank - more, 0), min(rank, count)):
            one, other = first + taken * list_pitch(), second + (rank - 1 - taken) * list_pitch()
            for part in range(AT_ONCE):
                least[part] = v_min(least[part], v_max(
                    v_load_lanes(one + at + part * LANES), v_load_lanes(other + at + part * LANES)
                ))
        for part in range(AT_ONCE):
            if keying.magnitude:
                least[part] = keys_of(keying, least[part])
            v_store_lanes(results + at + part * LANES, i_xor(least[part], i_all(keying.flip)))
        at += AT_ONCE * LANES


cdef void write_rank(const Columns* loop, char* target, int64_t lanes, int rank) noexcept nogil:
    """Calls select_rank, through a buffer if that would write past `lanes` cells."""
    cdef bint whole = lanes % (AT_ONCE * LANES) == 0
    select_rank(loop, <integer_t*>target if whole else loop.results, lanes, rank)
    if not whole:
        memcpy(target, loop.results, lanes * LANE_BYTES)


cdef void pool_row(
    const Job* job, const Operands* operands, const Columns* loop, const integer_t* cells,
    int64_t output,
) noexcept nogil:
    """Pools one row of outputs, a run at a time. `output` is the place of its first result."""
    cdef int64_t at = 0, lanes, length = job.axes[2].outputs * job.inner, work = 0
    cdef int64_t run = LANES * (COLUMN_RUN // 2 if loop.wide > 4 else COLUMN_RUN)
    cdef int rank = job.ranks.lowest
    while at < length:
        lanes = min(length - at, run)
        if loop.tall == 2:
            sort_lists(loop, cells + at, lanes, 2)
        elif loop.tall == 3:
            sort_lists(loop, cells + at, lanes, 3)
        elif loop.tall == 4:
            sort_lists(loop, cells + at, lanes, 4)
        else:
            sort_lists(loop, cells + at, lanes, 5)
        write_rank(loop, operands.target + (output + at) * LANE_BYTES, lanes, rank)
        if job.ranks.with_next:
            write_rank(
                loop, operands.next_cells + (output + at) * LANE_BYTES, lanes,
                min(rank + 1, real_taps(job) - 1),
            )
        at += lanes
        count_work(&work, lanes)


cdef void run_columns(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef const integer_t* cells
    cdef int64_t plane, depth, height, output = 0, work = 0
    cdef Columns loop
    if is_median_of_nine(job):
        pool_medians_of_nine(job, operands)
        return
    allocate_columns(&loop, <uintptr_t>task.scratch)
    loop.tall, loop.wide = axes[0].kernel * axes[1].kernel, axes[2].kernel
    loop.step, loop.keying = axes[2].dilation * job.inner, keying_for(job)
    loop.end = source_end(job, operands)
    for height in range(loop.tall):
        loop.rows[height] = cell_offset(
            job, 0, height // axes[1].kernel * axes[0].dilation,
            height % axes[1].kernel * axes[1].dilation, 0,
        )
    for plane in range(job.outer):
        for depth in range(axes[0].outputs):
            for height in range(axes[1].outputs):
                cells = <const integer_t*>operands.source
                cells += cell_offset(job, plane, depth * axes[0].stride, height * axes[1].stride, 0)
                pool_row(job, operands, &loop, cells, output)
                output += axes[2].outputs * job.inner
                count_work(&work, axes[2].outputs * job.inner)


cdef int64_t plan_columns "pp_plan_columns"(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Columns loop
    schedule.run = run_columns
    schedule.scratch_bytes = allocate_columns(&loop, 0)
    return 0
