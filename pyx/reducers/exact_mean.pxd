"""The reducer of a rounded average of integers: the exact sum, and a division in 128 bits."""

cimport reducers.exact_sum as exact_sum
from core.job cimport Job, declared_taps
from reducers.exact_sum cimport State, combine, empty, state_vectors  # no-cython-lint: members
from reducers.interface cimport Infos, Result
from simd.vector cimport vec

ctypedef exact_sum.Constants SumConstants

cdef struct Constants:
    SumConstants sum
    double divisor, divisor_rest  # the caller's, or 0
    double taps

cdef extern from "reducers/rounding.h" nogil:
    void pp_round_quotients(
        vec* low, vec* high, const vec* columns, const vec* rows, double divisor, double rest,
        double taps,
    )


cdef inline Constants constants_for(const Job* job) noexcept nogil:
    return Constants(
        exact_sum.constants_for(job), job.options.average.divisor, job.options.average.divisor_rest,
        declared_taps(job),
    )


cdef inline State load(
    const Constants* constants, vec cells, vec position, vec valid, int promise
) noexcept nogil:
    return exact_sum.load(&constants.sum, cells, position, valid, promise)


cdef inline Result finish(
    const Constants* constants, State state, Infos columns, Infos rows, int promise
) noexcept nogil:
    pp_round_quotients(
        &state.low, &state.high, &columns.divisor, &rows.divisor, constants.divisor,
        constants.divisor_rest, constants.taps,
    )
    return Result(state.low, state.high)


include "reducers/defaults.pxi"
