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
    cdef int64_t at, first = 0
    cdef uint64_t entry
    for digit in range(last_digit + 1):
        counters[digit], total = total, total + counters[digit]
    while first < count:
        for at in range(first, min(first + CELLS_PER_CHECKPOINT, count)):
            entry = order[at]
            digit = entry >> shift & last_digit
            total = counters[digit]
            sorted[total], counters[digit] = entry, total + 1
        first += CELLS_PER_CHECKPOINT
        if first < count:
            checkpoint()


cdef inline int digit_bits_for(int64_t count) noexcept nogil:
    return max(min(bit_length(count) - 1, <int>DIGIT_BITS), 1)


cdef inline void count_digits(
    const uint64_t* order, int64_t count, uint32_t* counters, int bits, int passes
) noexcept nogil:
    cdef uint64_t leading, last_digit = (1 << bits) - 1
    cdef int64_t at
    cdef int number
    for at in range(count):
        leading = order[at] >> 32
        for number in range(passes):
            counters[(number << bits) + (leading >> number * bits & last_digit)] += 1


cdef public uint64_t* pp_sort_entries(
    uint64_t* order, uint64_t* spare, int64_t count, int width, uint32_t* counters
) noexcept nogil:
    cdef int bits = max(digit_bits_for(count), (width + 2) // 3), number
    cdef int passes = (width + bits - 1) // bits
    if not passes:
        return order
    bits = (width + passes - 1) // passes
    memset(counters, 0, (passes << bits) * sizeof(uint32_t))
    if passes == 1:
        count_digits(order, count, counters, bits, 1)
    elif passes == 2:
        count_digits(order, count, counters, bits, 2)
    else:
        count_digits(order, count, counters, bits, 3)
    for number in range(passes):
        sort_by_digit(order, spare, count, counters + (number << bits), 32 + number * bits, bits)
        order, spare = spare, order
    return order


cdef void sort_run(
    const int64_t* keys, uint64_t* order, uint64_t* spare, int64_t count, uint32_t* counters
) noexcept nogil:
    """Sorts a run of indices by their keys.

    Each entry's upper half holds its key's leading bits meanwhile.
    """
    cdef int64_t at, first = 0, least = INT64_MAX, greatest = INT64_MIN
    cdef uint64_t leading
    if count <= LONGEST_INSERTION:
        insert_each(keys, order, count)
        return
    for at in range(count):
        least = min(least, keys[<uint32_t>order[at]])
        greatest = max(greatest, keys[<uint32_t>order[at]])
    cdef int width = bit_length(<uint64_t>greatest - <uint64_t>least)
    cdef int sorted = min(width, 3 * digit_bits_for(count), 32)
    for at in range(count if width else 0):
        leading = (<uint64_t>keys[<uint32_t>order[at]] - <uint64_t>least) >> (width - sorted)
        order[at] = leading << 32 | <uint32_t>order[at]
    if pp_sort_entries(order, spare, count, sorted, counters) == spare:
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
