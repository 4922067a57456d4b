# Quantiles of bytes in large windows over a plane, at a cost that ignores the window.
#
# This is the method of Perreault and Hébert. Each column of the window's rows has a histogram, and
# the window's is their sum. Its 16 coarse bins follow each step. The 16 fine ones within a coarse
# bin catch up only when a rank falls there.

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memset

from core.job cimport Axis, Job, real_taps
from core.operands cimport Operands
from core.schedule cimport Schedule, Task
from core.tiles cimport allocate_from
from loops.order.keys cimport cell_offset, keying_for, rank_at
from platform.interrupt cimport count_work
from simd.vector cimport LANE_BYTES

cdef extern from "loops/order/histogram.h" nogil:
    ctypedef struct Bins "pp_bins":
        pass
    ctypedef struct Totals "pp_totals":
        pass
    void count_bin "pp_count_bin"(Bins* bins, int bin, int change)
    void add_columns "pp_add_columns"(
        Totals* totals, const Bins* columns, int64_t count, int64_t at_once
    )
    void swap_columns "pp_swap_columns"(Totals* totals, const Bins* more, const Bins* fewer)
    int find_bin "pp_find_bin"(const Totals* totals, int* rank)

cdef enum:
    COARSE = 16  # the place of the coarse bins, after the fine ones

cdef struct Histograms:
    # A histogram has 16 groups of fine bins, and then the coarse bins, each at its own `place`.
    Bins* columns  # the bins of all columns for one place, then those for the next
    Totals* window
    int64_t width, kernel
    int64_t columns_at_once  # whose sum fits 16 bits
    int64_t starts[17]  # the first column that each of the window's bins hold
    uint8_t flip  # makes a cell unsigned


cdef uintptr_t allocate_histograms(
    const Job* job, Histograms* loop, uintptr_t scratch
) noexcept nogil:
    loop.width, loop.kernel = job.axes[2].length, job.axes[2].kernel
    loop.columns_at_once = 0xFFFF // job.axes[1].kernel
    loop.columns = <Bins*>allocate_from(&scratch, (COARSE + 1) * loop.width * sizeof(Bins))
    loop.window = <Totals*>allocate_from(&scratch, (COARSE + 1) * sizeof(Totals))
    return scratch


cdef inline void count_row(
    const Histograms* loop, const uint8_t* cells, int64_t step, int change
) noexcept nogil:
    """Adds a row's cells to the columns' histograms, or with a `change` of -1 removes them."""
    cdef int64_t at, width = loop.width
    cdef Bins* columns = loop.columns
    cdef int value
    for at in range(width):
        value = cells[at * step] ^ loop.flip
        count_bin(&columns[COARSE * width + at], value >> 4, change)
        count_bin(&columns[(value >> 4) * width + at], value & 15, change)


cdef inline const Totals* bins_from(Histograms* loop, int place, int64_t start) noexcept nogil:
    """Brings one group of the window's bins up to the window that starts at column `start`.

    It slides the group there, or sums it afresh if that takes fewer steps.
    """
    cdef const Bins* columns = loop.columns + place * loop.width
    cdef Totals bins = loop.window[place]
    cdef int64_t at
    if 2 * (start - loop.starts[place]) > loop.kernel:
        add_columns(&bins, columns + start, loop.kernel, loop.columns_at_once)
    else:
        for at in range(loop.starts[place], start):
            swap_columns(&bins, &columns[at + loop.kernel], &columns[at])
    loop.starts[place], loop.window[place] = start, bins
    return &loop.window[place]


cdef inline uint8_t find_cell(Histograms* loop, int64_t start, int rank) noexcept nogil:
    """Gives the cell of this rank in the window that starts at column `start`."""
    cdef int coarse = find_bin(bins_from(loop, COARSE, start), &rank)
    return (coarse << 4 | find_bin(bins_from(loop, coarse, start), &rank)) ^ loop.flip


cdef void count_plane(
    const Job* job, const Operands* operands, Histograms* loop, const uint8_t* cells, int64_t output
) noexcept nogil:
    """Pools one channel of one plane. `output` is the place of its first result."""
    cdef const Axis* rows = &job.axes[1]
    cdef int64_t height, column, row, rank, start, counted = 0, work = 0
    memset(loop.columns, 0, (COARSE + 1) * loop.width * sizeof(Bins))
    for height in range(rows.outputs):
        start = height * rows.stride
        for row in range(max(start - rows.stride, 0), min(start, counted)):
            count_row(loop, cells + cell_offset(job, 0, 0, row, 0), job.inner, -1)
        for row in range(max(start, counted), start + rows.kernel):
            count_row(loop, cells + cell_offset(job, 0, 0, row, 0), job.inner, 1)
        counted = start + rows.kernel
        for row in range(COARSE + 1):
            loop.starts[row] = -loop.kernel
        for column in range(job.axes[2].outputs):
            rank, start = rank_at(job, operands, output), column * job.axes[2].stride
            operands.target[output] = find_cell(loop, start, rank)
            if job.ranks.with_next:
                operands.next_cells[output] = find_cell(
                    loop, start, min(rank + 1, real_taps(job) - 1)
                )
            output += job.inner
        count_work(&work, 16 * loop.width)


cdef void run_histograms(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef int64_t slice, channel, slices = job.axes[0].outputs
    cdef int64_t outputs = job.axes[1].outputs * job.axes[2].outputs * job.inner
    cdef const uint8_t* cells
    cdef Histograms loop
    allocate_histograms(job, &loop, <uintptr_t>task.scratch)
    loop.flip = <uint8_t>keying_for(job).flip ^ 0x80
    for slice in range(job.outer * slices):
        cells = <const uint8_t*>operands.source
        cells += cell_offset(job, slice // slices, slice % slices * job.axes[0].stride, 0, 0)
        for channel in range(job.inner):
            count_plane(job, operands, &loop, cells + channel, slice * outputs + channel)


cdef int64_t plan_histogram "pp_plan_histogram"(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Histograms loop
    if LANE_BYTES == 1:  # it is never chosen for wider cells, so their variants can drop its code
        schedule.run = run_histograms
        schedule.scratch_bytes = allocate_histograms(job, &loop, 0)
    return 0
