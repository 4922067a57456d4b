"""Finding and replacing the missing cells in a dense run (screen.pyx)."""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t

from core.cells cimport is_floating, size_of
from core.job cimport Options
from core.missing cimport bits_of, magnitude_bits, value_of

cdef extern from "stages/missing/marking.h" nogil:
    """
    #define pp_screen_cells PP_JOIN(pp_screen_cells_, PP_ISA)
    #define pp_flag_enough PP_JOIN(pp_flag_enough_, PP_ISA)
    """
    # What a run held. A NaN or a cell equal to the stand-in counts only if it is present.
    enum:
        FOUND_MISSING "PP_FOUND_MISSING", FOUND_NAN "PP_FOUND_NAN"
        FOUND_STAND_IN "PP_FOUND_STAND_IN"
    # What the target gets: the cells with a stand-in for the missing ones, or a byte for each.
    enum:
        REPLACE "PP_REPLACE", FLAG_PRESENT "PP_FLAG_PRESENT", FLAG_NAN "PP_FLAG_NAN"
    ctypedef struct Screen "pp_screen":
        int size, omits_nan, where_hides
        int64_t magnitude, flip, greatest, compared, nodata

# Gives what it found. `where` may be NULL, and `target` may be `cells`.
cdef extern int screen_cells "pp_screen_cells"(
    char* target, const char* cells, const char* where, int64_t count, const Screen* test,
    int64_t stand_in, int action,
) noexcept nogil
# Gives whether any count is too small.
cdef extern bint flag_enough "pp_flag_enough"(
    char* enough, const int64_t* counts, int64_t windows, int64_t least
) noexcept nogil


cdef inline Screen open_screen(int type) noexcept nogil:
    """One that only `where` makes miss a cell."""
    return Screen(size_of(type), False, False, 0, 0, 0, 0, 1)


cdef inline Screen screen_of_value(int64_t bits, int type) noexcept nogil:
    cdef Screen test = open_screen(type)
    test.compared = magnitude_bits(type) if is_floating(type) and value_of(bits, type) == 0 else -1
    test.nodata = bits & test.compared
    return test


cdef inline Screen screen_of_nan(int type) noexcept nogil:
    cdef Screen test = open_screen(type)
    test.omits_nan = True
    test.magnitude, test.greatest = magnitude_bits(type), bits_of(INFINITY, type)
    return test


cdef inline Screen screen_for(const Options* options, int type) noexcept nogil:
    cdef Screen test = open_screen(type)
    if options.missing.has_nodata:
        test = screen_of_value(options.missing.nodata, type)
    test.omits_nan, test.where_hides = options.omit_nan, options.missing.where_hides
    if is_floating(type):
        test.magnitude, test.greatest = magnitude_bits(type), bits_of(INFINITY, type)
    elif options.missing.has_nat:
        test.magnitude, test.flip, test.greatest = -1, -1, INT64_MAX - 1
    return test


cdef inline void replace_where(
    char* cells, int type, const char* flags, bint flagged, int64_t count, int64_t stand_in
) noexcept nogil:
    """The cells whose flags are `flagged` become `stand_in`."""
    cdef Screen test = open_screen(type)
    test.where_hides = flagged
    screen_cells(cells, cells, flags, count, &test, stand_in, REPLACE)
