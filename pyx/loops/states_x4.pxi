# Four states side by side. A loop of unknown length that handles four at once shares its overhead
# between them, and unlike an array they stay in registers.

cdef struct Quad:
    State first, second, third, fourth


cdef inline Quad get_quad(const vec* states, int64_t step) noexcept nogil:
    return Quad(
        get_state(states, 0), get_state(states, step),
        get_state(states, 2 * step), get_state(states, 3 * step),
    )


cdef inline void put_quad(vec* states, int64_t step, Quad quad) noexcept nogil:
    put_state(states, 0, quad.first)
    put_state(states, step, quad.second)
    put_state(states, 2 * step, quad.third)
    put_state(states, 3 * step, quad.fourth)


cdef inline Quad join_quads(Quad earlier, Quad later, bint quick) noexcept nogil:
    return Quad(
        join(earlier.first, later.first, quick), join(earlier.second, later.second, quick),
        join(earlier.third, later.third, quick), join(earlier.fourth, later.fourth, quick),
    )
