"""The counts of the labels in one window after another, for mode pyramids.

A window's mode cannot be told from the modes of its parts, but it can from their counts. The counts
of all windows lie in one growing list. A hash table finds a label among those of the current one.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport calloc, free, realloc

cdef struct LabelCount:
    int64_t label  # the bits of a cell, as in core/bits.pxd
    int64_t count
    int64_t last  # the C-order position in x of its last cell, which settles ties="first"

cdef struct Tally:
    LabelCount* counts
    int64_t size, capacity
    int64_t first  # the current window's first entry in `counts`
    # Each slot has 1 more than the number of an entry. One of an earlier window is free, so the
    # table is never cleared.
    int64_t* slots
    int slot_bits
    bint out_of_memory


cdef inline void free_tally(Tally* tally) noexcept nogil:
    free(tally.counts)
    free(tally.slots)


cdef inline int64_t* slot_of(const Tally* tally, int64_t label) noexcept nogil:
    """The slot that names the label's entry, or the free one in which it belongs."""
    cdef uint64_t mixed = <uint64_t>label * 0x9E3779B97F4A7C15ULL
    cdef uint64_t at = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15ULL >> (64 - tally.slot_bits)
    while tally.slots[at] > tally.first and tally.counts[tally.slots[at] - 1].label != label:
        at = (at + 1) & ((<uint64_t>1 << tally.slot_bits) - 1)
    return &tally.slots[at]


cdef inline bint grow_counts(Tally* tally) noexcept nogil:
    cdef int64_t capacity = 2 * tally.capacity + 1024
    cdef LabelCount* counts = <LabelCount*>realloc(tally.counts, capacity * sizeof(LabelCount))
    if counts == NULL:
        return False
    tally.counts, tally.capacity = counts, capacity
    return True


cdef inline bint grow_slots(Tally* tally) noexcept nogil:
    cdef int64_t at
    free(tally.slots)
    tally.slot_bits = max(tally.slot_bits + 2, 8)
    tally.slots = <int64_t*>calloc(<size_t>1 << tally.slot_bits, sizeof(int64_t))
    if tally.slots == NULL:
        return False
    for at in range(tally.first, tally.size):
        slot_of(tally, tally.counts[at].label)[0] = at + 1
    return True


cdef inline bint make_space(Tally* tally) noexcept nogil:
    """Makes sure that one more entry fits, and leaves the table at most half full."""
    if tally.out_of_memory or (tally.size == tally.capacity and not grow_counts(tally)):
        return False
    return 2 * (tally.size - tally.first + 1) <= <int64_t>1 << tally.slot_bits or grow_slots(tally)


cdef inline void add_count(Tally* tally, LabelCount added) noexcept nogil:
    """Adds cells of one label to the current window."""
    if not make_space(tally):
        tally.out_of_memory = True
        return
    cdef int64_t* slot = slot_of(tally, added.label)
    cdef LabelCount* entry
    if slot[0] > tally.first:
        entry = &tally.counts[slot[0] - 1]
        entry.count += added.count
        entry.last = max(entry.last, added.last)
    else:
        tally.counts[tally.size] = added
        tally.size += 1
        slot[0] = tally.size
