# The optional members of a reducer that tracks no position, and has no use for NaN checks.
#
# A reducer includes this after its State and its `empty` and `combine`, or else defines them all.

from reducers.interface cimport ALIKE, ANYTHING
from simd.vector cimport FLOAT_LANES, vec


cdef inline bint needs_infos() noexcept nogil:
    """Whether `finish` reads its Infos. If it does not, the loops do not list them."""
    return True


cdef inline bint quick_fears_nan() noexcept nogil:
    """Whether a NaN spoils the QUICK versions. It must then raise the "invalid" flag."""
    return False


cdef inline bint is_associative() noexcept nogil:
    """Whether combining (a, b) with c gives the same bits as combining a with (b, c)."""
    return not FLOAT_LANES


cdef inline State shifted(State state, vec shift) noexcept nogil:
    """Gives the state with `shift` added to its positions."""
    return state


cdef inline State as_padding(State first_real) noexcept nogil:
    """Gives a state that changes nothing before `first_real`, even in the QUICK versions."""
    return empty(ANYTHING)


cdef inline State combine_unordered(State first, State second) noexcept nogil:
    """Combines two states whose order only their positions tell."""
    return combine(first, second, ALIKE)


cdef inline bint hides_order(State state) noexcept nogil:
    """Whether lane 0 may be the wrong one of a +0 and a -0, after combine_unordered."""
    return False
