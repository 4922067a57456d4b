/* Moves between the lanes of a vector, which only the loops for ranges need. Lanes have 64 bits. */
#include "simd/vector.h"

#define FROM_BELOW(distance, i) ((i) >= distance ? (i) - distance : LANES + (i))
#define FROM_ABOVE(distance, i) ((i) + distance < LANES ? (i) + distance : LANES + (i))
#define SHIFT(name, source)                                      \
    PP_INLINE vec name(vec a, vec entering, int distance) {      \
        return distance == 1   ? SHUFFLE(a, entering, source, 1) \
               : distance == 2 ? SHUFFLE(a, entering, source, 2) \
                               : SHUFFLE(a, entering, source, 4); \
    }
/* They move each lane by 1, 2 or 4 places. The lanes that are left take those of `entering`. */
SHIFT(v_shift_up, FROM_BELOW)
SHIFT(v_shift_down, FROM_ABOVE)
#undef SHIFT

/* Puts the first or the last lane in every lane. */
PP_INLINE vec v_spread(vec a, int last) {
    return last ? SHUFFLE(a, a, SAME, LANES - 1) : SHUFFLE(a, a, SAME, 0);
}

/* Lane i takes table[indices[i]]. */
PP_INLINE vec v_gather(const lane_t *table, const int64_t *indices) {
#define ENTRY(n, i) table[indices[i]]
    return (vec){EACH_LANE(ENTRY, 0)};
#undef ENTRY
}

/* Loads LANES cells of float32 into float64 lanes. */
PP_INLINE vec v_load_floats(const char *cells) {
    VECTOR_OF(float) floats;
    memcpy(&floats, cells, sizeof floats);
#if defined WIDEN_FLOATS && PP_LANE == PP_FLOAT64
    return WIDEN_FLOATS(floats);
#else
    return __builtin_convertvector(floats, vec);
#endif
}
