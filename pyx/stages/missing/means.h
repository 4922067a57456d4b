/* The commonest means, straight from a run of totals whose windows all have one weight. */
#include <float.h>

#include "core/cells.h"

/* Integer means round half up. The extra quarter keeps a mean further from every half than the
 * reciprocal's error can move it. A floating mean takes the reciprocal only if that is `exact`. */
PP_INLINE void divide_run(char *restrict means, int type, const char *restrict totals,
                          int total_type, int64_t count, double divisor, int exact) {
    double reciprocal = 1 / divisor, bias = divisor / 2 + 0.25;
    int32_t weight = pp_is_floating(type) ? 1 : (int32_t)divisor;
    int32_t half = weight / 2, shift = __builtin_ctz(weight);
    for (int64_t at = 0; at < count; at++) {
        if (total_type == PP_UINT16 && exact) { /* a product keeps the compiler in 16-bit lanes */
            uint16_t total = ((const uint16_t *)totals)[at] + (uint16_t)half;
            means[at] = (uint16_t)((uint32_t)total * (uint16_t)(0x10000 >> shift) >> 16);
        } else if (!pp_is_floating(type)) {
            int32_t total = (int32_t)pp_read_integer(totals, total_type, at);
            int32_t mean =
                exact ? (total + half) >> shift : (int32_t)floor((total + bias) * reciprocal);
            pp_write_integer(means, type, at, mean);
        } else {
            double total = ((const double *)totals)[at];
            double mean = exact ? total * reciprocal : total / divisor;
            /* Rounding must not make the mean of finite cells infinite. */
            if (type == PP_FLOAT64 && fabs(total) <= DBL_MAX && fabs(mean) > DBL_MAX)
                mean = copysign(DBL_MAX, total);
            pp_write(means, type, at, mean);
        }
    }
}

enum { MEANS_PER_RUN = 64, MEANS_AHEAD = 2048 }; /* the second is in bytes */

/* The means often go straight into a new array, so their lines are fetched early. */
PP_INLINE void divide_row(char *means, int type, const char *totals, int total_type, int64_t count,
                          double divisor, int exact) {
    int64_t size = MEANS_PER_RUN * pp_size_of(type);
    for (; count >= MEANS_PER_RUN; count -= MEANS_PER_RUN) {
        for (int at = 0; at < size; at += 64) __builtin_prefetch(means + MEANS_AHEAD + at, 0, 2);
        divide_run(means, type, totals, total_type, MEANS_PER_RUN, divisor, exact);
        means += size, totals += MEANS_PER_RUN * pp_size_of(total_type);
    }
    divide_run(means, type, totals, total_type, count, divisor, exact);
}

/* The means must lie within the range of `type`. Gives 0 if it has no loop for these two types.
 * With `any_tie`, a float32 mean that lies halfway between two values may round to either. */
static __attribute__((noinline)) int pp_divide_run(char *means, int type, const char *totals,
                                                   int total_type, int64_t count, double divisor,
                                                   int any_tie) {
    int exact = (pp_bits_of_double(divisor) & 0xFFFFFFFFFFFFF) == 0;
    exact |= any_tie && type == PP_FLOAT32;
    exact &= divisor > 1 || total_type != PP_UINT16;
#define AS(type, total_type)                                                 \
    (exact ? divide_row(means, type, totals, total_type, count, divisor, 1)  \
           : divide_row(means, type, totals, total_type, count, divisor, 0))
    if (total_type == PP_UINT16 && type == PP_UINT8) AS(PP_UINT8, PP_UINT16);
    else if (total_type == PP_INT32 && type <= PP_UINT8) AS(PP_UINT8, PP_INT32);
    else if (total_type == PP_INT32 && type <= PP_UINT16) AS(PP_UINT16, PP_INT32);
    else if (total_type == PP_FLOAT64 && type == PP_FLOAT32) AS(PP_FLOAT32, PP_FLOAT64);
    else if (total_type == PP_FLOAT64 && type == PP_FLOAT64) AS(PP_FLOAT64, PP_FLOAT64);
    else return 0;
#undef AS
    return 1;
}
