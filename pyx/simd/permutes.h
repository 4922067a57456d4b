/* Moving lanes of 4 or 8 bytes to places that are known only at run time.
 *
 * A vector of picks says which lane each lane of the result takes. Its format belongs to the
 * instruction set, so only set_pick may write it.
 */
#ifndef PYPOOL_PERMUTES_H
#define PYPOOL_PERMUTES_H

#include "simd/vector.h"

/* A pick is the number of one such unit. A wider lane takes several picks. */
#ifndef PERMUTED_UNIT
#define PERMUTED_UNIT uint32_t
#endif
enum { PERMUTED_UNITS = VECTOR_BYTES / sizeof(PERMUTED_UNIT) };

/* Makes `lane` take the lane `from`, where lanes have `size` bytes. */
PP_INLINE void set_pick(vec *picks, int64_t lane, int64_t from, int size) {
    const int units = size / (int)sizeof(PERMUTED_UNIT);
    for (int unit = 0; unit < units; unit++)
        ((PERMUTED_UNIT *)picks)[lane * units + unit] = (PERMUTED_UNIT)(from * units + unit);
}

/* Each lane takes any lane of a followed by b. */
PP_INLINE vec v_permute(vec a, vec b, vec picks) {
#ifdef PERMUTE
    return (vec)PERMUTE(a, b, picks);
#else
    PERMUTED_UNIT both[2 * PERMUTED_UNITS], picked[PERMUTED_UNITS];
    v_store_lanes(both, a), v_store_lanes(both + PERMUTED_UNITS, b), v_store_lanes(picked, picks);
    for (int unit = 0; unit < PERMUTED_UNITS; unit++) picked[unit] = both[picked[unit]];
    return v_load_lanes(picked);
#endif
}

/* Each lane takes any lane of a. */
PP_INLINE vec v_permute_one(vec a, vec picks) {
#ifdef PERMUTE_ONE
    return (vec)PERMUTE_ONE(a, picks);
#else
    return v_permute(a, a, picks);
#endif
}

#endif
