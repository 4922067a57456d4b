# A reducer's states in rows of lanes, from which a vector may be read at any lane.
#
# Each vector of a state has a row of its own, and those rows lie `pitch` lanes apart. states.pxi
# has the other way to store states, which keeps the vectors of a state together.

from libc.stdint cimport int64_t

from reducers.interface cimport ANYTHING
from simd.vector cimport lane_t, v_load_lanes, v_store_lanes, vec

# From loops/states.pxi: State, state_vectors


cdef inline State get_lanes(const lane_t* first, int64_t pitch) noexcept nogil:
    cdef State state = reducer.empty(ANYTHING)
    cdef int part
    for part in range(state_vectors()):
        (<vec*>&state)[part] = v_load_lanes(first + part * pitch)
    return state


cdef inline void put_lanes(lane_t* first, int64_t pitch, State state) noexcept nogil:
    cdef int part
    for part in range(state_vectors()):
        v_store_lanes(first + part * pitch, (<vec*>&state)[part])
