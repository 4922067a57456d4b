/* The division of exact_mean.pxd. It is in C to stay out of line. */
#include "core/wide.h"
#include "simd/vector.h"

typedef VECTOR_OF(double) double_vec;

/* These two convert between small integers and doubles, by adding and subtracting PP_ROUNDER. */
PP_INLINE double_vec as_doubles(vec a) {
    return (double_vec)i_add(a, i_all(PP_ROUNDER_BITS)) - PP_ROUNDER;
}

PP_INLINE vec nearest(double_vec a) {
    return i_subtract((vec)(a + PP_ROUNDER), i_all(PP_ROUNDER_BITS));
}

/* Long division in two digits of 32 bits. Doubles hold each step, for a mean of under 2**18 cells.
 * The quarter settles ties upward, and moves nothing else past one. */
PP_INLINE void round_short_means(vec *low, vec *high, double_vec whole) {
    double_vec upper = as_doubles((vec)((unsigned_vec)*high << 32 | (unsigned_vec)*low >> 32));
    vec first = nearest(upper / whole);
    double_vec rest = (upper - as_doubles(first) * whole) * 0x1p32 + as_doubles(*low & UINT32_MAX);
    vec second = nearest((rest + 0.25) / whole);
    *low = i_add((vec)((unsigned_vec)first << 32), second);
    *high = (vec)(as_doubles(first) * 0x1p32 + as_doubles(second) < 0);
}

/* Replaces the 128-bit sums in `low` and `high` by their rounded means. Each divisor is the product
 * of `columns` and `rows`, unless the caller chose one, which is then `divisor` plus `rest`. */
static __attribute__((noinline, unused)) void pp_round_quotients(
    vec *low, vec *high, const vec *columns, const vec *rows, double divisor, double rest,
    double taps) {
    if (divisor == 0 && taps < 0x1p18) {
        round_short_means(low, high, as_doubles(*columns) * as_doubles(*rows));
        return;
    }
    for (int lane = 0; lane < LANES; lane++) {
        pp_wide total = (*high)[lane] * ((pp_wide)1 << 64) + (uint64_t)(*low)[lane];
        total = pp_wide_mean(total, (pp_wide)(*columns)[lane] * (*rows)[lane], divisor, rest);
        (*low)[lane] = (int64_t)total, (*high)[lane] = (int64_t)(total >> 64);
    }
}
