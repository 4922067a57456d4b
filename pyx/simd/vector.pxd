"""Vectors, and the constants of the variant being compiled: see lanes.h and variants.h."""

from libc.stdint cimport int64_t

cdef enum:
    PREFETCH_BYTES = 2048  # how far ahead to ask for a stream that is read in order

cdef extern from "lanes.h" nogil:
    const int LANES, LANE_BYTES, VECTOR_BYTES, TAG_BITS, TAG_TYPE, STORED_TYPE
    const int CELL_TYPE "PP_CELL"
    const int LANE_TYPE "PP_LANE"
    const bint FLOAT_LANES, CAN_PICK
    const bint MASKING "PP_MASKING"
    const bint OMITTING "PP_OMITTING"
    const bint COMPENSATED "PP_COMPENSATED"
    const bint UNROLLED "PP_UNROLLED"

    # The C compiler knows the real types.
    ctypedef double lane_t
    ctypedef int64_t tag_t
    ctypedef struct vec:
        pass

    vec v_all(lane_t value)
    vec t_all(int64_t tag)
    vec v_nan()
    vec v_lowest()
    vec v_highest()
    vec t_ramp()
    vec t_leading(int64_t count)
    lane_t v_first(vec a)
    tag_t t_first(vec a)
    void v_set(vec* a, int64_t lane, lane_t value)
    void t_set(vec* a, int64_t lane, int64_t tag)

    vec v_add(vec a, vec b)
    vec v_subtract(vec a, vec b)
    vec v_multiply(vec a, vec b)
    vec v_divide(vec a, vec b)
    vec v_max(vec a, vec b)
    vec v_min(vec a, vec b)
    vec v_at_least(vec a, vec b)
    vec v_above(vec a, vec b)
    vec v_equal(vec a, vec b)
    vec v_is_nan(vec a)
    vec v_select(vec mask, vec chosen, vec otherwise)
    vec t_add(vec a, vec b)
    vec t_subtract(vec a, vec b)
    vec t_multiply(vec a, vec b)
    vec t_half(vec a)
    vec t_multiply_high(vec a, vec b)
    vec t_below(vec a, vec b)
    vec t_equal(vec a, vec b)
    vec t_and(vec a, vec b)
    vec t_or(vec a, vec b)
    vec t_xor(vec a, vec b)
    vec t_not(vec a)

    vec v_evens(vec a, vec b)
    vec v_odds(vec a, vec b)
    vec v_untangle(vec a)
    vec v_zip_first(vec evens, vec odds)
    vec v_zip_second(vec evens, vec odds)
    vec v_swap(vec a, int distance)
    void v_transpose(vec* rows)

    const int INVALID "PP_INVALID", OVERFLOW "PP_OVERFLOW"
    bint took_flag "pp_took_flag"(int flag)
    bint flags_show_overflow "pp_flags_show_overflow"()
    bint flags_show_nan()

    bint unlikely(bint condition)
    void prefetch "__builtin_prefetch"(const void* place)
    int64_t cell_bytes(int type)
    vec v_load(const char* cells, int type)
    vec v_load_as(const char* cells, int type)
    vec v_load_before(const char* cells, int type, const char* end)
    vec v_pick(const char* first, const char* second, vec picks)
    const char* copy_within(
        void* room, const char* cells, int64_t size, const char* begin, const char* end
    )
    vec v_held(vec a)
    vec t_load_bytes(const char* place)
    vec v_load_lanes(const void* lanes)
    void v_store(char* cells, vec a)
    void v_store_lanes(void* lanes, vec a)
    void t_store_narrow(char* place, vec a, int bytes)


cdef inline int64_t vectors_for(int64_t lanes) noexcept nogil:
    return (lanes + LANES - 1) // LANES
