"""The counts of a window's values in a tournament, whose root is the mode.

Each node holds a count, and below it the complement of what breaks a tie, so the greatest wins.
The leaves start at the number of values.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef inline void count_in_tournament(
    uint64_t* tree, uint64_t leaf, uint32_t tie, bint enters
) noexcept nogil:
    """Counts a cell that enters or leaves the window. Of equal counts, the least `tie` wins."""
    cdef uint64_t node = leaf
    if enters:
        tree[node] = ((tree[node] >> 32) + 1) << 32 | ~tie
    else:
        tree[node] -= <uint64_t>1 << 32
    while node > 1 and tree[node // 2] != max(tree[node], tree[node ^ 1]):
        tree[node // 2] = max(tree[node], tree[node ^ 1])
        node //= 2


cdef inline int64_t winning_tie(const uint64_t* tree) noexcept nogil:
    """Gives what breaks the winner's ties, or -1 if the window is empty."""
    return <int64_t><uint32_t>~tree[1] if tree[1] >> 32 else -1
