# A reducer's states in scratch, where each takes only the vectors that it uses.
#
# The operation that includes a loop has cimported its reducer under the name `reducer`.
#
# A State is a struct of nothing but vectors, and the first state_vectors() of them are in use. So a
# loop may view a State as an array of vectors, as in (<vec*>&state)[part]. That is how it stores,
# shuffles and transposes the states of any reducer. No other struct is indexed in this way.

from libc.stdint cimport int64_t, uint64_t

from reducers.interface cimport ALIKE, ANYTHING, QUICK, Infos, no_infos
from simd.vector cimport LANES, VECTOR_BYTES, i_all, i_first, i_set, v_copy, vec

ctypedef reducer.State State


cdef inline int64_t state_vectors() noexcept nogil:
    return reducer.state_vectors()


cdef inline int64_t state_bytes() noexcept nogil:
    return state_vectors() * VECTOR_BYTES


cdef inline State get_state(const vec* states, int64_t at) noexcept nogil:
    """Reads state number `at` from a row of states in memory."""
    cdef State state = reducer.empty(ANYTHING)
    v_copy(<vec*>&state, states + at * state_vectors(), state_vectors())
    return state


cdef inline void put_state(vec* states, int64_t at, State state) noexcept nogil:
    v_copy(states + at * state_vectors(), <vec*>&state, state_vectors())


cdef inline void put_lane(vec* states, uint64_t lane, State state) noexcept nogil:
    """Copies the first lane of `state` into one lane of a row of states.

    The lanes count on from each state to the next.
    """
    cdef int part
    states += lane // LANES * state_vectors()
    for part in range(state_vectors()):
        i_set(states + part, lane % LANES, i_first((<vec*>&state)[part]))


cdef inline void empty_states(vec* states, int64_t count) noexcept nogil:
    cdef int64_t at
    for at in range(count):
        put_state(states, at, reducer.empty(ANYTHING))


cdef inline State load_all(
    const reducer.Constants* constants, vec cells, vec position
) noexcept nogil:
    """Gives the state of one cell in each lane, where all the lanes are valid."""
    return reducer.load(constants, cells, position, i_all(-1), ANYTHING)


cdef inline State combine_alike(State earlier, State later, bint quick) noexcept nogil:
    """Combines two states of which the earlier is empty only where the later is empty too."""
    return reducer.combine(earlier, later, QUICK if quick else ALIKE)


cdef inline State quick_combine(State earlier, State later) noexcept nogil:
    return reducer.combine(earlier, later, QUICK)


cdef inline Infos infos_at(const Infos* infos) noexcept nogil:
    """Reads a table's entry, unless the reducer needs no such table and so none was written."""
    return infos[0] if reducer.needs_infos() else no_infos()
