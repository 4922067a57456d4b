/* Comparing a byte of a mask with a tap's number, for each lane. */
#include "simd/vector.h"

#ifdef ADD_WHERE_EQUAL
typedef uint8_t lane_bytes __attribute__((vector_size(LANES), aligned(1), may_alias));
PP_INLINE lane_bytes b_all(int64_t number) { return (lane_bytes){0} + (uint8_t)number; }
PP_INLINE lane_bytes b_load(const char *place) { return *(const lane_bytes *)place; }
PP_INLINE lane_bytes b_or(lane_bytes a, lane_bytes b) { return a | b; }
PP_INLINE vec v_add_where_equal(vec total, vec term, lane_bytes a, lane_bytes b) {
    return ADD_WHERE_EQUAL(total, term, a, b);
}
#else
typedef vec lane_bytes;
PP_INLINE lane_bytes b_all(int64_t number) { return i_all(number); }
PP_INLINE lane_bytes b_load(const char *place) { return i_load_bytes(place); }
PP_INLINE lane_bytes b_or(lane_bytes a, lane_bytes b) { return i_or(a, b); }
PP_INLINE vec v_add_where_equal(vec total, vec term, lane_bytes a, lane_bytes b) {
    return v_add(total, i_and(term, i_equal(a, b)));
}
#endif
