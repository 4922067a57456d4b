/* 64-bit integers in float64 lanes, without rounding them. */
#include "simd/vector.h"

/* Writes each integer as `nearest`, the double nearest to it, plus the small `rest`. The lanes of
 * `cells` hold the integers' bits, and those of `sign` the sign bit, or 0 for an unsigned type.
 *
 * Each half of an integer is converted by putting it in the low bits of a power of two, and
 * subtracting that. Flipping the sign bit adds 2**63, which is subtracted too. */
PP_INLINE void pp_split_integers(vec cells, vec sign, vec *nearest, vec *rest) {
    vec upper_bits = (vec)((unsigned_vec)i_xor(cells, sign) >> 32);
    vec lower_bits = i_and(cells, i_all(UINT32_MAX));
    vec bias = v_select(i_equal(sign, i_all(0)), v_all(0x1p84), v_all(0x1p84 + 0x1p63));
    vec upper = i_or(upper_bits, v_all(0x1p84)) - bias;
    vec lower = i_or(lower_bits, v_all(0x1p52)) - v_all(0x1p52);
    *nearest = upper + lower;
    *rest = (upper - *nearest) + lower;
}
