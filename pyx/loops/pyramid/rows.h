/* The loops of pyramid.pyx: one body each, which the compiler vectorises for each pair of types.
 * Totals are INT32, FLOAT64 or INT128. */
#include "core/cells.h"

#define NOT_INLINE static __attribute__((noinline))

/* Narrow neighbours are loaded as one number, which saves shuffling them apart. */
#define NEIGHBOURS(total, cells) ((total)(cells)[0] + (cells)[1])
#define PACKED(name, cell, pair)                                       \
    PP_INLINE int32_t packed_##name(const cell *cells) {               \
        pair both;                                                     \
        memcpy(&both, cells, sizeof both);                             \
        return (int32_t)(cell)both + (both >> 8 * (int)sizeof(cell));  \
    }
PACKED(uint8_t, uint8_t, uint16_t) PACKED(uint16_t, uint16_t, uint32_t) PACKED(int16_t, int16_t, int32_t)
#define PAIR_uint8_t(total, cells) packed_uint8_t(cells)
#define PAIR_uint16_t(total, cells) packed_uint16_t(cells)
#define PAIR_int16_t(total, cells) packed_int16_t(cells)

#define EACH(count, term)                                          \
    if (starts)                                                    \
        for (int64_t at = 0; at < count; at++) totals[at] = term;  \
    else                                                           \
        for (int64_t at = 0; at < count; at++) totals[at] += term

#define DEFINE(cell, total, pair)                                                                 \
    NOT_INLINE void add_##cell(total *restrict totals, const cell *restrict cells, int64_t count, \
                               total weight, int starts) {                                        \
        if (weight == 1) {                                                                        \
            EACH(count, cells[at]);                                                               \
        } else {                                                                                  \
            EACH(count, weight * cells[at]);                                                      \
        }                                                                                         \
    }                                                                                             \
    NOT_INLINE void pair_##cell(total *restrict totals, const cell *restrict cells,               \
                                int64_t count, total weight, int starts) {                        \
        EACH(count / 2, pair(total, cells + 2 * at));                                             \
        if (count % 2) add_##cell(totals + count / 2, cells + count - 1, 1, weight, starts);      \
    }
/* Only float64 cells are scaled, and that must come before any sum. */
#define SCALED(total, cells) (weight * (cells)[0] + weight * (cells)[1])
DEFINE(uint8_t, int32_t, PAIR_uint8_t)
DEFINE(uint16_t, int32_t, PAIR_uint16_t)
DEFINE(int16_t, int32_t, PAIR_int16_t)
DEFINE(int32_t, int32_t, NEIGHBOURS)
DEFINE(float, double, NEIGHBOURS)
DEFINE(double, double, SCALED)
DEFINE(pp_wide, pp_wide, NEIGHBOURS)
#undef DEFINE

/* The type that pp_add_row reads, for cells of a `type` and totals of another. */
PP_INLINE int pp_addend_type(int type, int total_type) {
    if (total_type == PP_INT32) return type == PP_INT8 ? PP_INT16 : type;
    return pp_is_floating(type) && total_type == PP_FLOAT64 && type != PP_FLOAT64 ? PP_FLOAT32 : total_type;
}

/* Adds `count` cells, or with `pairs` the sums of neighbours, to the totals or else `starts` them.
 * Floating cells weigh `weight * scale`. Pairs have the weight 1. */
PP_INLINE void pp_add_row(void *totals, const void *cells, int type, int64_t count, int64_t weight,
                          double scale, int starts, int pairs) {
#define CALL(cell, factor) (pairs ? pair_##cell : add_##cell)(totals, cells, count, factor, starts)
    switch (type) {
    case PP_UINT8: CALL(uint8_t, weight); break;
    case PP_UINT16: CALL(uint16_t, weight); break;
    case PP_INT16: CALL(int16_t, weight); break;
    case PP_INT32: CALL(int32_t, weight); break;
    case PP_FLOAT32: CALL(float, weight); break;
    case PP_FLOAT64: CALL(double, weight * scale); break;
    default: CALL(pp_wide, weight);
    }
#undef CALL
}

#define KEEP_GREATER(total)                                          \
    for (int64_t at = 0; at < count; at++) {                         \
        total kept = ((total *)totals)[at];                          \
        total cell = sign * ((const total *)cells)[at];              \
        ((total *)totals)[at] = starts || cell > kept || cell != cell ? cell : kept; \
    }

/* Like pp_add_row for maxima, of FLOAT64 or INT128. A minimum is that of the negated cells. */
NOT_INLINE void pp_keep_greater(void *restrict totals, const void *restrict cells, int type,
                                int64_t count, int sign, int starts) {
    if (type == PP_FLOAT64) KEEP_GREATER(double) else KEEP_GREATER(pp_wide)
}

/* Windows along a row, in the units of core/pyramid.pxd. The first starts within the first cell. */
typedef struct {
    int64_t outputs, channels, window_units, cell_units, offset_units;
    int weighs; /* or else each cell in a window counts as 1 */
} pp_row_windows;

/* `lanes` holds one channel, or several. Then it runs past a pixel, and the next overwrites that. */
#define DEFINE(name, total, lanes)                                                                \
    PP_INLINE lanes load_##name(const total *cells) {                                             \
        lanes loaded;                                                                             \
        memcpy(&loaded, cells, sizeof loaded);                                                    \
        return loaded;                                                                            \
    }                                                                                             \
    PP_INLINE void windows_##name(total *restrict totals, const total *restrict cells,            \
                                  pp_row_windows row, int64_t channels, int64_t window,           \
                                  int64_t unit) {                                                 \
        int64_t whole = window / unit, rest = window % unit;                                      \
        int64_t offset = unit == 1 ? 0 : row.offset_units;                                        \
        total inner_weight = row.weighs ? unit : 1;                                               \
        for (int64_t output = 0; output < row.outputs; output++, totals += channels) {            \
            int64_t head = unit - offset < window ? unit - offset : window, last = whole;         \
            offset += rest;                                                                       \
            if (offset >= unit) offset -= unit, last++;                                           \
            total first_weight = row.weighs ? head : 1, last_weight = row.weighs ? offset : 1;    \
            for (int64_t at = 0; at < channels; at += sizeof(lanes) / sizeof(total)) {            \
                lanes sum = load_##name(cells + at);                                              \
                if (unit > 1) sum *= first_weight;                                                \
                for (int64_t cell = 1; cell < last; cell++) {                                     \
                    lanes inner = load_##name(cells + cell * channels + at);                      \
                    sum += unit > 1 ? inner_weight * inner : inner;                               \
                }                                                                                 \
                if (last && offset) sum += last_weight * load_##name(cells + last * channels + at); \
                memcpy(totals + at, &sum, sizeof sum);                                            \
            }                                                                                     \
            cells += last * channels;                                                             \
        }                                                                                         \
    }                                                                                             \
    PP_INLINE void spaced_##name(total *totals, const total *cells, pp_row_windows row,           \
                                 int64_t channels) {                                              \
        int64_t window = row.window_units;                                                        \
        if (row.cell_units > 1) windows_##name(totals, cells, row, channels, window, row.cell_units); \
        else if (window == 2) windows_##name(totals, cells, row, channels, 2, 1);                 \
        else if (window == 3) windows_##name(totals, cells, row, channels, 3, 1);                 \
        else if (window == 4) windows_##name(totals, cells, row, channels, 4, 1);                 \
        else windows_##name(totals, cells, row, channels, window, 1);                             \
    }
typedef int32_t four_int32 __attribute__((vector_size(16)));
typedef double four_doubles __attribute__((vector_size(32)));
DEFINE(int32, int32_t, int32_t) DEFINE(int32s, int32_t, four_int32)
DEFINE(double, double, double) DEFINE(doubles, double, four_doubles)
DEFINE(wide, pp_wide, pp_wide)
#undef DEFINE

NOT_INLINE void pp_add_windows(void *totals, const void *cells, int type, pp_row_windows row) {
    int64_t channels = row.channels;
    if (type == PP_INT128) windows_wide(totals, cells, row, channels, row.window_units, row.cell_units);
    else if (type == PP_INT32 && channels == 1) spaced_int32(totals, cells, row, 1);
    else if (type == PP_INT32) spaced_int32s(totals, cells, row, channels);
    else if (channels == 1) spaced_double(totals, cells, row, 1);
    else spaced_doubles(totals, cells, row, channels);
}

/* Divides by 2**shift, rounding half up, into cells of one or two bytes that hold the results. */
NOT_INLINE void pp_shift_totals(void *restrict means, int64_t size, const int32_t *restrict totals,
                                int64_t count, int shift) {
    int32_t half = 1 << shift >> 1;
    if (size == 1)
        for (int64_t at = 0; at < count; at++) ((uint8_t *)means)[at] = (totals[at] + half) >> shift;
    else
        for (int64_t at = 0; at < count; at++) ((uint16_t *)means)[at] = (totals[at] + half) >> shift;
}
