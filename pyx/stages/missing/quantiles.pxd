"""The arithmetic before and after a loop finds a window's cells of given ranks (quantiles.pyx)."""

from libc.math cimport ceil, floor, rint
from libc.stdint cimport int32_t, int64_t

from core.job cimport Ranks
from core.options cimport HIGHER, LINEAR, MIDPOINT, NEAREST, QuantileOptions

cdef extern from *:
    """
    #define pp_choose_ranks PP_JOIN(pp_choose_ranks_, PP_ISA)
    #define pp_interpolate PP_JOIN(pp_interpolate_, PP_ISA)
    """

# From each window's count: the rank of the cell at or below its quantile, and how far on that lies.
# It also writes the range of the ranks, and whether any window needs the cell of the next rank.
cdef extern void choose_ranks "pp_choose_ranks"(
    QuantileOptions options, Ranks* limits, const double* counts, int64_t windows, int32_t* ranks,
    double* fractions,
) noexcept nogil
# `upper` is NULL if the results are the `lower` cells. One fraction serves all, unless `varies`.
cdef extern void interpolate "pp_interpolate"(
    char* target, int target_type, const char* lower, const char* upper, int type,
    const double* fractions, bint varies, int64_t windows,
) noexcept nogil


cdef inline int32_t rank_among(
    QuantileOptions options, int32_t count, double* fraction
) noexcept nogil:
    """Gives the rank of the cell at or below the quantile, and writes how far on the quantile lies.
    """
    cdef int method = options.method
    cdef double place = max(count - 1, 0) * options.q, whole = floor(place)
    cdef double linear = method == LINEAR, half = 0.5 * (method == MIDPOINT)
    fraction[0] = linear * (place - whole) + half * (ceil(place) - whole)
    whole = ceil(place) if method == HIGHER else rint(place) if method == NEAREST else whole
    return <int32_t>whole
