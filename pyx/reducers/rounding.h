/* The division of exact_mean.pxd, lane by lane. It is in C to stay out of line. */
#include "simd/vector.h"

/* Half up is floor(total / whole + 1 / 2), and C division rounds toward zero. */
#define ROUNDED(total, whole) \
    ((2 * total + whole) / (2 * whole) - ((2 * total + whole) % (2 * whole) < 0))

static pp_wide rounded_quotient(pp_wide total, pp_wide whole) {
    if (whole < 0) total = -total, whole = -whole;
    if (whole >> 61 == 0 && (total < 0 ? -total : total) >> 61 == 0)
        return ROUNDED((int64_t)total, (int64_t)whole);
    return ROUNDED(total, whole);
}

static __attribute__((noinline, unused)) void pp_round_quotients(
    vec *low, vec *high, const vec *columns, const vec *rows, double divisor, double rest) {
    for (int lane = 0; lane < LANES; lane++) {
        pp_wide total = (*high)[lane] * ((pp_wide)1 << 64) + (uint64_t)(*low)[lane];
        if (divisor == 0) {
            total = rounded_quotient(total, (pp_wide)(*columns)[lane] * (*rows)[lane]);
        } else if (divisor == floor(divisor) && fabs(divisor) < 1e37) {
            total = rounded_quotient(total, (pp_wide)divisor + (pp_wide)rest);
        } else {
            total = (pp_wide)pp_round_half_up(fmax(fmin((double)total / divisor, 1e30), -1e30));
        }
        (*low)[lane] = (int64_t)total, (*high)[lane] = (int64_t)(total >> 64);
    }
}
