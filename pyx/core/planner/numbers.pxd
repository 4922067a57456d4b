"""Convert between a caller's numbers and the bits of cells."""

from libc.math cimport fabs, isinf
from libc.stdint cimport int64_t, uint64_t

from core.bits cimport bits_of, value_of
from core.cells cimport BOOL, UINT64, is_floating, limit_of, wide
from core.planner.planner cimport NO_NUMBER, REAL_NUMBER, WHOLE_NUMBER, Number


cdef inline Number no_number() noexcept nogil:
    return Number(NO_NUMBER, 0, 0)


cdef inline Number number_of(int64_t bits, int type) noexcept nogil:
    if is_floating(type):
        return Number(REAL_NUMBER, 0, value_of(bits, type))
    return Number(WHOLE_NUMBER, <wide><uint64_t>bits if type == UINT64 else <wide>bits, 0)


cdef inline bint convert_number(Number number, int type, int64_t* bits) noexcept nogil:
    """Writes the bits of `number` as a cell of `type`, and gives whether that type can hold it.

    A floating type takes its nearest value, but not an infinity for a finite number. An integer
    type takes only a number that it holds exactly.
    """
    cdef double real = number.real if number.kind == REAL_NUMBER else <double>number.whole
    if is_floating(type):
        bits[0] = bits_of(real, type)
        return isinf(real) or not isinf(value_of(bits[0], type))
    if number.kind == REAL_NUMBER:
        if not fabs(real) < 1e30 or <double><wide>real != real:
            return False
        number.whole = <wide>real
    bits[0] = <int64_t>number.whole
    if type == BOOL:
        return 0 <= number.whole <= 1
    return <wide>limit_of(type, False) <= number.whole < <wide>limit_of(type, True)
