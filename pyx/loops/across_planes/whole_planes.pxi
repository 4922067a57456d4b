# One window over each small plane, for sums. Their order is free, so each plane is added along its
# length first, which leaves one square to transpose.

from libc.stdint cimport int64_t

from platform.compiler cimport PREFETCH_BYTES, prefetch
from reducers.interface cimport ANYTHING, QUICK, Infos, Result
from simd.vector cimport (
    CELL_BYTES, LANES, LANE_LEVELS, i_all, i_leading, i_not, v_load, v_transpose, vec,
)

# From loops/states.pxi: State, get_state, put_state, quick_combine


cdef inline State add_plane(
    const reducer.Constants* constants, const char* plane, int64_t cells, int64_t whole, vec rest,
    int promise,
) noexcept nogil:
    """Adds a plane's cells lane by lane.

    It reads `whole` vectors, and a last one that overlaps them, of which only the lanes flagged in
    `rest` count.
    """
    cdef const char* last = plane + (cells - LANES) * CELL_BYTES
    cdef State state = reducer.load(constants, v_load(last), i_all(0), rest, promise)
    cdef int64_t _vector
    prefetch(last + 2 * PREFETCH_BYTES)
    for _vector in range(whole):
        prefetch(plane + 2 * PREFETCH_BYTES)
        state = quick_combine(
            state, reducer.load(constants, v_load(plane), i_all(0), i_all(-1), promise)
        )
        plane += LANES * CELL_BYTES
    return state


cdef Result add_whole_planes(
    const reducer.Constants* shared, const char* planes, int64_t cells, const Infos* columns,
    const Infos* rows, bint careful,
) noexcept nogil:
    """Gives the results of LANES planes, one in each lane."""
    cdef reducer.Constants constants = shared[0]
    cdef int64_t whole = (cells - 1) // LANES
    cdef vec rest = i_not(i_leading(LANES * (whole + 1) - cells))
    cdef vec totals[LANES]
    cdef State state
    cdef int lane, level
    for lane in range(LANES):
        if careful:
            state = add_plane(&constants, planes, cells, whole, rest, ANYTHING)
        else:
            state = add_plane(&constants, planes, cells, whole, rest, QUICK)
        put_state(totals, lane, state)
        planes += cells * CELL_BYTES
    v_transpose(totals)
    for level in range(1, LANE_LEVELS + 1):
        for lane in range(LANES >> level):
            state = get_state(totals, lane + (LANES >> level))
            put_state(totals, lane, quick_combine(get_state(totals, lane), state))
    return reducer.finish(&constants, get_state(totals, 0), columns[0], rows[0], ANYTHING)
