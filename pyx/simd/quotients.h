/* Storing exact 32-bit sums, or their quotients, as cells of a type that is chosen at run time. */
#include "simd/vector.h"

/* Bits of the stored type, with the sign extended if it has one. */
typedef struct {
    int64_t fill, avoided, next;
} pp_replacements;

#if STORES_QUOTIENTS
typedef VECTOR_OF(float) float_vec;
typedef int32_t half_vec __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef double double_vec __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t int64_vec __attribute__((vector_size(VECTOR_BYTES)));

#define NEVER_NEGATIVE (pp_is_unsigned(PP_CELL) && !PP_OMITTING)

#ifndef HALF_OF
#define HALF_OF(a, second) ((union { vec whole; half_vec halves[2]; }){a}).halves[second]
#define AS_DOUBLES(half) __builtin_convertvector(half, double_vec)
#define AS_INT64(half) __builtin_convertvector(half, int64_vec)
#endif

PP_INLINE vec rounded_half_up(float_vec a) {
    vec whole = __builtin_convertvector(a + 0.5f, vec);
    if (pp_is_unsigned(PP_CELL)) return whole;
    return i_add(whole, __builtin_convertvector(whole, float_vec) > a + 0.5f); /* true is -1 */
}

/* Moves a rounded quotient that is off by at most 1 to its exact value, by its remainder. */
PP_INLINE vec corrected(vec quotients, vec totals, vec divisors) {
    vec rest = i_subtract(i_add(totals, i_half(divisors)), i_multiply(quotients, divisors));
    return i_subtract(i_add(quotients, rest < 0), rest >= divisors); /* true is -1 */
}

/* Makes the replacements in the bits of results. A divisor of 0 stands for too few cells. */
#define REPLACE(bits, divisors, type)                                                     \
    if (PP_OMITTING) {                                                                    \
        bits ^= (bits == (type)with->avoided) & (type)(with->avoided ^ with->next);       \
        bits ^= (bits ^ (type)with->fill) & (divisors == 0);                              \
    }

/* The cells are float32, float64 or integers that hold the results. Those of a sum are not divided.
 * See quotient_type in reducers/quotients.pxd for what is exact. */
PP_INLINE void i_store_quotients(char *cells, int64_t at, vec totals, vec divisors, int size,
                                 int floating, int divides, int corrects,
                                 const pp_replacements *with) {
#define STORE_HALF(n, value) v_store_lanes(cells + 8 * at + n * VECTOR_BYTES, (vec)(value))
    if (size == 8 && floating) {
#pragma GCC unroll 2
        for (int n = 0; n < 2; n++) {
            double_vec values = AS_DOUBLES(HALF_OF(totals, n));
            double_vec by = AS_DOUBLES(HALF_OF(divisors, n));
            int64_vec bits = (int64_vec)(divides ? values / by : values);
            REPLACE(bits, by, int64_t)
            STORE_HALF(n, bits);
        }
        return;
    }
    if (divides || floating) {
        float_vec quotients = __builtin_convertvector(totals, float_vec);
        if (divides) quotients /= __builtin_convertvector(divisors, float_vec);
        vec whole = floating ? (vec)quotients : rounded_half_up(quotients);
        totals = __builtin_expect(corrects, 0) ? corrected(whole, totals, divisors) : whole;
    }
    REPLACE(totals, divisors, int32_t)
    if (size == 2)
        i_store_narrow(cells + 2 * at, totals & (NEVER_NEGATIVE ? -1 : 0xFFFF), 2);
    else if (size == 4)
        v_store_lanes(cells + 4 * at, totals);
    else if (size == 1)
        i_store_narrow(cells + at, totals & (NEVER_NEGATIVE ? -1 : 0xFF), 1);
    else
        STORE_HALF(0, AS_INT64(HALF_OF(totals, 0))), STORE_HALF(1, AS_INT64(HALF_OF(totals, 1)));
}
#else
#define i_store_quotients(...) __builtin_unreachable()
#endif
