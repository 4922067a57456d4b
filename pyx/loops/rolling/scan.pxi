# The suffixes of one block and the prefixes of another, and the windows that they make.
#
# A block is transposed, so that each lane runs along a stretch of its own. What the other lanes'
# stretches add to a window is the same for a whole stretch, and so is found once.

from libc.stdint cimport int64_t

from platform.compiler cimport prefetch, unlikely
from reducers.interface cimport ANYTHING
from simd.vector cimport (
    CELL_BYTES, LANES, LANE_LEVELS, copy_within, i_add, i_all, i_and, i_equal, i_leading,
    i_multiply, i_not, i_ramp, v_load, v_select, v_swap, v_transpose, vec,
)

# From loops/states.pxi: State, empty_states, get_state, load_all, put_state, state_vectors

cdef struct Scan:
    reducer.Constants constants
    int64_t length  # of the series
    int64_t pitch  # cells in a stretch, and so states in a block
    char* buffer  # for a block that reaches past the series
    vec* suffixes
    vec* prefixes


cdef inline State in_order(State passed, State state, bint upward) noexcept nogil:
    """Combines what a scan has passed with its next state, with the earlier cells first."""
    if upward:
        return reducer.combine(passed, state, ANYTHING)
    return reducer.combine(state, passed, ANYTHING)


cdef inline void scan(
    const Scan* shared, const char* series, int64_t first, const char* wanted, bint upward
) noexcept nogil:
    """Writes the prefixes of the block from cell `first` if `upward`, and otherwise its suffixes.

    Each covers only its own lane's stretch. Meanwhile it prefetches a block's worth of cells from
    `wanted`.
    """
    cdef Scan loop = shared[0]
    cdef int64_t pitch = loop.pitch, block = pitch * LANES, square, at, lane
    cdef int64_t low_lane = 0, high_lane = 0
    cdef int64_t low = max(-first, 0), high = min(loop.length - first, block)
    cdef const char* cells = series + first * CELL_BYTES
    cdef const char* next_block = cells + block * CELL_BYTES
    cdef vec* states = loop.prefixes if upward else loop.suffixes
    cdef vec starts = i_add(i_multiply(i_ramp(), i_all(pitch)), i_all(first)), position, valid
    cdef vec rows[LANES]
    cdef State state, passed = reducer.empty(ANYTHING)
    cdef bint clipped = high - low < block
    if high <= low:
        empty_states(states, pitch)
        return
    if clipped:
        cells = copy_within(
            loop.buffer, cells, block * CELL_BYTES, cells + low * CELL_BYTES,
            cells + high * CELL_BYTES,
        )
        low_lane, low, high_lane, high = low // pitch, low % pitch, high // pitch, high % pitch
    for square in range(pitch // LANES):
        first = square * LANES if upward else pitch - (square + 1) * LANES
        for lane in range(LANES):
            if lane * LANES * CELL_BYTES % 64 == 0:
                prefetch(next_block + (square * LANES + lane) * LANES * CELL_BYTES)
                prefetch(wanted + (square * LANES + lane) * LANES * CELL_BYTES)
            rows[lane] = v_load(cells + (lane * pitch + first) * CELL_BYTES)
        v_transpose(rows)
        for lane in range(LANES):
            at = first + (lane if upward else LANES - 1 - lane)
            position = i_add(starts, i_all(at))
            state = load_all(&loop.constants, rows[at - first], position)
            if unlikely(clipped):
                valid = i_leading(high_lane + (at < high))
                valid = i_and(valid, i_not(i_leading(low_lane + (at < low))))
                state = reducer.load(&loop.constants, rows[at - first], position, valid, ANYTHING)
            passed = in_order(passed, state, upward)
            put_state(states, at, passed)


cdef inline State other_stretches(State totals, bint upward) noexcept nogil:
    """Gives each lane the total of all the lanes below it if `upward`, and otherwise of those
    above.
    """
    cdef State others = reducer.empty(ANYTHING), nothing = others, passed = totals
    cdef vec takes
    cdef int level, part
    for level in range(LANE_LEVELS):
        takes = i_equal(i_and(i_ramp(), i_all(1 << level)), i_all(1 << level if upward else 0))
        for part in range(state_vectors()):
            (<vec*>&passed)[part] = v_select(
                takes, v_swap((<vec*>&totals)[part], 1 << level), (<vec*>&nothing)[part]
            )
        others, totals = in_order(passed, others, upward), in_order(passed, totals, upward)
        for part in range(state_vectors()):
            (<vec*>&totals)[part] = v_select(
                takes, (<vec*>&totals)[part], v_swap((<vec*>&totals)[part], 1 << level)
            )
    return others


cdef void join_scans(const Scan* shared, State between, vec* windows) noexcept nogil:
    """Combines each suffix, the state `between` and each prefix, and writes the windows in their
    order.
    """
    cdef Scan loop = shared[0]
    cdef int64_t squares = loop.pitch // LANES, square, lane, at
    cdef vec rows[LANES]
    cdef int part
    between = reducer.combine(
        other_stretches(get_state(loop.suffixes, 0), False), between, ANYTHING
    )
    between = reducer.combine(
        between, other_stretches(get_state(loop.prefixes, loop.pitch - 1), True), ANYTHING
    )
    for square in range(squares):
        for part in range(state_vectors()):
            for lane in range(LANES):
                at = square * LANES + lane
                state = reducer.combine(get_state(loop.suffixes, at), between, ANYTHING)
                state = reducer.combine(state, get_state(loop.prefixes, at), ANYTHING)
                rows[lane] = (<vec*>&state)[part]
            v_transpose(rows)
            for lane in range(LANES):
                windows[(lane * squares + square) * state_vectors() + part] = rows[lane]
