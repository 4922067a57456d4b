/* Adding up whole rows by their weights, cell by cell. */
#include "loops/weighted/runs.h"
#include "platform/vectorise.h"

/* One or two rows to add to a row of totals. Two streams keep more of the memory busy. */
typedef struct {
    const void *cells[2]; /* the second may be NULL */
    int64_t weights[2];
    double scale;  /* of float64 cells */
    int64_t count; /* of cells in each */
    int64_t ahead; /* in bytes, what to prefetch */
    int starts;    /* the totals hold nothing yet */
    int pairs;     /* neighbours go into one total. Then the weights are 1 */
} pp_addends;

/* Narrow neighbours are loaded as one number, which saves shuffling them apart. */
#define PACKED(cell, pair)                                               \
    PP_INLINE int32_t pair_of_##cell(const cell *cells, int32_t scale) { \
        pair both;                                                       \
        memcpy(&both, cells, sizeof both);                               \
        return (int32_t)(cell)both + (both >> 8 * (int)sizeof(cell));    \
    }
#define APART(cell, total, sum) \
    PP_INLINE total pair_of_##cell(const cell *cells, total scale) { return sum; }
PACKED(uint8_t, uint16_t) PACKED(uint16_t, uint32_t) PACKED(int16_t, int32_t)
APART(int32_t, int32_t, cells[0] + cells[1]) APART(pp_wide, pp_wide, cells[0] + cells[1])
APART(float, double, (double)cells[0] + cells[1])
APART(double, double, scale * cells[0] + scale * cells[1])

/* Zeros stand in for a second row, and for the totals at their start. */
#define DEFINE(cell, total)                                                                     \
    PP_INLINE void run_of_##cell(total *totals, const total *earlier, const cell *a,            \
                                 const cell *b, total of_a, total of_b, int64_t count,          \
                                 int step, int weighs) {                                        \
        INDEPENDENT for (int64_t at = 0; at < count; at++) {                                    \
            total sum =                                                                         \
                step == 2 ? pair_of_##cell(a + 2 * at, of_a) + pair_of_##cell(b + 2 * at, of_a) \
                : weighs  ? of_a * a[at] + of_b * b[at]                                         \
                          : (total)a[at] + b[at];                                               \
            totals[at] = earlier[at] + sum;                                                     \
        }                                                                                       \
    }                                                                                           \
    PP_INLINE void row_of_##cell(total *totals, pp_addends rows, total scale, int step,         \
                                 int weighs) {                                                  \
        const cell *a = rows.cells[0];                                                          \
        const cell *b = rows.cells[1] ? rows.cells[1] : (const cell *)pp_zeros;                 \
        const total *earlier = rows.starts ? (const total *)pp_zeros : totals;                  \
        total of_a = rows.weights[0] * scale, of_b = rows.weights[1] * scale;                   \
        int64_t b_step = rows.cells[1] ? step : 0, earlier_step = !rows.starts;                 \
        int64_t count = rows.count / step;                                                      \
        for (; count >= PP_RUN; count -= PP_RUN) {                                              \
            prefetch_run(a, rows.ahead, PP_RUN * step * sizeof(cell));                          \
            prefetch_run(b, rows.ahead, PP_RUN * step * sizeof(cell));                          \
            run_of_##cell(totals, earlier, a, b, of_a, of_b, PP_RUN, step, weighs);             \
            totals += PP_RUN, earlier += PP_RUN * earlier_step;                                 \
            a += PP_RUN * step, b += PP_RUN * b_step;                                           \
        }                                                                                       \
        run_of_##cell(totals, earlier, a, b, of_a, of_b, count, step, weighs);                  \
        if (rows.count % step)                                                                  \
            totals[count] = earlier[count] + (of_a * a[2 * count] + of_a * b[2 * count]);       \
    }                                                                                           \
    NOT_INLINE void add_##cell(total *totals, const pp_addends *rows, total scale) {            \
        int weighs = rows->weights[0] != 1 || rows->weights[1] != 1 || scale != 1;              \
        if (rows->pairs) row_of_##cell(totals, *rows, scale, 2, 0);                             \
        else if (weighs) row_of_##cell(totals, *rows, scale, 1, 1);                             \
        else row_of_##cell(totals, *rows, scale, 1, 0);                                         \
    }
DEFINE(uint8_t, int32_t) DEFINE(uint16_t, int32_t) DEFINE(int16_t, int32_t) DEFINE(int32_t, int32_t)
DEFINE(float, double) DEFINE(double, double) DEFINE(pp_wide, pp_wide)
#undef DEFINE

/* The type that pp_add_rows reads, for cells of a `type` and totals of another. */
PP_INLINE int pp_addend_type(int type, int total_type) {
    if (total_type == PP_INT32) return type == PP_INT8 ? PP_INT16 : type == PP_BOOL ? PP_UINT8 : type;
    return pp_is_floating(type) && pp_size_of(type) < 8 ? PP_FLOAT32 : total_type;
}

PP_INLINE void pp_add_rows(void *totals, const pp_addends *rows, int type) {
    switch (type) {
    case PP_UINT8: add_uint8_t(totals, rows, 1); break;
    case PP_UINT16: add_uint16_t(totals, rows, 1); break;
    case PP_INT16: add_int16_t(totals, rows, 1); break;
    case PP_INT32: add_int32_t(totals, rows, 1); break;
    case PP_FLOAT32: add_float(totals, rows, 1); break;
    case PP_FLOAT64: add_double(totals, rows, rows->scale); break;
    default: add_pp_wide(totals, rows, 1);
    }
}
