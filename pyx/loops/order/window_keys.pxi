# A copy of one window's keys, and the two ways to find its result: selection.pxi and tally.pxi.

from libc.stdint cimport int64_t, uint32_t, uintptr_t

from core.tiles cimport allocate_from
from loops.order.sorting cimport SORT_COUNTERS, bit_length
from simd.vector cimport LANE_BYTES, integer_t

cdef enum:
    MOST_KEY_BITS = 16  # of the number of keys in a table, which is half full at most
    PROBES_PER_KEY = 4

# A slot of the hash table. It is free while its count is 0.
cdef struct Entry:
    integer_t key
    uint32_t count

cdef struct Gathered:
    integer_t* keys
    uint32_t* counters
    int table_bits
    Entry* table
    uint32_t* used  # the entries of the table that are in use

include "loops/order/selection.pxi"
include "loops/order/tally.pxi"


cdef uintptr_t allocate_gathered(
    Gathered* loop, int64_t count, bint for_mode, uintptr_t scratch
) noexcept nogil:
    """Allocates for up to `count` keys. A mode's table is yet to be cleared."""
    loop.keys = <integer_t*>allocate_from(&scratch, count * LANE_BYTES)
    loop.counters = <uint32_t*>allocate_from(&scratch, SORT_COUNTERS * sizeof(uint32_t))
    if for_mode:
        loop.table_bits = min(bit_length(count), 8 * LANE_BYTES, <int>MOST_KEY_BITS) + 1
        loop.table = <Entry*>allocate_from(&scratch, sizeof(Entry) << loop.table_bits)
        loop.used = <uint32_t*>allocate_from(&scratch, sizeof(uint32_t) << loop.table_bits)
    return scratch
