# The loops `selection` and `tally`, for quantiles and modes of large windows that overlap little.
#
# Both copy one window's keys into scratch memory at a time, and find its result from that copy.

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memset

from core.job cimport Axis, Job, real_taps
from core.operands cimport NO_MEMORY, Operands, report_fault, source_end
from core.operations cimport MODE
from core.schedule cimport Schedule, Task
from loops.order.keys cimport Keying, cell_offset, key_of, keying_for, keys_of, nodata_key, rank_at
from platform.interrupt cimport count_work
from simd.vector cimport LANES, integer_t, v_load_before, v_store_lanes

# From loops/order/window_keys.pxi: Entry, Gathered, allocate_gathered
# From loops/order/selection.pxi: select_keys
# From loops/order/tally.pxi: sort_for_mode, tally_keys

include "loops/order/window_keys.pxi"


cdef int64_t gather_window(
    const Job* job, const Operands* operands, integer_t* keys, int64_t first
) noexcept nogil:
    """Copies the keys of the window that starts at cell `first`, and gives their number.

    If the job has presence flags, it copies only the keys that are present.
    """
    cdef const Axis* axes = &job.axes[0]
    cdef const integer_t* cells = <const integer_t*>operands.source
    cdef const uint8_t* present = operands.presence if job.has_presence else NULL
    cdef const uint8_t* flags
    cdef const char* end = source_end(job, operands)
    cdef int64_t step = axes[2].dilation * job.inner, width = axes[2].kernel
    cdef int64_t depth, height, at, row, count = 0, work = 0
    cdef Keying keying = keying_for(job)
    for depth in range(axes[0].kernel):
        for height in range(axes[1].kernel):
            row = cell_offset(job, 0, depth * axes[0].dilation, height * axes[1].dilation, 0)
            row, at = first + row, 0
            if job.footprint != NULL:
                flags = job.footprint.flags + (depth * axes[1].kernel + height) * width
                for at in range(width):
                    keys[count] = key_of(keying, cells[row + at * step])
                    count += flags[at] & (1 if present == NULL else present[row + at * step])
                at = width
            elif step == 1 and present == NULL:
                while at < width:
                    v_store_lanes(
                        keys + count + at,
                        keys_of(keying, v_load_before(<const char*>(cells + row + at), end)),
                    )
                    at += LANES
                count += width
            for at in range(at, width):
                keys[count] = key_of(keying, cells[row + at * step])
                count += 1 if present == NULL else present[row + at * step]
            count_work(&work, width)
    return count


cdef int64_t drop_key(integer_t* keys, int64_t count, integer_t unwanted) noexcept nogil:
    """Removes every copy of a key, in place, and gives how many keys are left."""
    cdef int64_t at, kept = 0
    cdef integer_t key
    for at in range(count):
        keys[kept] = key = keys[at]
        kept += key != unwanted
    return kept


cdef void run_gathered(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t plane, depth, height, column, first, count, output = 0, work = 0
    cdef Keying keying = keying_for(job)
    cdef integer_t found[2]
    cdef Gathered loop
    allocate_gathered(&loop, real_taps(job), job.operation == MODE, <uintptr_t>task.scratch)
    if job.operation == MODE:
        memset(loop.table, 0, sizeof(Entry) << loop.table_bits)
    for plane in range(job.outer):
        for depth in range(axes[0].outputs):
            for height in range(axes[1].outputs):
                for column in range(axes[2].outputs * job.inner):
                    first = column % job.inner + cell_offset(
                        job, plane, depth * axes[0].stride, height * axes[1].stride,
                        column // job.inner * axes[2].stride,
                    )
                    count = gather_window(job, operands, loop.keys, first)
                    found[0] = nodata_key(job)
                    if job.missing.has_nodata:
                        count = drop_key(loop.keys, count, found[0])
                    if job.operation != MODE:
                        select_keys(&loop, count, rank_at(job, operands, output), found)
                    elif not (
                        tally_keys(&loop, count, job.options.mode.first_tie, found)
                        or sort_for_mode(&loop, count, job.options.mode.first_tie, task, found)
                    ):
                        report_fault(operands, NO_MEMORY)
                        return
                    (<integer_t*>operands.target)[output] = key_of(keying, found[0])
                    if job.ranks.with_next:
                        (<integer_t*>operands.next_cells)[output] = key_of(keying, found[1])
                    output += 1
                    count_work(&work, real_taps(job))


cdef int64_t plan_gathered "pp_plan_gathered"(const Job* job, Schedule* schedule) noexcept nogil:
    cdef Gathered loop
    schedule.run = run_gathered
    schedule.scratch_bytes = allocate_gathered(&loop, real_taps(job), job.operation == MODE, 0)
    return 0
