/* Adding up the cells of each window along a row. */
#include "loops/weighted/runs.h"

/* In the Units of core/job.pxd. The first window starts within the first cell. */
typedef struct {
    int64_t outputs, channels, window_units, cell_units, offset_units;
} pp_row_windows;

/* `lanes` holds one channel, or several. Then it runs past a pixel, and the next overwrites that.
 * A window has `whole` cells after its first, or one more. So that no branch depends on which, and
 * no NaN spreads, a cell without weight is read from the zeros. */
#define DEFINE(name, total, lanes)                                                                \
    PP_INLINE lanes load_##name(const total *cells, int64_t weight) {                             \
        uintptr_t zeros = (uintptr_t)pp_zeros, chosen = -(uintptr_t)(weight > 0);                 \
        lanes loaded;                                                                             \
        memcpy(&loaded, (void *)(zeros + (((uintptr_t)cells - zeros) & chosen)), sizeof loaded);  \
        return loaded;                                                                            \
    }                                                                                             \
    PP_INLINE void windows_##name(total *restrict totals, const total *restrict cells,            \
                                  pp_row_windows row, int64_t channels, int64_t whole,            \
                                  int splits) {                                                   \
        int64_t unit = splits ? row.cell_units : 1, window = row.window_units;                    \
        int64_t rest = window - whole * unit;                                                     \
        int64_t offset = splits ? row.offset_units : 0;                                           \
        for (int64_t output = 0; output < row.outputs; output++, totals += channels) {            \
            int64_t head = whole || unit - offset < window ? unit - offset : window;              \
            int64_t end = offset + rest, more = splits && end >= unit;                            \
            int64_t near = more ? unit : end, far = end - near;                                   \
            for (int64_t at = 0; at < channels; at += sizeof(lanes) / sizeof(total)) {            \
                const total *cell = cells + at, *last = cell + whole * channels;                  \
                lanes sum = load_##name(cell, 1) * (total)head;                                   \
                for (int64_t tap = 1; tap < whole; tap++)                                         \
                    sum += load_##name(cell + tap * channels, 1) * (total)unit;                   \
                if (splits && whole) sum += load_##name(last, near) * (total)near;                \
                if (splits) sum += load_##name(last + channels, far) * (total)far;                \
                memcpy(totals + at, &sum, sizeof sum);                                            \
            }                                                                                     \
            cells += (whole + more) * channels, offset = end - (unit & -more);                    \
        }                                                                                         \
    }                                                                                             \
    NOT_INLINE void spaced_##name(total *totals, const total *cells, pp_row_windows row) {        \
        int64_t whole = row.window_units / row.cell_units, splits = row.cell_units > 1;           \
        int64_t channels = sizeof(lanes) < 16 ? 1 : row.channels;                                 \
        if (splits && whole == 1) windows_##name(totals, cells, row, channels, 1, 1);             \
        else if (splits && whole == 2) windows_##name(totals, cells, row, channels, 2, 1);        \
        else if (splits && whole == 3) windows_##name(totals, cells, row, channels, 3, 1);        \
        else if (splits) windows_##name(totals, cells, row, channels, whole, 1);                  \
        else if (whole == 2 && channels == 3) windows_##name(totals, cells, row, 3, 2, 0);        \
        else if (whole == 2) windows_##name(totals, cells, row, channels, 2, 0);                  \
        else if (whole == 3) windows_##name(totals, cells, row, channels, 3, 0);                  \
        else if (whole == 4) windows_##name(totals, cells, row, channels, 4, 0);                  \
        else windows_##name(totals, cells, row, channels, whole, 0);                              \
    }
/* Unsigned, since lanes past the last pixel may hold anything, and so may overflow. */
typedef uint32_t four_int32 __attribute__((vector_size(16)));
typedef double four_doubles __attribute__((vector_size(32)));
DEFINE(int32, uint32_t, uint32_t) DEFINE(int32s, uint32_t, four_int32)
DEFINE(double, double, double) DEFINE(doubles, double, four_doubles)
DEFINE(wide, pp_wide, pp_wide)
#undef DEFINE

PP_INLINE void pp_add_windows(void *totals, const void *cells, int type, pp_row_windows row) {
    if (type == PP_INT128) spaced_wide(totals, cells, row);
    else if (type == PP_INT32)
        (row.channels == 1 ? spaced_int32 : spaced_int32s)(totals, cells, row);
    else (row.channels == 1 ? spaced_double : spaced_doubles)(totals, cells, row);
}
