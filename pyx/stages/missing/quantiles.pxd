"""The arithmetic before and after a loop finds a window's cells of given ranks (quantiles.pyx)."""

from libc.stdint cimport int32_t, int64_t

from core.job cimport Ranks
from core.options cimport QuantileOptions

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
