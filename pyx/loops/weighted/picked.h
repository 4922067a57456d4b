/* Adding up short windows along a row, a vector of them at a time.
 *
 * A step loads two vectors of cells, and for each tap permutes them by a table and weighs them. The
 * table ends where the windows come back to their first offset, so for most ratios it is short.
 */
#include "loops/weighted/windows.h"
#include "simd/permutes.h"

enum { PP_MOST_PICKED_TAPS = 4, PP_MOST_STEPS = 256 };

typedef struct {
    pp_row_windows row; /* that the table describes */
    int taps, steps;
    struct { int32_t cells, totals; } moves[PP_MOST_STEPS]; /* by which each step advances */
    vec entries[2 * PP_MOST_PICKED_TAPS * PP_MOST_STEPS];   /* each tap's picks, then its weights */
} pp_step_table;

PP_INLINE int64_t most_taps(int64_t window, int64_t cell) {
    return window % cell && cell % window ? window / cell + 2 : (window + cell - 1) / cell;
}

/* Gives the windows that every step holds, or 0 if steps do not pay for such windows. */
PP_INLINE int64_t pp_windows_per_step(int64_t window, int64_t cell, int64_t channels, int type) {
#ifdef PERMUTE
    int64_t lanes = VECTOR_BYTES / pp_size_of(type), taps = most_taps(window, cell);
    if (type == PP_INT128 || taps > PP_MOST_PICKED_TAPS || taps * channels > 2 * lanes) return 0;
    double fitting = (double)(2 * lanes / channels - taps) * cell / window + 1;
    int64_t windows = fitting < lanes / channels ? (int64_t)fitting : lanes / channels;
    return windows * channels > taps ? windows : 0;
#else
    return 0;
#endif
}

/* Writes the picks and weights of one window, which starts `start` units into the step. */
static void list_window(pp_step_table *table, vec *entries, int64_t lane, int64_t start, int type) {
    pp_row_windows row = table->row;
    int64_t pixel = start / row.cell_units, stop = start + row.window_units;
    for (; start < stop; entries += 2, pixel++) {
        int64_t end = (pixel + 1) * row.cell_units < stop ? (pixel + 1) * row.cell_units : stop;
        for (int64_t channel = 0; channel < row.channels; channel++) {
            set_pick(entries, lane + channel, pixel * row.channels + channel, pp_size_of(type));
            if (type == PP_INT32) ((uint32_t *)(entries + 1))[lane + channel] = end - start;
            else ((double *)(entries + 1))[lane + channel] = end - start;
        }
        start = end;
    }
}

/* Lists the steps for a row. It leaves none if they do not pay, or would not fit the table. */
NOT_INLINE void list_steps(pp_step_table *table, pp_row_windows row, int type) {
    int64_t windows = pp_windows_per_step(row.window_units, row.cell_units, row.channels, type);
    int64_t offset = row.offset_units, listed = 0;
    table->row = row, table->steps = 0, table->taps = most_taps(row.window_units, row.cell_units);
    /* A block of a larger job may start at an offset at which its windows have one more cell. */
    if (row.cell_units % row.window_units == 0 && offset % row.window_units) return;
    if (row.window_units % row.cell_units == 0 && offset) return;
    while (windows && listed < row.outputs && !(listed && offset == row.offset_units)) {
        if (table->steps == PP_MOST_STEPS) {
            table->steps = 0;
            return;
        }
        vec *entries = table->entries + 2 * table->taps * table->steps;
        memset(entries, 0, 2 * table->taps * sizeof(vec));
        for (int64_t window = 0; window < windows; window++, offset += row.window_units)
            list_window(table, entries, window * row.channels, offset, type);
        table->moves[table->steps].cells = offset / row.cell_units * row.channels;
        table->moves[table->steps++].totals = windows * row.channels;
        offset %= row.cell_units, listed += windows;
    }
}

/* A tap without weight must add nothing, even if the cell that it picks is NaN. */
#define DEFINE(total)                                                                            \
    typedef total total##_lanes __attribute__((vector_size(VECTOR_BYTES)));                      \
    PP_INLINE void steps_of_##total(total *totals, const total *cells,                           \
                                    const pp_step_table *table, int taps, int weighs) {          \
        const int lanes = VECTOR_BYTES / sizeof(total);                                          \
        const total *stop = totals + table->row.outputs * table->row.channels;                   \
        for (int step = 0, steps = table->steps; totals < stop;) {                               \
            const vec *entries = table->entries + 2 * taps * step;                               \
            vec first = v_load_lanes(cells), second = v_load_lanes(cells + lanes);               \
            total##_lanes sum = {0};                                                             \
            for (int tap = 0; tap < taps; tap++) {                                               \
                total##_lanes term = (total##_lanes)v_permute(first, second, entries[2 * tap]);  \
                total##_lanes weight = (total##_lanes)entries[2 * tap + 1];                      \
                if (weighs && tap && sizeof(total) == 8)                                         \
                    term = (total##_lanes)((vec)term & (vec)(weight != 0));                      \
                if (weighs) term *= weight;                                                      \
                sum = tap ? sum + term : term;                                                   \
            }                                                                                    \
            memcpy(totals, &sum, sizeof sum);                                                    \
            cells += table->moves[step].cells, totals += table->moves[step].totals;              \
            step = step + 1 == steps ? 0 : step + 1;                                             \
        }                                                                                        \
    }                                                                                            \
    NOT_INLINE void picked_##total(total *totals, const total *cells,                            \
                                   const pp_step_table *table) {                                 \
        int taps = table->taps, weighs = table->row.cell_units > 1;                              \
        if (taps == 2 && weighs) steps_of_##total(totals, cells, table, 2, 1);                   \
        else if (taps == 2) steps_of_##total(totals, cells, table, 2, 0);                        \
        else if (weighs) steps_of_##total(totals, cells, table, taps, 1);                        \
        else steps_of_##total(totals, cells, table, taps, 0);                                    \
    }
DEFINE(uint32_t) DEFINE(double)
#undef DEFINE

PP_INLINE void pp_forget_steps(pp_step_table *table) { table->row.outputs = -1; }

/* Does pp_add_windows, by steps if they pay. It may write a vector past the last total. */
PP_INLINE void pp_add_windows_by_steps(void *totals, const void *cells, int type,
                                       pp_row_windows row, pp_step_table *table) {
    if (memcmp(&table->row, &row, sizeof row)) list_steps(table, row, type);
    if (!table->steps) pp_add_windows(totals, cells, type, row);
    else if (type == PP_INT32) picked_uint32_t(totals, cells, table);
    else picked_double(totals, cells, table);
}
