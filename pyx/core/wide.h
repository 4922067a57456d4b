/* Results of 64-bit integers that must be rounded exactly, half up. */
#include "core/cells.h"

/* Half up is floor(total / whole + 1 / 2), and C division rounds toward zero. */
#define ROUNDED(total, whole) \
    ((2 * total + whole) / (2 * whole) - ((2 * total + whole) % (2 * whole) < 0))

static pp_wide rounded_quotient(pp_wide total, pp_wide whole) {
    if (whole < 0) total = -total, whole = -whole;
    if (whole >> 61 == 0 && (total < 0 ? -total : total) >> 61 == 0)
        return ROUNDED((int64_t)total, (int64_t)whole);
    return ROUNDED(total, whole);
}

/* The divisor is the caller's, in two parts, or if that is 0 the count. */
static inline pp_wide pp_wide_mean(pp_wide total, pp_wide count, double divisor, double rest) {
    if (divisor == 0) return rounded_quotient(total, count);
    if (divisor == floor(divisor) && fabs(divisor) < 1e37)
        return rounded_quotient(total, (pp_wide)divisor + (pp_wide)rest);
    return (pp_wide)pp_round_half_up(fmax(fmin((double)total / divisor, 1e30), -1e30));
}

/* The point at `fraction`, which is below 1, of the way from one cell to a greater one. */
static inline pp_wide pp_wide_between(int64_t lower, int64_t upper, int type, double fraction) {
    pp_wide start = type == PP_UINT64 ? (pp_wide)(uint64_t)lower : lower;
    int exponent;
    uint64_t digits = (uint64_t)ldexp(frexp(fraction, &exponent), 53);
    if (exponent < -64) return start;
    pp_wide product = (pp_wide)((uint64_t)upper - (uint64_t)lower) * digits;
    return start + (((product >> (52 - exponent)) + 1) >> 1);
}
