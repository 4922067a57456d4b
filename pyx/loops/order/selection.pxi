# The quantile of one window's keys, by radix selection.
#
# It counts the keys by the leading bits of their range, and keeps the bucket that holds the rank.
# Each round uses up 8 bits or more, so no data makes it slow.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from loops.order.sorting cimport DIGIT_BITS, bit_length
from platform.interrupt cimport CELLS_PER_CHECKPOINT, checkpoint
from simd.vector cimport (
    LANES, i_all, i_first, integer_t, v_highest, v_load_lanes, v_max, v_min, v_store_lanes, vec,
)

# From loops/order/window_keys.pxi: Gathered


cdef void find_range(integer_t* keys, int64_t count, integer_t* ends) noexcept nogil:
    """Writes the least key to ends[0] and the greatest to ends[1].

    It overwrites a vector's worth after the keys.
    """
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
    """Writes the key of this rank to found[0], and that of the next to found[1].

    It overwrites the keys.
    """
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
