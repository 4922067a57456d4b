/* The loop of class_counts.pxi that works on counts, which are wider than its unit's lanes. */
#include "simd/vector.h"

typedef int32_t count_vec __attribute__((vector_size(VECTOR_BYTES), may_alias));

/* Keeps the greater of each best score and count * classes + rank. It takes whole vectors. */
PP_INLINE void pp_keep_best(int32_t *best, const int32_t *counts, int64_t length, int32_t classes,
                            int32_t rank) {
    for (int64_t at = 0; at < length; at += VECTOR_BYTES / 4) {
        count_vec score = *(const count_vec *)(counts + at) * classes + rank;
        count_vec *kept = (count_vec *)(best + at);
        *kept ^= (*kept ^ score) & (score > *kept);
    }
}
