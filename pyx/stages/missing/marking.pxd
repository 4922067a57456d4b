"""Finding and replacing the missing cells in a dense run (marking.pyx)."""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t

from core.bits cimport bits_of, magnitude_bits, value_of
from core.cells cimport is_floating, size_of
from core.options cimport Missing

cdef extern from "stages/missing/marking.h" nogil:
    """
    #define pp_mark_cells PP_JOIN(pp_mark_cells_, PP_ISA)
    """
    # What a run held. A NaN or a cell equal to the stand-in counts only if it is present.
    enum:
        FOUND_MISSING "PP_FOUND_MISSING", FOUND_NAN "PP_FOUND_NAN"
        FOUND_STAND_IN "PP_FOUND_STAND_IN"
    # What the target gets: the cells with a stand-in for the missing ones, or a byte for each.
    enum:
        REPLACE "PP_REPLACE", FLAG_PRESENT "PP_FLAG_PRESENT", FLAG_NAN "PP_FLAG_NAN"
    ctypedef struct CellTest "pp_cell_test":
        int size, omits_nan, where_hides
        int64_t magnitude, flip, greatest, compared, nodata

# Gives what it found. `where` may be NULL, and `target` may be `cells`.
cdef extern int mark_cells "pp_mark_cells"(
    char* target, const char* cells, const char* where, int64_t count, const CellTest* test,
    int64_t stand_in, int action,
) noexcept nogil


cdef inline CellTest test_for_nothing(int type) noexcept nogil:
    """A test that no value meets, so that only `where` can make a cell missing."""
    return CellTest(size_of(type), False, False, 0, 0, 0, 0, 1)


cdef inline CellTest test_for_value(int64_t bits, int type) noexcept nogil:
    cdef CellTest test = test_for_nothing(type)
    test.compared = magnitude_bits(type) if is_floating(type) and value_of(bits, type) == 0 else -1
    test.nodata = bits & test.compared
    return test


cdef inline CellTest test_for_nan(int type) noexcept nogil:
    cdef CellTest test = test_for_nothing(type)
    test.omits_nan = True
    test.magnitude, test.greatest = magnitude_bits(type), bits_of(INFINITY, type)
    return test


cdef inline CellTest test_for_missing(const Missing* missing, int type) noexcept nogil:
    cdef CellTest test = test_for_nothing(type)
    if missing.has_nodata:
        test = test_for_value(missing.nodata, type)
    test.omits_nan, test.where_hides = missing.omit_nan, missing.where_hides
    if is_floating(type):
        test.magnitude, test.greatest = magnitude_bits(type), bits_of(INFINITY, type)
    elif missing.has_nat:
        test.magnitude, test.flip, test.greatest = -1, -1, INT64_MAX - 1
    return test


cdef inline bint flag_other_cells(
    char* flags, const char* cells, int64_t count, CellTest test
) noexcept nogil:
    """Writes a true flag for each cell that does not meet the test. Gives whether any meets it."""
    return mark_cells(flags, cells, NULL, count, &test, 0, FLAG_PRESENT) & FOUND_MISSING


cdef inline void replace_where(
    char* cells, int type, const char* flags, bint flagged, int64_t count, int64_t stand_in
) noexcept nogil:
    """The cells whose flags are `flagged` become `stand_in`."""
    cdef CellTest test = test_for_nothing(type)
    test.where_hides = flagged
    mark_cells(cells, cells, flags, count, &test, stand_in, REPLACE)
