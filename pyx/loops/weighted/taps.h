/* The loops over a row for taps.pxi. Rows are FLOAT32 or FLOAT64, and none is read past its end. */
#include <float.h>

#include "loops/weighted/runs.h"
#include "platform/vectorise.h"

enum { PP_TERMS_AT_ONCE = 32 };

/* Rows to add to a row of totals by their weights. */
typedef struct {
    void *totals;
    int64_t length;
    int type;
    int starts; /* the totals hold nothing yet */
    int64_t count;
    /* The rows lie `step` bytes apart. From `ring_end` on, they lie `ring_bytes` earlier. */
    const char *first, *ring_end;
    int64_t step, ring_bytes;
    const double *weights;
    int64_t weights_step;
    double scale; /* of all weights */
} pp_terms;

/* Adds up `width` numbers of the type of `sums` from `at` on. Terms go in pairs, which rounds less
 * than a chain does. */
#define EACH(width) _Pragma("GCC unroll 4") for (int part = 0; part < width; part++)
#define TERM(n) (weights[n] * ((const __typeof__(*sums) *)(rows[n] + at))[part])
#define ADD_TERMS(width)                                                  \
    EACH(width) sums[part] = count & 1 ? TERM(0) : TERM(0) + TERM(1);     \
    for (int n = 2 - (count & 1); n < count; n += 2)                      \
        EACH(width) sums[part] += TERM(n) + TERM(n + 1);                  \
    if (!starts) EACH(width) sums[part] += ((const __typeof__(*sums) *)(totals + at))[part]

#define DEFINE(real, greatest)                                                                    \
    typedef real real##_row __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));    \
    PP_INLINE void add_rows_of_##real(real *totals, int64_t length, int starts, int count,        \
                                      const real **rows, const real *weights) {                   \
        const int64_t lanes = VECTOR_BYTES / sizeof(real);                                        \
        for (int64_t at = 0; length < lanes && at < length; at++) {                               \
            real sums[1];                                                                         \
            ADD_TERMS(1);                                                                         \
            totals[at] = sums[0];                                                                 \
        }                                                                                         \
        if (length < lanes) return;                                                               \
        /* The last vector overlaps the one before, so it is added up first and stored last. */   \
        int64_t at = length - lanes;                                                              \
        real##_row sums[4], last;                                                                 \
        ADD_TERMS(1);                                                                             \
        for (last = sums[0], at = 0; at + 4 * lanes <= length; at += 4 * lanes) {                 \
            ADD_TERMS(4);                                                                         \
            EACH(4) ((real##_row *)(totals + at))[part] = sums[part];                             \
        }                                                                                         \
        for (; at < length - lanes; at += lanes) {                                                \
            ADD_TERMS(1);                                                                         \
            *(real##_row *)(totals + at) = sums[0];                                               \
        }                                                                                         \
        *(real##_row *)(totals + length - lanes) = last;                                          \
    }                                                                                             \
    NOT_INLINE void add_terms_of_##real(const pp_terms *given) {                                  \
        pp_terms terms = *given;                                                                  \
        const real *rows[PP_TERMS_AT_ONCE];                                                       \
        real weights[PP_TERMS_AT_ONCE];                                                           \
        while (terms.count) {                                                                     \
            int count = 0;                                                                        \
            for (; terms.count && count < PP_TERMS_AT_ONCE; terms.count--) {                      \
                rows[count] = (const real *)terms.first;                                          \
                weights[count] = terms.scale * *terms.weights;                                    \
                count += *terms.weights != 0;                                                     \
                terms.weights += terms.weights_step, terms.first += terms.step;                   \
                if (terms.first >= terms.ring_end) terms.first -= terms.ring_bytes;               \
            }                                                                                     \
            if (!count) break;                                                                    \
            add_rows_of_##real(terms.totals, terms.length, terms.starts, count, rows, weights);   \
            terms.starts = 0;                                                                     \
        }                                                                                         \
        if (terms.starts) memset(terms.totals, 0, terms.length * sizeof(real));                   \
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

/* Adds the rows to the totals by their weights. A row whose weight is 0 is not read. */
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
