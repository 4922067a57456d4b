# Four states side by side. A loop of unknown length that handles four at once shares its overhead
# between them, and unlike an array they stay in registers.

from libc.stdint cimport int64_t

from simd.vector cimport vec

# From loops/states.pxi: State, combine_alike, get_state, put_state

cdef struct StateX4:
    State first, second, third, fourth


cdef inline StateX4 get_x4(const vec* states, int64_t step) noexcept nogil:
    """Reads four states that lie `step` states apart. A step of 0 reads one state four times."""
    return StateX4(
        get_state(states, 0), get_state(states, step),
        get_state(states, 2 * step), get_state(states, 3 * step),
    )


cdef inline void put_x4(vec* states, int64_t step, StateX4 four) noexcept nogil:
    put_state(states, 0, four.first)
    put_state(states, step, four.second)
    put_state(states, 2 * step, four.third)
    put_state(states, 3 * step, four.fourth)


cdef inline StateX4 combine_x4(StateX4 earlier, StateX4 later, bint quick) noexcept nogil:
    earlier.first = combine_alike(earlier.first, later.first, quick)
    earlier.second = combine_alike(earlier.second, later.second, quick)
    earlier.third = combine_alike(earlier.third, later.third, quick)
    earlier.fourth = combine_alike(earlier.fourth, later.fourth, quick)
    return earlier
