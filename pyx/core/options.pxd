"""The parameters of each operation, and the description of missing cells.

``pypool/_spec/operations.py`` has records with the same names and fields, which the binding copies
by name.
"""

from libc.stdint cimport int64_t

# A quantile's methods, as in numpy.quantile. Those from LOWER on pick one of the cells.
cdef enum:
    LINEAR, MIDPOINT, LOWER, HIGHER, NEAREST

cdef struct ExtremumOptions:
    bint minimum
    bint fill_lowest  # a window without a winner gives the lowest finite value instead of NaN

cdef struct AverageOptions:
    bint count_padding
    double divisor  # 0 stands for the number of cells
    double divisor_rest  # what a whole divisor above 2**53 lost in being rounded
    bint has_weights  # of taps or of cells, so that even integers are added as floats

cdef struct VarianceOptions:
    bint root
    int64_t ddof

cdef public struct QuantileOptions:
    double q
    int method

cdef struct ModeOptions:
    bint first_tie  # the first value to reach the top count wins, and not the smallest

cdef struct LpOptions:
    double p

cdef struct UnpoolOptions:
    bint last_writer  # going backward, only the last output that names a cell gets its gradient

# The target becomes keep * target + scale * result. It is not read if keep is 0.
cdef struct BlendOptions:
    double keep, scale

cdef struct Options:
    ExtremumOptions extremum
    AverageOptions average
    VarianceOptions variance
    QuantileOptions quantile
    ModeOptions mode
    LpOptions lp
    UnpoolOptions unpool
    BlendOptions blend

# Which cells are missing, and what marks the gaps in the result: see missing.pxd. Each value is
# given by its bits, as in bits.pxd.
cdef struct Missing:
    bint omit_nan
    bint has_nat  # the cells are times, whose NaN is the least int64
    bint where_hides  # `where` is true at the missing cells, as a masked array's mask is
    bint has_nodata, has_fill, avoids
    bint fill_is_hidden  # nobody chose the fill, which is the 0 under a masked result's mask
    bint misses_padding  # `prepare` derives this: a footprint reaches padding that has no mode
    int64_t min_count
    int64_t nodata  # in x's type
    int64_t fill  # in the target's type
    int64_t avoided  # in the target's type; a result that equals it becomes the next value


cdef inline Missing none_missing() noexcept nogil:
    return Missing(
        omit_nan=False, has_nat=False, where_hides=False, has_nodata=False, has_fill=False,
        avoids=False, fill_is_hidden=False, misses_padding=False, min_count=1, nodata=0, fill=0,
        avoided=0,
    )


cdef inline AverageOptions plain_sum() noexcept nogil:
    return AverageOptions(count_padding=False, divisor=1, divisor_rest=0, has_weights=False)
