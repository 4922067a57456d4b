/* The loops over a row for taps.pxi. Rows are FLOAT32 or FLOAT64, and none is read past its end. */
#include <float.h>

#include "loops/weighted/runs.h"
#include "platform/vectorise.h"

enum { PP_MOST_TERMS = 8 };

/* Some rows to add to a row of totals. */
typedef struct {
    void *totals;
    int64_t length;
    int type, count;
    int starts; /* the totals hold nothing yet */
    const void *rows[PP_MOST_TERMS];
    double weights[PP_MOST_TERMS];
} pp_terms;

/* The terms are added in pairs, which rounds less than a chain does. */
#define TERM(n) (weights[n] * *(const __typeof__(sum) *)(rows[n] + at))
#define PAIR(n) (count > n + 1 ? TERM(n) + TERM(n + 1) : TERM(n))
#define FOUR(n) (count > n + 2 ? PAIR(n) + PAIR(n + 2) : PAIR(n))
#define ADD_TERMS()                                      \
    sum = count > 4 ? FOUR(0) + FOUR(4) : FOUR(0);       \
    if (!starts) sum += *(const __typeof__(sum) *)(totals + at)

#define DEFINE(real, greatest)                                                                    \
    typedef real real##_row __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));    \
    PP_INLINE void terms_of_##real(const pp_terms *terms, int count) {                            \
        const int64_t lanes = VECTOR_BYTES / sizeof(real), length = terms->length;                \
        const int starts = terms->starts;                                                         \
        const real *rows[PP_MOST_TERMS];                                                          \
        real weights[PP_MOST_TERMS], *totals = terms->totals;                                     \
        for (int n = 0; n < count; n++) rows[n] = terms->rows[n], weights[n] = terms->weights[n]; \
        if (length < lanes) {                                                                     \
            for (int64_t at = 0; at < length; at++) {                                             \
                real sum;                                                                         \
                ADD_TERMS();                                                                      \
                totals[at] = sum;                                                                 \
            }                                                                                     \
            return;                                                                               \
        }                                                                                         \
        /* The last vector overlaps the one before, so it is added up first and stored last. */   \
        int64_t at = length - lanes;                                                              \
        real##_row sum, last;                                                                     \
        ADD_TERMS();                                                                              \
        for (last = sum, at = 0; at < length - lanes; at += lanes) {                              \
            ADD_TERMS();                                                                          \
            *(real##_row *)(totals + at) = sum;                                                   \
        }                                                                                         \
        *(real##_row *)(totals + length - lanes) = last;                                          \
    }                                                                                             \
    NOT_INLINE void add_terms_of_##real(const pp_terms *terms) {                                  \
        _Pragma("GCC unroll 8") for (int count = 1; count <= PP_MOST_TERMS; count++)              \
            if (terms->count == count) terms_of_##real(terms, count);                             \
    }                                                                                             \
    NOT_INLINE void divide_##real(real *quotients, const real *totals, const real *divisors,      \
                                  real factor, int64_t length, int keeps_finite) {                \
        const real limit = keeps_finite ? greatest : INFINITY;                                    \
        INDEPENDENT for (int64_t at = 0; at < length; at++) {                                     \
            real total = totals[at], quotient = total / (divisors[at] * factor);                  \
            real highest = total > greatest ? INFINITY : limit;                                   \
            real lowest = total < -greatest ? -INFINITY : -limit;                                 \
            quotient = quotient > highest ? highest : quotient;                                   \
            quotients[at] = quotient < lowest ? lowest : quotient;                                \
        }                                                                                         \
    }                                                                                             \
    NOT_INLINE void move_##real(real *restrict target, int64_t to, const real *restrict source,   \
                                int64_t from, int64_t pixels, int64_t channels) {                 \
        if (channels == 1 && to == 1 && from == 2)                                                \
            for (int64_t at = 0; at < pixels; at++) target[at] = source[2 * at];                  \
        else if (channels < 8)                                                                    \
            for (int64_t channel = 0; channel < channels; channel++)                              \
                for (int64_t at = 0; at < pixels; at++)                                           \
                    target[at * to * channels + channel] = source[at * from * channels + channel]; \
        else                                                                                      \
            for (int64_t at = 0; at < pixels; at++)                                               \
                memcpy(target + at * to * channels, source + at * from * channels,                \
                       channels * sizeof(real));                                                  \
    }
DEFINE(float, FLT_MAX) DEFINE(double, DBL_MAX)
#undef DEFINE

/* Adds the rows to the totals by their weights. */
PP_INLINE void pp_add_terms(const pp_terms *terms) {
    (terms->type == PP_FLOAT32 ? add_terms_of_float : add_terms_of_double)(terms);
}

/* Divides each total by its divisor times `factor`. The quotients may replace the totals. If it
 * `keeps_finite`, rounding does not make the quotient of a finite total infinite. */
PP_INLINE void pp_divide_row(void *quotients, const void *totals, const void *divisors, int type,
                             double factor, int64_t length, int keeps_finite) {
    if (type == PP_FLOAT32) divide_float(quotients, totals, divisors, factor, length, keeps_finite);
    else divide_double(quotients, totals, divisors, factor, length, keeps_finite);
}

/* Copies every `from`-th pixel of the source to every `to`-th pixel of the target. */
PP_INLINE void pp_move_pixels(void *target, int64_t to, const void *source, int64_t from, int type,
                              int64_t pixels, int64_t channels) {
    if (type == PP_FLOAT32) move_float(target, to, source, from, pixels, channels);
    else move_double(target, to, source, from, pixels, channels);
}
