/* Adding up whole rows by their weights, cell by cell. */
#include "loops/area/runs.h"
#include "platform/vectorise.h"

/* One or two rows to add to a row of totals. Two streams keep more of the memory busy. */
typedef struct {
    const void *cells[2]; /* the second may be NULL */
    int64_t weights[2];
    double scale;  /* of float64 cells */
    int64_t count; /* of cells in each */
    int64_t ahead; /* in bytes, what to prefetch */
    int starts;    /* the totals hold nothing yet */
} pp_addends;

/* Zeros stand in for a second row, and for the totals at their start. */
#define DEFINE(cell, total)                                                                      \
    PP_INLINE void run_of_##cell(total *totals, const total *earlier, const cell *a,             \
                                 const cell *b, total of_a, total of_b, int64_t count) {         \
        INDEPENDENT for (int64_t at = 0; at < count; at++)                                       \
            totals[at] = earlier[at] + (of_a * a[at] + of_b * b[at]);                            \
    }                                                                                            \
    NOT_INLINE void add_##cell(total *totals, const pp_addends *rows, total scale) {             \
        const cell *a = rows->cells[0];                                                          \
        const cell *b = rows->cells[1] ? rows->cells[1] : (const cell *)pp_zeros;                \
        const total *earlier = rows->starts ? (const total *)pp_zeros : totals;                  \
        total of_a = rows->weights[0] * scale, of_b = rows->weights[1] * scale;                  \
        int64_t b_step = rows->cells[1] ? PP_RUN : 0, earlier_step = rows->starts ? 0 : PP_RUN;  \
        int64_t count = rows->count, ahead = rows->ahead;                                        \
        for (; count >= PP_RUN; count -= PP_RUN) {                                               \
            prefetch_run(a, ahead, PP_RUN * sizeof(cell));                                       \
            prefetch_run(b, ahead, PP_RUN * sizeof(cell));                                       \
            run_of_##cell(totals, earlier, a, b, of_a, of_b, PP_RUN);                            \
            totals += PP_RUN, earlier += earlier_step, a += PP_RUN, b += b_step;                 \
        }                                                                                        \
        run_of_##cell(totals, earlier, a, b, of_a, of_b, count);                                 \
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
