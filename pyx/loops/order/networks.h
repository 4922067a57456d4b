/* Sorting networks in registers, for columns.pxi. Their sizes must be literals. */
#include "simd/vector.h"

/* Batcher's odd-even merge of two adjacent sorted lists. It is that of two lists of `half`, whose
 * outer ends hold values that never move, without the comparisons that those take part in. */
PP_INLINE void pp_merge_vectors(vec *wires, int count, int more) {
    const int longer = count > more ? count : more;
    const int half = longer > 8 ? 16 : longer > 4 ? 8 : longer > 2 ? 4 : longer;
#pragma GCC unroll 5
    for (int level = 0; level < 5; level++) {
#pragma GCC unroll 16
        for (int at = 0; at < 16; at++) {
            const int distance = half >> level, place = at + half - count;
            if (!distance || at + distance >= count + more) continue;
            if (level ? !(place & distance) : place >= half) continue;
            vec low = v_min(wires[at], wires[at + distance]);
            wires[at + distance] = v_max(wires[at], wires[at + distance]);
            wires[at] = low;
        }
    }
}

/* Sorts each lane of two to five vectors, in place. */
PP_INLINE void pp_sort_vectors(vec *wires, int count) {
    pp_merge_vectors(wires, 1, 1);
    if (count > 3) pp_merge_vectors(wires + 2, 1, 1);
    if (count > 2) pp_merge_vectors(wires, 2, count > 3 ? 2 : 1);
    if (count > 4) pp_merge_vectors(wires, 4, 1);
}
