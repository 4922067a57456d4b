/* What the loops over a row share. Each has one body, which the compiler vectorises for each type.
 * Totals are INT32, FLOAT64 or INT128. */
#ifndef PYPOOL_WEIGHTED_RUNS_H
#define PYPOOL_WEIGHTED_RUNS_H

#include "core/cells.h"

#define NOT_INLINE static __attribute__((noinline))

enum { PP_RUN = 64 }; /* totals between prefetches */
static const pp_wide pp_zeros[2 * PP_RUN] __attribute__((aligned(64)));

PP_INLINE void prefetch_run(const void *first, int64_t ahead, int size) {
    for (int at = 0; at < size; at += 64)
        __builtin_prefetch((const char *)first + ahead + at, 0, 2);
}

#endif
