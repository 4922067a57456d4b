"""The reducer of a variance: counts, means and squared deviations, merged in pairs.

The merge is that of Chan, Golub and LeVeque. It never subtracts sums, so a result is not negative,
is exactly 0 on equal cells, and owes nothing to any cell outside its window.

A float64 mean would round away the differences between large 64-bit integers. So their state has an
origin near its first cell, from which the mean is measured.
"""

from libc.stdint cimport INT64_MIN

from core.cells cimport FLOAT64, is_unsigned
from core.job cimport Job
from reducers.interface cimport Infos, Result
from reducers.presence cimport Presence, filled, is_present, presence_for
from simd.vector cimport (
    CELL_TYPE, LOADS_BITS, i_all, i_and, i_equal, i_not, v_above, v_add, v_all, v_divide, v_max,
    v_multiply, v_select, v_sqrt, v_subtract, vec,
)

cdef extern from "reducers/wide_cells.h" nogil:
    void split_integers "pp_split_integers"(vec cells, vec sign, vec* nearest, vec* rest)

cdef struct State:
    vec count, mean, squares
    vec origin  # only for 64-bit integers

cdef struct Constants:
    Presence presence
    vec ddof
    vec cell_scale, scale  # 1, unless the job is an overflow pass: see loops/overflow.pxi
    vec sign, has_nodata, nodata  # for 64-bit integers, as bits
    bint root


cdef inline int state_vectors() noexcept nogil:
    return 4 if LOADS_BITS else 3


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    cdef double scale = job.options.blend.scale if job.is_overflow_pass else 1
    cdef Constants constants
    constants.presence = presence_for(job, 1 / scale)
    constants.ddof, constants.root = v_all(job.options.variance.ddof), job.options.variance.root
    constants.cell_scale, constants.scale = v_all(1 / scale), v_all(scale)
    constants.sign = i_all(0 if is_unsigned(job.source_type) else INT64_MIN)
    constants.has_nodata = i_all(-1 if job.missing.has_nodata else 0)
    constants.nodata = i_all(job.missing.nodata)
    return constants


cdef inline State empty(int promise) noexcept nogil:
    return State(v_all(0), v_all(0), v_all(0), v_all(0))


cdef inline State load_integers(const Constants* constants, vec cells, vec valid) noexcept nogil:
    cdef State state = empty(0)
    valid = i_and(valid, i_not(i_and(i_equal(cells, constants.nodata), constants.has_nodata)))
    split_integers(i_and(cells, valid), constants.sign, &state.origin, &state.mean)
    state.count = i_and(v_all(1), valid)
    return state


cdef inline State load(
    const Constants* constants, vec cells, vec position, vec valid, int promise
) noexcept nogil:
    """An infinite cell deviates from itself by NaN."""
    if LOADS_BITS:
        return load_integers(constants, cells, valid)
    valid = i_and(valid, is_present(&constants.presence, cells))
    cells = i_and(cells, valid)
    if CELL_TYPE == FLOAT64:
        cells = v_multiply(cells, constants.cell_scale)
    return State(i_and(v_all(1), valid), cells, v_subtract(cells, cells), v_all(0))


cdef inline State combine(State earlier, State later, int promise) noexcept nogil:
    cdef vec count = v_add(earlier.count, later.count)
    cdef vec distance = v_subtract(later.mean, earlier.mean), origin = v_all(0)
    if LOADS_BITS:
        origin = v_select(v_above(earlier.count, v_all(0)), earlier.origin, later.origin)
        distance = v_add(distance, v_subtract(later.origin, origin))
    cdef vec shift = v_multiply(distance, v_divide(later.count, v_max(count, v_all(1))))
    cdef vec between = v_multiply(v_multiply(shift, earlier.count), distance)
    cdef vec squares = v_add(v_add(earlier.squares, later.squares), between)
    return State(count, v_add(earlier.mean, shift), squares, origin)


cdef inline Result finish(
    const Constants* constants, State state, Infos columns, Infos rows, int promise
) noexcept nogil:
    cdef vec variance = v_divide(state.squares, v_subtract(state.count, constants.ddof))
    if constants.root:
        variance = v_sqrt(variance)
    elif CELL_TYPE == FLOAT64:  # a variance has the cells' scale twice, and the store undoes one
        variance = v_multiply(variance, constants.scale)
    return Result(filled(&constants.presence, state.count, variance), state.count)


include "reducers/defaults.pxi"
