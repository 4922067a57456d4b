/* The vector loops of pivots.pxi, which work on 16-bit numbers whatever the cells' type is. */
#include "simd/vector.h"

typedef int16_t shorts __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef uint16_t unsigned_shorts __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef int32_t wider __attribute__((vector_size(2 * VECTOR_BYTES), aligned(1), may_alias));
enum { PP_SHORTS = VECTOR_BYTES / 2, PP_TABLE_ROWS = 2 * PP_SHORTS };

/* The column and the row in its tile of each cell of a group of 64 ranks. */
typedef struct {
    uint16_t columns[64], rows[64];
} pp_group;

/* How to tell whether a place in the window's box is one of its taps. */
enum {
    PP_BOX,
    PP_ROUND, /* by its squared distance from the centre, which must lie in a range */
    PP_RUNS,  /* by the one run of its row */
    PP_FLAGS,
};

typedef struct {
    int kind;
    int64_t width, height;
    uint16_t least_square, squares;
    const uint16_t *firsts, *lengths; /* padded with zeros to a multiple of PP_TABLE_ROWS */
    const uint8_t *flags;
} pp_shape;

/* Adds `sign` to each of `columns` counts for every cell that lies below the column's pivot. The
 * cells lie at the `offsets` from the column's entry in `groups`. It works on whole vectors. */
static __attribute__((noinline, unused)) void pp_count_below(
    int32_t *counts, const int16_t *pivots, int64_t columns, const int16_t *groups,
    const int64_t *offsets, int64_t cells, int sign) {
    for (int64_t first = 0; first < cells; first += INT16_MAX) {
        int64_t stop = cells - first < INT16_MAX ? cells : first + INT16_MAX;
        for (int64_t at = 0; at < columns; at += 2 * PP_SHORTS) {
            const shorts *limits = (const shorts *)(pivots + at);
            shorts below[2] = {{0}, {0}}, left = limits[0], right = limits[1];
            for (int64_t cell = first; cell < stop; cell++) {
                const shorts *own = (const shorts *)(groups + offsets[cell] + at);
                below[0] += (own[0] - left) >> 15, below[1] += (own[1] - right) >> 15;
            }
            wider *totals = (wider *)(counts + at);
            totals[0] -= sign * __builtin_convertvector(below[0], wider);
            totals[1] -= sign * __builtin_convertvector(below[1], wider);
        }
    }
}

/* A bit for each lane in which `a` is below `b`. */
PP_INLINE uint64_t lanes_below(unsigned_shorts a, unsigned_shorts b) {
#ifdef SHORTS_BELOW
    return SHORTS_BELOW(a, b);
#else
    const unsigned_shorts places = {1, 2, 4, 8, 16, 32, 64, 128};
    unsigned_shorts flags = (unsigned_shorts)(a < b);
    uint64_t bits = 0, halves[2];
    for (int part = 0; part < PP_SHORTS / 8; part++) {
        unsigned_shorts own = {0};
        memcpy(&own, (const uint16_t *)&flags + 8 * part, 16);
        own &= places;
        memcpy(halves, &own, 16);
        bits |= (halves[0] | halves[1]) * 0x0001000100010001 >> 48 << 8 * part;
    }
    return bits;
#endif
}

/* Gives a bit for each of the group's cells that the window at this column and row holds. */
PP_INLINE uint64_t pp_members_of(const pp_group *group, const pp_shape *shape, int64_t column,
                                 int64_t row) {
    const unsigned_shorts zeros = {0};
    uint64_t members = 0;
    for (int at = 0; at < 64; at += PP_SHORTS) {
        unsigned_shorts x = *(const unsigned_shorts *)(group->columns + at) - (uint16_t)column;
        unsigned_shorts y = *(const unsigned_shorts *)(group->rows + at) - (uint16_t)row;
        unsigned_shorts first = zeros, length = zeros + (uint16_t)shape->width;
#ifdef LOOK_UP_SHORTS
        for (int64_t top = 0; shape->kind == PP_RUNS && top < shape->height; top += PP_TABLE_ROWS) {
            first = LOOK_UP_SHORTS(first, shape->firsts + top, y, top);
            length = LOOK_UP_SHORTS(length, shape->lengths + top, y, top);
        }
#endif
        uint64_t inside = lanes_below(y, zeros + (uint16_t)shape->height);
        inside &= lanes_below(x - first, length);
        if (shape->kind == PP_ROUND) {
            x -= (uint16_t)(shape->width / 2), y -= (uint16_t)(shape->height / 2);
            inside &= lanes_below(x * x + y * y - shape->least_square, zeros + shape->squares);
        }
        members |= inside << at;
    }
    if (shape->kind == PP_BOX || shape->kind == PP_ROUND) return members;
#ifdef LOOK_UP_SHORTS
    if (shape->kind == PP_RUNS) return members;
#endif
    for (uint64_t rest = members; rest; rest &= rest - 1) {
        int at = __builtin_ctzll(rest);
        int64_t tap = (group->rows[at] - row) * shape->width + group->columns[at] - column;
        members ^= (uint64_t)(shape->flags[tap] ^ 1) << at;
    }
    return members;
}

/* Clears the lowest `count` of the bits that are set. */
PP_INLINE uint64_t pp_without_lowest(uint64_t bits, int64_t count) {
#ifdef DEPOSIT_BITS
    return DEPOSIT_BITS(~(uint64_t)0 << count, bits);
#else
    while (count--) bits &= bits - 1;
    return bits;
#endif
}
