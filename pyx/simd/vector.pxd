"""Vectors, and the constants of the variant that is being compiled.

vector.h documents the operations, and core/choice/variants.h the constants.
"""

from libc.stdint cimport int64_t

cdef extern from "simd/vector.h" nogil:
    enum:
        LANES
    const int CELL_BYTES, CELLS_PER_LANE, LANE_BYTES, VECTOR_BYTES
    const int LANE_LEVELS, LANE_BITS, INTEGER_TYPE, STORED_TYPE
    const int CELL_TYPE "PP_CELL"
    const int LANE_TYPE "PP_LANE"
    const bint FLOAT_LANES, LOADS_BITS, CAN_PICK, STORES_QUOTIENTS, STORES_BYTE_SUMS
    const bint MASKING "PP_MASKING"
    const bint OMITTING "PP_OMITTING"
    const bint COMPENSATED "PP_COMPENSATED"
    const bint UNROLLED "PP_UNROLLED"

    # The C compiler knows the real types.
    ctypedef double lane_t
    ctypedef int64_t integer_t
    ctypedef struct vec:
        pass

    vec v_all(lane_t value)
    vec i_all(int64_t position)
    vec v_nan()
    vec v_lowest()
    vec v_highest()
    vec i_ramp()
    vec i_leading(int64_t count)
    lane_t v_first(vec a)
    integer_t i_first(vec a)
    void v_set(vec* a, int64_t lane, lane_t value)
    void i_set(vec* a, int64_t lane, int64_t position)

    vec v_add(vec a, vec b)
    vec v_subtract(vec a, vec b)
    vec v_multiply(vec a, vec b)
    vec v_divide(vec a, vec b)
    vec v_sqrt(vec a)
    vec v_max(vec a, vec b)
    vec v_min(vec a, vec b)
    vec v_at_least(vec a, vec b)
    vec v_above(vec a, vec b)
    vec v_equal(vec a, vec b)
    vec v_is_nan(vec a)
    vec v_select(vec flags, vec chosen, vec otherwise)
    vec i_add(vec a, vec b)
    vec i_subtract(vec a, vec b)
    vec i_multiply(vec a, vec b)
    vec i_half(vec a)
    vec i_multiply_high(vec a, vec b)
    vec i_below(vec a, vec b)
    vec i_equal(vec a, vec b)
    vec i_and(vec a, vec b)
    vec i_or(vec a, vec b)
    vec i_xor(vec a, vec b)
    vec i_not(vec a)

    vec v_evens(vec a, vec b)
    vec v_odds(vec a, vec b)
    vec v_reorder(vec a)
    vec v_unorder(vec a)
    vec v_zip_first(vec evens, vec odds)
    vec v_zip_second(vec evens, vec odds)
    vec v_swap(vec a, int distance)
    void v_transpose(vec* rows)

    bint flags_show_nan()

    vec v_load(const char* cells)
    vec v_load_as(const char* cells, int type)
    vec v_load_before(const char* cells, const char* end)
    vec i_load_every(const char* cells, int gap, int offset)
    vec v_pick(const char* first, const char* second, vec picks)
    const char* copy_within(
        void* buffer, const char* cells, int64_t size, const char* begin, const char* end
    )
    vec v_held(vec a)
    bint i_known_true(vec a)
    void v_copy(vec* target, const vec* source, int count)
    void v_store_pairs(char* place, vec first, vec second)
    vec i_load_bytes(const char* place)
    vec i_load_pairs(const char* place)
    vec v_load_lanes(const void* lanes)
    void v_store(char* cells, vec a)
    void v_store_lanes(void* lanes, vec a)
    void i_store_narrow(char* place, vec a, int bytes)

cdef extern from "simd/quotients.h" nogil:
    ctypedef struct Replacements "pp_replacements":
        int64_t fill, avoided, next
    void i_store_quotients(
        char* cells, int64_t at, vec totals, vec divisors, int size, bint floating, bint divides,
        bint corrects, const Replacements* replacements,
    )


cdef inline int64_t vectors_for(int64_t lanes) noexcept nogil:
    return (lanes + LANES - 1) // LANES
