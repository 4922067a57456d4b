/* The cumulative counts of 16 bins, for histogram.pxi. */
#include "core/cells.h"

typedef uint16_t pp_bins __attribute__((vector_size(32), may_alias, aligned(32)));

/* Adds `change`, which is 1 or -1, to this bin and to all those above it. */
PP_INLINE void pp_count_bin(pp_bins *bins, int bin, int change) {
    static const uint16_t steps[32] = {[16 ... 31] = 1};
    pp_bins step;
    memcpy(&step, steps + 16 - bin, sizeof step);
    *bins = change > 0 ? *bins + step : *bins - step;
}

/* A window's counts may need 32 bits. The even and the odd bins lie apart, so shifts widen them. */
typedef int32_t eight_counts __attribute__((vector_size(32), may_alias, aligned(32)));
typedef uint32_t eight_pairs __attribute__((vector_size(32)));
typedef struct {
    eight_counts even, odd;
} pp_totals;

/* Adds up so many columns. Any `at_once` of them must have under 65,536 cells. */
PP_INLINE void pp_add_columns(pp_totals *totals, const pp_bins *columns, int64_t count,
                              int64_t at_once) {
    totals->even = totals->odd = (eight_counts){0};
    for (int64_t at = 0; at < count;) {
        pp_bins sum = {0};
        for (int64_t stop = at + at_once < count ? at + at_once : count; at < stop; at++)
            sum += columns[at];
        totals->even += (eight_counts)((eight_pairs)sum & 0xFFFF);
        totals->odd += (eight_counts)((eight_pairs)sum >> 16);
    }
}

/* Adds one column, and takes another away. */
PP_INLINE void pp_swap_columns(pp_totals *totals, const pp_bins *more, const pp_bins *fewer) {
    eight_pairs change = (eight_pairs)(*more - *fewer);
    totals->even += (eight_counts)(change << 16) >> 16;
    totals->odd += (eight_counts)change >> 16;
}

/* Gives the bin that holds the cell of this rank, and sets `rank` to its rank within that bin. */
PP_INLINE int pp_find_bin(const pp_totals *totals, int *rank) {
    typedef uint64_t words __attribute__((vector_size(32)));
    words passed = (words)(((eight_pairs)(totals->even - (*rank + 1)) >> 31) +
                           ((eight_pairs)(totals->odd - (*rank + 1)) >> 31));
    int bin = (passed[0] + passed[1] + passed[2] + passed[3]) * 0x100000001 >> 32;
    int earlier = (bin - 1) & 15;
    *rank -= ((const int32_t *)totals)[8 * (earlier & 1) + (earlier >> 1)] & -(bin > 0);
    return bin;
}
