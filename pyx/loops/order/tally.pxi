# The mode of one window's keys, from a hash table of their counts.
#
# If the keys are too many for the table, or collide too often, it sorts them instead.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from core.schedule cimport Task, more_scratch
from loops.order.sorting cimport sort_indices
from platform.interrupt cimport CELLS_PER_CHECKPOINT, checkpoint, count_work
from simd.vector cimport integer_t

# From loops/order/window_keys.pxi: PROBES_PER_KEY, Entry, Gathered


cdef bint tally_keys(
    const Gathered* loop, int64_t count, bint first_tie, integer_t* mode
) noexcept nogil:
    """Writes the commonest key to `mode`, and leaves the table empty again.

    Gives False if the table filled up, or the keys collided too often.
    """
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
    """Writes the commonest key to `mode`, by sorting the keys. Gives False if memory ran out."""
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
