# The mode of a block that has few distinct values, such as the classes of a land-cover map.
#
# For each class, an ordinary job adds up the flags of that class's cells, and each window keeps the
# class with the highest count. A block with more classes than pay goes to the next best loop.

from libc.stdint cimport int32_t, int64_t, uint8_t, uintptr_t
from libc.string cimport memcmp, memset

from core.cells cimport INT32, UINT8
from core.choice.selection cimport ORDER_UNIT, Unit, most_classes
from core.job cimport Job, input_pixels, output_pixels
from core.operands cimport NO_MEMORY, Operands, report_fault, source_end
from core.operations cimport SUM
from core.options cimport none_missing, plain_sum
from core.schedule cimport Allowed, Plan, Schedule, Task, allowed_for_parts, prepare_part, run_part
from core.tiles cimport allocate_from
from loops.order.keys cimport (
    Keying, cell_offset, key_of, keying_for, keys_of, nodata_key, prepare_other_loop,
)
from loops.order.limits cimport MOST_CLASSES
from platform.interrupt cimport clear, count_work
from simd.vector cimport (
    LANES, LANE_BYTES, VECTOR_BYTES, i_all, i_and, i_equal, i_load_bytes, i_or, i_store_narrow,
    integer_t, v_load_before, v_load_lanes, v_store_lanes, vec,
)

cdef extern from "loops/order/class_counts.h" nogil:
    void keep_best "pp_keep_best"(
        int32_t* best, const int32_t* counts, int64_t length, int32_t classes, int32_t rank
    )

cdef struct Classes:
    int64_t cells, outputs
    integer_t* keys  # of the block's cells, densely
    integer_t* values  # the keys of the classes, in ascending order
    int count
    uint8_t* flags  # for each cell
    # For each output. A score is count * MOST_CLASSES + rank, where smaller classes rank higher.
    int32_t* counts
    int32_t* scores
    int64_t work


cdef uintptr_t allocate_classes(const Job* job, Classes* loop, uintptr_t scratch) noexcept nogil:
    loop.cells = job.outer * input_pixels(job) * job.inner
    loop.outputs = job.outer * output_pixels(job) * job.inner
    loop.keys = <integer_t*>allocate_from(&scratch, loop.cells * LANE_BYTES)
    loop.values = <integer_t*>allocate_from(&scratch, MOST_CLASSES * LANE_BYTES)
    loop.flags = <uint8_t*>allocate_from(&scratch, loop.cells)
    loop.counts = <int32_t*>allocate_from(&scratch, loop.outputs * sizeof(int32_t))
    loop.scores = <int32_t*>allocate_from(&scratch, loop.outputs * sizeof(int32_t))
    return scratch


cdef bint add_class(Classes* loop, integer_t key, int limit) noexcept nogil:
    """Lists a key unless it is listed already. Gives False if that would be more than `limit`."""
    cdef int later, place = 0
    while place < loop.count and loop.values[place] < key:
        place += 1
    if place < loop.count and loop.values[place] == key:
        return True
    if loop.count == limit:
        return False
    for later in range(loop.count, place, -1):
        loop.values[later] = loop.values[later - 1]
    loop.values[place] = key
    loop.count += 1
    return True


cdef bint list_row(Classes* loop, const integer_t* keys, int64_t length, int limit) noexcept nogil:
    """Lists the classes in a row of keys. Gives False as soon as there are more than `limit`."""
    cdef vec vector, known, everywhere = i_all(-1)
    cdef int64_t at = 0, lane
    cdef int number
    while at < length:
        at = max(min(at, length - LANES), 0)
        vector, known = v_load_lanes(keys + at), i_all(0)
        for number in range(loop.count):
            known = i_or(known, i_equal(vector, i_all(loop.values[number])))
        if memcmp(&known, &everywhere, VECTOR_BYTES):
            for lane in range(at, min(at + LANES, length)):
                if not add_class(loop, keys[lane], limit):
                    return False
        count_work(&loop.work, LANES + loop.count)
        at += LANES
    return True


cdef bint list_classes(
    const Job* job, const Operands* operands, Classes* loop, int limit
) noexcept nogil:
    """Writes the keys and lists their classes. Gives False if there are more than `limit`."""
    cdef Keying keying = keying_for(job)
    cdef const char* end = source_end(job, operands)
    cdef const char* cells
    cdef integer_t* keys = loop.keys
    cdef int64_t plane, depth, height, at, length = job.axes[2].length * job.inner
    loop.count = loop.work = 0
    for plane in range(job.outer):
        for depth in range(job.axes[0].length):
            for height in range(job.axes[1].length):
                cells = operands.source + cell_offset(job, plane, depth, height, 0) * LANE_BYTES
                at = 0
                while at < length:
                    vector = v_load_before(cells + at * LANE_BYTES, end)
                    v_store_lanes(keys + at, keys_of(keying, vector))
                    at += LANES
                if not list_row(loop, keys, length, limit):
                    return False
                keys += length
    return True


cdef void flag_class(Classes* loop, integer_t key, const uint8_t* presence) noexcept nogil:
    """Writes 1 for each cell of the class that is present, and 0 for the other cells."""
    cdef const integer_t* keys = loop.keys
    cdef uint8_t* flags = loop.flags
    cdef int64_t at = 0, cells = loop.cells
    cdef vec equal
    while at < cells:
        equal = i_and(i_equal(v_load_lanes(keys + at), i_all(key)), i_all(1))
        if presence != NULL:
            equal = i_and(equal, i_load_bytes(<const char*>presence + at))
        if LANE_BYTES == 1:
            v_store_lanes(flags + at, equal)
        else:
            i_store_narrow(<char*>flags + at, equal, 1)
        at += LANES
    count_work(&loop.work, cells)


cdef void write_modes(const Job* job, const Classes* loop, integer_t* modes) noexcept nogil:
    """Writes the class of each best score, or nodata where no cell was counted."""
    cdef integer_t by_rank[MOST_CLASSES]
    cdef integer_t nodata = <integer_t>job.missing.nodata
    cdef const int32_t* scores = loop.scores
    cdef int64_t at
    for at in range(loop.count):
        by_rank[MOST_CLASSES - 1 - at] = key_of(keying_for(job), loop.values[at])
    for at in range(loop.outputs):
        modes[at] = by_rank[scores[at] % MOST_CLASSES] if scores[at] >= MOST_CLASSES else nodata


cdef bint prepare_counting(Plan* part, const Job* job, Allowed allowed) noexcept nogil:
    """Prepares the sum of dense flags over the job's windows."""
    part.job = job[0]
    part.job.operation, part.job.options.average = SUM, plain_sum()
    part.job.source_type = part.job.cell_type = UINT8
    part.job.target_type, part.job.missing, part.job.has_presence = INT32, none_missing(), False
    memset(part.job.views, 0, sizeof(part.job.views))
    memset(part.job.pitches, 0, sizeof(part.job.pitches))
    return prepare_part(part, allowed)


cdef bint count_classes(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    """Writes the block's modes. Gives False if memory ran out."""
    cdef Operands arrays = operands[0]
    cdef Classes loop
    cdef Plan part
    cdef int number
    allocate_classes(job, &loop, <uintptr_t>task.scratch)
    if not list_classes(job, operands, &loop, schedule.form):
        return prepare_other_loop(&part, job, schedule) and run_part(&part, operands, task)
    if not prepare_counting(&part, job, allowed_for_parts(schedule)):
        return False
    arrays.source, arrays.target = <const char*>loop.flags, <char*>loop.counts
    # The last vector of counts runs past the outputs, and its scores must not overflow.
    clear(loop.counts + loop.outputs, VECTOR_BYTES)
    clear(loop.scores, loop.outputs * sizeof(int32_t) + VECTOR_BYTES)
    for number in range(loop.count):
        if job.missing.has_nodata and loop.values[number] == nodata_key(job):
            continue
        flag_class(&loop, loop.values[number], operands.presence if job.has_presence else NULL)
        if not run_part(&part, &arrays, task):
            return False
        keep_best(loop.scores, loop.counts, loop.outputs, MOST_CLASSES, MOST_CLASSES - 1 - number)
    write_modes(job, &loop, <integer_t*>operands.target)
    return True


cdef void run_class_counts(
    const Job* job, const Schedule* schedule, const Operands* operands, const Task* task
) noexcept nogil:
    if not count_classes(job, schedule, operands, task):
        report_fault(operands, NO_MEMORY)


cdef int64_t plan_class_counts "pp_plan_class_counts"(
    const Job* job, Schedule* schedule
) noexcept nogil:
    """The schedule's form is the most classes that the loop counts."""
    cdef Unit unit = Unit(ORDER_UNIT, LANES, False, False, False)
    cdef Classes loop
    cdef Plan other
    schedule.form = most_classes(job, unit, schedule.allowed.disabled_loops)
    schedule.run, schedule.scratch_bytes = run_class_counts, allocate_classes(job, &loop, 0)
    if prepare_other_loop(&other, job, schedule):
        schedule.more_bytes = other.schedule.scratch_bytes
    return 0
