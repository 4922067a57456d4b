# Quantiles and modes of large windows that overlap little, from a copy of one window's keys.
#
# A quantile comes from radix selection: count the keys by the leading bits of their range, and keep
# the bucket with the rank. Each round uses up 8 bits or more, so no data makes it slow. A mode
# comes from a hash table, or by sorting if the keys are too many or collide too often.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t, uintptr_t
from libc.string cimport memset

from core.job cimport Axis, Job, real_taps
from core.operands cimport NO_MEMORY, Operands, report_fault, source_end
from core.operations cimport MODE
from core.schedule cimport Schedule, Task, more_scratch
from core.tiles cimport allocate_from
from loops.order.keys cimport Keying, cell_offset, key_of, keying_for, keys_of, nodata_key, rank_at
from loops.order.sorting cimport DIGIT_BITS, SORT_COUNTERS, bit_length, sort_indices
from platform.interrupt cimport CELLS_PER_CHECKPOINT, checkpoint, count_work
from simd.vector cimport (
    LANES, LANE_BYTES, i_all, i_first, integer_t, v_highest, v_load_before, v_load_lanes, v_max,
    v_min, v_store_lanes, vec,
)

cdef enum:
    MOST_KEY_BITS = 16  # of the number of keys in a table, which is half full at most
    PROBES_PER_KEY = 4

cdef struct Entry:
    integer_t key
    uint32_t count

cdef struct Gathered:
    integer_t* keys
    uint32_t* counters
    int table_bits
    Entry* table
    uint32_t* used  # its entries


cdef uintptr_t allocate_gathered(const Job* job, Gathered* loop, uintptr_t scratch) noexcept nogil:
    loop.keys = <integer_t*>allocate_from(&scratch, real_taps(job) * LANE_BYTES)
    loop.counters = <uint32_t*>allocate_from(&scratch, SORT_COUNTERS * sizeof(uint32_t))
    if job.operation == MODE:
        loop.table_bits = min(bit_length(real_taps(job)), 8 * LANE_BYTES, <int>MOST_KEY_BITS) + 1
        loop.table = <Entry*>allocate_from(&scratch, sizeof(Entry) << loop.table_bits)
        loop.used = <uint32_t*>allocate_from(&scratch, sizeof(uint32_t) << loop.table_bits)
    return scratch


cdef int64_t gather_window(
    const Job* job, const Operands* operands, integer_t* keys, int64_t first
) noexcept nogil:
    """Those that are present, if the job says which. Gives their number."""
    cdef const Axis* axes = &job.axes[0]
    cdef const integer_t* cells = <const integer_t*>operands.source
    cdef const uint8_t* present = operands.presence if job.has_presence else NULL
    cdef const char* end = source_end(job, operands)
    cdef int64_t step = axes[2].dilation * job.inner, width = axes[2].kernel
    cdef int64_t depth, height, at, row, count = 0, work = 0
    cdef Keying keying = keying_for(job)
    for depth in range(axes[0].kernel):
        for height in range(axes[1].kernel):
            row = cell_offset(job, 0, depth * axes[0].dilation, height * axes[1].dilation, 0)
            row, at = first + row, 0
            if step == 1 and present == NULL:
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
    cdef int64_t at, kept = 0
    cdef integer_t key
    for at in range(count):
        keys[kept] = key = keys[at]
        kept += key != unwanted
    return kept


cdef void find_range(integer_t* keys, int64_t count, integer_t* ends) noexcept nogil:
    cdef vec least = i_all(keys[0]), greatest = least
    cdef int64_t at = 0
    v_store_lanes(keys + count, least)
    while at < count:
        least = v_min(least, v_load_lanes(keys + at))
        greatest = v_max(greatest, v_load_lanes(keys + at))
        at += LANES
    ends[0] = ends[1] = keys[0]
    for at in range(LANES):
        ends[0] = min(ends[0], (<integer_t*>&least)[at])
        ends[1] = max(ends[1], (<integer_t*>&greatest)[at])


cdef void select_keys(
    const Gathered* loop, int64_t count, int64_t rank, integer_t* found
) noexcept nogil:
    """Finds the keys of this rank and the next. It spoils the others."""
    cdef integer_t* keys = loop.keys
    cdef uint32_t* counters = loop.counters
    cdef integer_t ends[2]
    cdef integer_t key, above, highest = i_first(v_highest())
    cdef uint64_t least, width, bucket, digit
    cdef int64_t at, kept
    cdef int shift
    found[1] = highest
    while True:
        find_range(keys, count, ends)
        least = <uint64_t><int64_t>ends[0]
        if ends[0] == ends[1]:
            found[0], found[1] = ends[0], ends[0] if rank + 1 < count else found[1]
            return
        width = <uint64_t><int64_t>ends[1] - least
        shift = max(bit_length(width) - min(max(bit_length(count), 8), <int>DIGIT_BITS), 0)
        memset(counters, 0, ((width >> shift) + 1) * sizeof(uint32_t))
        for at in range(count):
            counters[(<uint64_t><int64_t>keys[at] - least) >> shift] += 1
        bucket, kept, above = 0, 0, found[1]
        while rank >= counters[bucket]:
            rank -= counters[bucket]
            bucket += 1
        if rank + 1 == counters[bucket]:
            for at in range(count):
                digit = (<uint64_t><int64_t>keys[at] - least) >> shift
                above = min(above, keys[at] if digit > bucket else highest)
        for at in range(count):
            keys[kept] = key = keys[at]
            kept += (<uint64_t><int64_t>key - least) >> shift == bucket
        if count > CELLS_PER_CHECKPOINT:
            checkpoint()
        count, found[1] = kept, above


cdef bint tally_keys(
    const Gathered* loop, int64_t count, bint first_tie, integer_t* mode
) noexcept nogil:
    """Gives False if the table would not do."""
    cdef uint64_t slot, last_slot = (<uint64_t>1 << loop.table_bits) - 1
    cdef int64_t at = 0, stop, used = 0, probes = PROBES_PER_KEY * count, work = 0
    cdef const integer_t* keys = loop.keys
    cdef Entry* table = loop.table
    cdef uint32_t most = 0
    cdef integer_t key
    while at < count and probes > 0 and <uint64_t>used <= last_slot // 2 + 1:
        key, stop = keys[at], at + 1
        while stop < count and keys[stop] == key:  # labels come in patches
            stop += 1
        slot = <uint64_t><int64_t>key * 0x9E3779B97F4A7C15ULL >> (64 - loop.table_bits)
        while table[slot].count and table[slot].key != key:
            slot, probes = (slot + 1) & last_slot, probes - 1
        loop.used[used] = slot
        used += table[slot].count == 0
        table[slot] = Entry(key, table[slot].count + (stop - at))
        if table[slot].count + (key < mode[0] and not first_tie) > most:
            most, mode[0] = table[slot].count, key
        count_work(&work, stop - at)
        at = stop
    for used in range(used):
        table[loop.used[used]].count = 0
    return at == count


cdef bint sort_for_mode(
    const Gathered* loop, int64_t count, bint first_tie, const Task* task, integer_t* mode
) noexcept nogil:
    """Gives False if memory ran out."""
    cdef int64_t* keys = <int64_t*>more_scratch(task, 3 * count * sizeof(int64_t))
    cdef int64_t at, first = 0, most = 0, soonest = 0
    if keys == NULL:
        return False
    cdef uint64_t* order = <uint64_t*>keys + count
    for at in range(count):
        keys[at] = loop.keys[at]
    sort_indices(keys, order, order + count, count, loop.counters)
    for at in range(1, count + 1):
        if at == count or keys[<uint32_t>order[at]] != keys[<uint32_t>order[first]]:
            if at - first > most or (
                at - first == most and first_tie and <uint32_t>order[at - 1] < soonest
            ):
                most, soonest = at - first, <uint32_t>order[at - 1]
            first = at
        if at % CELLS_PER_CHECKPOINT == 0:
            checkpoint()
    mode[0] = loop.keys[soonest]
    return True


cdef void run_gathered(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    cdef const Axis* axes = &job.axes[0]
    cdef int64_t plane, depth, height, column, first, count, output = 0, work = 0
    cdef Keying keying = keying_for(job)
    cdef integer_t found[2]
    cdef Gathered loop
    allocate_gathered(job, &loop, <uintptr_t>task.scratch)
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
                    count, found[0] = gather_window(job, operands, loop.keys, first), nodata_key(
                        job
                    )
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
    schedule.scratch_bytes = allocate_gathered(job, &loop, 0)
    return 0
