/* The commonest means, straight from a row of totals. */
#include "loops/area/runs.h"

/* Integer means come from INT32 totals, and round half up. Floating ones come from FLOAT64. */
PP_INLINE void divide_run(char *restrict means, int type, const char *restrict totals,
                          int64_t count, int64_t weight, double scale, int power_of_two) {
    double divisor = weight * scale, reciprocal = 1 / divisor;
    int32_t half = (int32_t)(weight / 2);
    int shift = __builtin_ctzll(weight);
    for (int64_t at = 0; at < count; at++) {
        if (!pp_is_floating(type)) {
            pp_write_integer(means, type, at, (((const int32_t *)totals)[at] + half) >> shift);
        } else {
            double total = ((const double *)totals)[at];
            pp_write(means, type, at, power_of_two ? total * reciprocal : total / divisor);
        }
    }
}

PP_INLINE void divide_row(char *means, int type, const char *totals, int64_t count, int64_t weight,
                          double scale, int power_of_two, int64_t ahead) {
    for (; count >= PP_RUN; count -= PP_RUN) {
        prefetch_run(means, ahead, PP_RUN * pp_size_of(type));
        divide_run(means, type, totals, PP_RUN, weight, scale, power_of_two);
        means += PP_RUN * pp_size_of(type), totals += PP_RUN * (pp_is_floating(type) ? 8 : 4);
    }
    divide_run(means, type, totals, count, weight, scale, power_of_two);
}

/* The means of windows of one weight, in their cells' own type. Gives 0 if it has no such loop. */
NOT_INLINE int pp_divide_totals(char *means, int type, const char *totals, int total_type,
                                int64_t count, int64_t weight, double scale, int64_t ahead) {
    int shifts = (weight & (weight - 1)) == 0;
#define AS(type, shifts) divide_row(means, type, totals, count, weight, scale, shifts, ahead)
    if (total_type == PP_INT32 && shifts && pp_size_of(type) == 1) AS(PP_UINT8, 1);
    else if (total_type == PP_INT32 && shifts) AS(PP_UINT16, 1);
    else if (type == PP_FLOAT64 && shifts) AS(PP_FLOAT64, 1);
    else if (type == PP_FLOAT32 && shifts) AS(PP_FLOAT32, 1);
    else if (type == PP_FLOAT32) AS(PP_FLOAT32, 0);
    else return 0;
#undef AS
    return 1;
}
