"""A set of ranks as bits, under two levels that say which words have any."""

from libc.stdint cimport int64_t, uint64_t

from loops.order.sorting cimport leading_zeros, trailing_zeros

cdef enum:
    LEVELS = 3

cdef struct RankSet:
    uint64_t* words[3]
    int64_t cursor, below  # a rank near the last one found, and how many in the set are below it


cdef inline int64_t words_in(int64_t ranks, int level) noexcept nogil:
    """Gives the words that one level needs for so many ranks."""
    return (ranks >> 6 * (level + 1)) + 2


cdef inline void add_rank(RankSet* ranks, uint64_t rank) noexcept nogil:
    cdef int level
    ranks.below += <int64_t>rank < ranks.cursor
    for level in range(LEVELS):
        ranks.words[level][rank >> 6] |= <uint64_t>1 << (rank & 63)
        rank >>= 6


cdef inline void remove_rank(RankSet* ranks, uint64_t rank) noexcept nogil:
    cdef uint64_t word = 0
    cdef int level
    ranks.below -= <int64_t>rank < ranks.cursor
    for level in range(LEVELS):
        word = ranks.words[level][rank >> 6] & ~(<uint64_t>(word == 0) << (rank & 63))
        ranks.words[level][rank >> 6] = word
        rank >>= 6


cdef inline uint64_t first_from(const RankSet* ranks, uint64_t rank) noexcept nogil:
    """Gives the least member from `rank` up. There must be one."""
    cdef uint64_t word = ranks.words[0][rank >> 6] >> (rank & 63)
    cdef int level = 0
    while not word:
        rank = (rank >> 6) + 1 if level < LEVELS - 1 else (rank | 63) + 1
        level = min(level + 1, LEVELS - 1)
        word = ranks.words[level][rank >> 6] >> (rank & 63)
    rank += trailing_zeros(word)
    for level in range(level - 1, -1, -1):
        rank = rank << 6 | trailing_zeros(ranks.words[level][rank])
    return rank


cdef inline uint64_t last_until(const RankSet* ranks, uint64_t rank) noexcept nogil:
    """Gives the greatest member from `rank` down. There must be one."""
    cdef uint64_t word = ranks.words[0][rank >> 6] << (~rank & 63)
    cdef int level = 0
    while not word:
        rank = (rank >> 6) - 1 if level < LEVELS - 1 else (rank & ~<uint64_t>63) - 1
        level = min(level + 1, LEVELS - 1)
        word = ranks.words[level][rank >> 6] << (~rank & 63)
    rank -= leading_zeros(word)
    for level in range(level - 1, -1, -1):
        rank = rank << 6 | (63 - leading_zeros(ranks.words[level][rank]))
    return rank


cdef inline int64_t find_rank(RankSet* ranks, int64_t smaller) noexcept nogil:
    """Gives the member that has `smaller` members below it, and moves the cursor there.

    It takes a step for each member on the way, so it is quick when the window has changed little.
    """
    if ranks.below > smaller:
        while ranks.below > smaller:
            ranks.cursor, ranks.below = last_until(ranks, ranks.cursor - 1), ranks.below - 1
        return ranks.cursor
    ranks.cursor = first_from(ranks, ranks.cursor)
    while ranks.below < smaller:
        ranks.cursor, ranks.below = first_from(ranks, ranks.cursor + 1), ranks.below + 1
    return ranks.cursor
