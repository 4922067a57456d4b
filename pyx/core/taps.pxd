"""The tables of a window that is more than a box: its footprint, or the weights of its taps.

A job only points to them. Whoever made the job owns them, and releases them with `free`.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t

# The weights of the taps along one axis.
cdef struct TapWeights:
    const double* values  # one for each tap
    double total  # of the values
    double magnitude  # the total of their absolute values
    double smallest  # absolute value, apart from 0
    bint has_negative, has_zero
    const TapWeights* support  # has 1 for each value that is not 0

# A length of run, as the sum of two earlier entries in the list of lengths. The first entry is 1.
cdef struct RunLength:
    int32_t taps, first, second

# Adjacent true entries in a row of a footprint.
cdef struct TapRun:
    int32_t first_tap
    int32_t length  # an index into the list of lengths

cdef struct Footprint:
    const uint8_t* flags  # 0 or 1 for each tap of the box, in C order
    int64_t shape[3]
    int64_t taps  # that are true
    int64_t runs_along[3]  # how many runs they form along each axis
    const TapRun* runs  # along the width, in C order
    const int64_t* row_starts  # the index of each row's first run, and then the number of all
    const RunLength* lengths  # of the runs, and any others that they are made from
    int length_count
    int depth  # the most sums in a row by which a length is made
    const Footprint* mirrored  # along all axes, as a gradient needs it

# In planner/taps.pyx. They copy their input, and give NULL if memory ran out. Any flag but 0 is
# true. The weights must be finite.
cdef extern Footprint* new_footprint "pp_new_footprint"(
    const uint8_t* flags, const int64_t* shape
) noexcept nogil
cdef extern TapWeights* new_tap_weights "pp_new_tap_weights"(
    const double* values, int64_t count
) noexcept nogil

cdef enum:
    MOST_FOOTPRINT_ENTRIES = 1 << 26
    MOST_TAP_WEIGHTS = 1 << 24


cdef inline bint has_tap(const Footprint* footprint, const int64_t* tap) noexcept nogil:
    """Whether the entry at these three coordinates is true. They must lie in the box."""
    return footprint.flags[(tap[0] * footprint.shape[1] + tap[1]) * footprint.shape[2] + tap[2]]
