"""A radix sort on the leading bits of the keys' range, and then within each run that they tie.

Each level uses up at least 12 bits, so the time is linear for any keys.
"""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from loops.order.sorting cimport DIGIT_BITS, bit_length
from platform.interrupt cimport CELLS_PER_CHECKPOINT, checkpoint

cdef enum:
    LONGEST_INSERTION = 24


cdef void insert_each(const int64_t* keys, uint64_t* order, int64_t count) noexcept nogil:
    """Sorts a short run of indices by insertion."""
    cdef int64_t at, place
    cdef uint64_t entry
    for at in range(1, count):
        entry, place = order[at], at
        while place and keys[<uint32_t>order[place - 1]] > keys[<uint32_t>entry]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = entry


cdef void sort_by_digit(
    const uint64_t* order, uint64_t* sorted, int64_t count, uint32_t* counters, int shift, int bits
) noexcept nogil:
    """Moves the entries to `sorted` in the order of one digit, whose counts are in `counters`."""
    cdef uint32_t total = 0, last_digit = (1 << bits) - 1, digit
    cdef int64_t at
    for digit in range(last_digit + 1):
        counters[digit], total = total, total + counters[digit]
    for at in range(count):
        digit = order[at] >> shift & last_digit
        sorted[counters[digit]] = order[at]
        counters[digit] += 1
        if at % CELLS_PER_CHECKPOINT == CELLS_PER_CHECKPOINT - 1:
            checkpoint()


cdef void sort_run(
    const int64_t* keys, uint64_t* order, uint64_t* spare, int64_t count, uint32_t* counters
) noexcept nogil:
    """Sorts a run of indices by their keys.

    Each entry's upper half holds its key's leading bits meanwhile.
    """
    cdef int64_t at, first = 0, least = INT64_MAX, greatest = INT64_MIN
    if count <= LONGEST_INSERTION:
        insert_each(keys, order, count)
        return
    for at in range(count):
        least = min(least, keys[<uint32_t>order[at]])
        greatest = max(greatest, keys[<uint32_t>order[at]])
    cdef int width = bit_length(<uint64_t>greatest - <uint64_t>least)
    cdef int bits = min(bit_length(count) - 1, <int>DIGIT_BITS), sorted = min(width, 3 * bits, 32)
    cdef int passes = (sorted + bits - 1) // bits, number
    if not passes:
        return
    bits = (sorted + passes - 1) // passes
    cdef uint64_t leading, last_digit = (1 << bits) - 1
    memset(counters, 0, (passes << bits) * sizeof(uint32_t))
    for at in range(count):
        leading = (<uint64_t>keys[<uint32_t>order[at]] - <uint64_t>least) >> (width - sorted)
        order[at] = leading << 32 | <uint32_t>order[at]
        for number in range(passes):
            counters[(number << bits) + (leading >> number * bits & last_digit)] += 1
    for number in range(passes):
        sort_by_digit(
            spare if number % 2 else order, order if number % 2 else spare, count,
            counters + (number << bits), 32 + number * bits, bits,
        )
    if passes % 2:
        memcpy(order, spare, count * sizeof(uint64_t))
    if sorted < width:
        for at in range(1, count + 1):
            if at == count or order[at] >> 32 != order[first] >> 32:
                if at - first > 1:
                    sort_run(keys, order + first, spare, at - first, counters)
                first = at
            if at % CELLS_PER_CHECKPOINT == 0:
                checkpoint()


cdef public void pp_sort_indices(
    const int64_t* keys, uint64_t* order, uint64_t* spare, int64_t count, uint32_t* counters
) noexcept nogil:
    cdef int64_t at
    for at in range(count):
        order[at] = at
    sort_run(keys, order, spare, count, counters)
