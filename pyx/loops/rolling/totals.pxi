# The states of a series' blocks in a segment tree, which gives that of any range of blocks.
#
# Its sums are pairwise, so they stay accurate however long the range. A block's head is its first
# few cells.

from libc.stdint cimport int64_t

from platform.interrupt cimport count_work
from reducers.interface cimport ANYTHING
from simd.vector cimport i_all, i_first, integer_t, vec

# From loops/states.pxi: State, get_state, put_state, state_vectors

cdef struct Totals:
    # Node n joins 2n and 2n + 1. The blocks start at `count`, and their heads at twice that.
    integer_t* nodes
    bint channels  # or else all lanes are alike, and only one is kept
    int64_t first, count  # the blocks that have real cells


cdef inline State get_total(const Totals* totals, int64_t node) noexcept nogil:
    cdef State state = reducer.empty(ANYTHING)
    cdef int part
    if totals.channels:
        return get_state(<vec*>totals.nodes, node)
    for part in range(state_vectors()):
        (<vec*>&state)[part] = i_all(totals.nodes[node * state_vectors() + part])
    return state


cdef inline void put_total(const Totals* totals, int64_t node, State state) noexcept nogil:
    cdef int part
    if totals.channels:
        put_state(<vec*>totals.nodes, node, state)
        return
    for part in range(state_vectors()):
        totals.nodes[node * state_vectors() + part] = i_first((<vec*>&state)[part])


cdef void join_blocks(const Totals* totals) noexcept nogil:
    """Fills in the tree's inner nodes from the blocks' states."""
    cdef int64_t node, work = 0
    put_total(totals, 0, reducer.empty(ANYTHING))
    for node in range(totals.count - 1, 0, -1):
        count_work(&work, 1)
        earlier, later = get_total(totals, 2 * node), get_total(totals, 2 * node + 1)
        put_total(totals, node, reducer.combine(earlier, later, ANYTHING))


cdef State total_of(const Totals* totals, int64_t first, int64_t stop) noexcept nogil:
    """Gives the state of the blocks from `first` to `stop`, with the head of the next block."""
    cdef State earlier = reducer.empty(ANYTHING), later = earlier
    stop -= totals.first
    if 0 <= stop < totals.count:
        later = get_total(totals, 2 * totals.count + stop)
    first = max(first - totals.first, 0) + totals.count
    stop = min(stop, totals.count) + totals.count
    while first < stop:
        # Node 0 is empty. Branches here could not be foreseen.
        earlier = reducer.combine(earlier, get_total(totals, first & -(first & 1)), ANYTHING)
        later = reducer.combine(get_total(totals, (stop - 1) & -(stop & 1)), later, ANYTHING)
        first, stop = (first + 1) >> 1, stop >> 1
    return reducer.combine(earlier, later, ANYTHING)
