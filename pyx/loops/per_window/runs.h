/* Evenly spaced cells of any type, to and from float64 lanes. Pitches are in cells. */
#include "simd/vector.h"

enum { RUN_CELLS = 128, RUN_VECTORS = RUN_CELLS / LANES };

typedef VECTOR_OF(float) float_vec;
#ifndef WIDEN_FLOATS
#define WIDEN_FLOATS(a) __builtin_convertvector(a, vec)
#endif

#define FLOAT_AT(pitch, i) ((const float *)cells)[(at + i) * pitch]
#define CELL_AT(literal, i) pp_read(cells, literal, (at + i) * pitch)
#define CELL_OR_LAST(literal, i) pp_read(cells, literal, (at + i < count ? at + i : count - 1) * pitch)

/* The second vector overlaps the first by a lane, so that it ends on a cell that is wanted. */
#define EVEN_LANE(n, i) (2 * (i) + ((i) >= LANES / 2))
#ifdef __clang__
#define EVEN_FLOATS(a, b) __builtin_shufflevector(a, b, EACH_LANE(EVEN_LANE, 0))
#else
#define EVEN_FLOATS(a, b) __builtin_shuffle(a, b, (VECTOR_OF(int32_t)){EACH_LANE(EVEN_LANE, 0)})
#endif

PP_INLINE float_vec floats_at(const char *cells, int64_t at) {
    float_vec floats;
    memcpy(&floats, (const float *)cells + at, sizeof floats);
    return floats;
}

/* Reads `count` cells into the lanes of `values`. The lanes after those repeat the last cell. */
static __attribute__((noinline, unused)) void read_run(
    vec *values, const char *cells, int type, int64_t pitch, int64_t count) {
    int64_t at = 0;
    if (type == PP_FLOAT32) {
        for (; pitch == 1 && at + LANES <= count; at += LANES)
            *values++ = WIDEN_FLOATS(floats_at(cells, at));
        for (; pitch == 2 && at + LANES <= count; at += LANES) {
            __builtin_prefetch((const float *)cells + 2 * at + 4 * RUN_CELLS);
            *values++ = WIDEN_FLOATS(
                EVEN_FLOATS(floats_at(cells, 2 * at), floats_at(cells, 2 * at + LANES - 1)));
        }
        for (; at + LANES <= count; at += LANES)
            *values++ = WIDEN_FLOATS(((float_vec){EACH_LANE(FLOAT_AT, pitch)}));
    }
#define BODY(literal)                                                                       \
    for (; at + LANES <= count; at += LANES) *values++ = (vec){EACH_LANE(CELL_AT, literal)}; \
    if (at < count) *values = (vec){EACH_LANE(CELL_OR_LAST, literal)}
    PP_SWITCH_TYPE(type, BODY)
#undef BODY
}

/* Converts the first `count` lanes of `values` to `type`, and writes them to the cells. */
static __attribute__((noinline, unused)) void write_run(
    char *cells, int type, int64_t pitch, const vec *values, int64_t count) {
    const double *lanes = (const double *)values;
    int64_t at = 0;
    for (; type == PP_FLOAT32 && pitch == 1 && at + LANES <= count; at += LANES) {
        float_vec floats = __builtin_convertvector(*values++, float_vec);
        memcpy((float *)cells + at, &floats, sizeof floats);
    }
#define BODY(literal) \
    for (; at < count; at++) pp_write(cells, literal, at * pitch, lanes[at])
    PP_SWITCH_TYPE(type, BODY)
#undef BODY
}

PP_INLINE vec v_abs(vec a) { return i_and(a, i_all(INT64_MAX)); }

PP_INLINE int i_any(vec a) {
    int64_t any = 0;
    for (int i = 0; i < LANES; i++) any |= ((integer_vec)a)[i];
    return any != 0;
}
