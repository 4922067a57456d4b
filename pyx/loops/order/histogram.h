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

PP_INLINE void pp_add_bins(pp_bins *bins, const pp_bins *more) { *bins += *more; }
PP_INLINE void pp_subtract_bins(pp_bins *bins, const pp_bins *fewer) { *bins -= *fewer; }

/* Gives the bin that holds the cell of this rank, and sets `rank` to its rank within that bin. */
PP_INLINE int pp_find_bin(const pp_bins *bins, int *rank) {
    typedef uint64_t words __attribute__((vector_size(32)));
    words passed = (words)(*bins <= (uint16_t)*rank) & 0x0001000100010001;
    int bin = (passed[0] + passed[1] + passed[2] + passed[3]) * 0x0001000100010001 >> 48;
    *rank -= (*bins)[(bin - 1) & 15] & -(bin > 0);
    return bin;
}
