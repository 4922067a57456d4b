/* The loops of convert.pyx: one body, which the compiler vectorises for each pair of types. */
#include "simd/vector.h"

#define IS_INTEGER(type) ((type) <= PP_UINT64 || (type) == PP_INT128)
#define IS_HALF(type) ((type) == PP_FLOAT16 || (type) == PP_BFLOAT16)

/* The pairs that have a loop: into the types that dispatch.pyx widens to, and out of those that a
 * loop leaves in its stage. */
PP_INLINE int pp_converts_directly(int to, int from) {
    if (from == PP_INT128) return IS_INTEGER(to); /* no job asks for another */
    if (from == PP_INT32) return IS_INTEGER(to) || to == PP_FLOAT64;
    return to == PP_FLOAT64 || from == PP_FLOAT64 || (to == PP_FLOAT32 && pp_size_of(from) <= 2) ||
           (from == PP_FLOAT32 && (IS_HALF(to) || to == PP_UINT8)) ||
           (to == PP_INT64 && from <= PP_UINT32) ||
           (to == PP_INT16 && from <= PP_UINT8) || (to == PP_UINT8 && from == PP_BOOL) ||
           (to == PP_BOOL && from == PP_UINT8);
}

/* Each of these gives 0 unless it saturated. */

PP_INLINE int32_t from_int32(char *target, int to, int32_t value, int64_t at) {
    int32_t low = pp_size_of(to) < 4 || pp_is_unsigned(to) ? pp_limit(to, 0) : INT32_MIN;
    int32_t high = pp_size_of(to) < 4 ? pp_limit(to, 1) - 1 : INT32_MAX;
    int32_t kept = value < low ? low : value;
    kept = kept > high ? high : kept;
    pp_write_integer(target, to, at, kept);
    return kept ^ value;
}

/* It limits the float's bits as an integer, since the compiler would branch on the float itself. */
PP_INLINE int32_t byte_from_float(char *target, float value, int64_t at) {
    union {
        float number;
        int32_t bits;
    } kept = {value}, ceiling = {256};
    kept.bits &= -(int32_t)(value > 0);
    kept.bits = kept.bits < ceiling.bits ? kept.bits : ceiling.bits;
    int32_t whole = ((int32_t)(2 * kept.number) + 1) >> 1;
    target[at] = whole - (whole >> 8);
    return whole >> 8 | !(value >= -0.5f);
}

PP_INLINE int64_t from_int128(char *target, int to, int64_t lower, int64_t upper, int64_t at) {
    int64_t low = pp_limit(to, 0), high = (int64_t)((pp_wide)pp_limit(to, 1) - 1);
    int64_t outside = upper ^ (to == PP_UINT64 ? 0 : -(int64_t)(lower < 0));
    if (pp_size_of(to) < 8) outside |= ((uint64_t)lower - low) >> 8 * pp_size_of(to) % 64;
    int64_t end = high ^ ((low ^ high) & -(int64_t)(upper < 0));
    pp_write_integer(target, to, at, end ^ ((lower ^ end) & -(int64_t)(outside == 0)));
    return outside;
}

PP_INLINE int64_t from_double(char *target, int to, double value, int64_t at) {
    double whole = pp_round_half_up(value);
    pp_write(target, to, at, value);
    if (!IS_INTEGER(to)) return 0;
    int64_t moved = pp_bits_of_double(whole) ^ pp_bits_of_double(pp_saturate(whole, to));
    return pp_size_of(to) < 8 ? moved : moved | -(int64_t)(whole == pp_limit(to, 1));
}

PP_INLINE int convert_as(char *restrict target, int to, const char *restrict source, int from,
                         int count) {
    const int64_t *halves = (const int64_t *)source;
    int32_t narrow = 0;
    int64_t wide = 0;
    for (int64_t at = 0; at < count; at++) {
        if (from == PP_INT128)
            wide |= from_int128(target, to, halves[2 * at], halves[2 * at + 1], at);
        else if (from == PP_INT32 && IS_INTEGER(to))
            narrow |= from_int32(target, to, pp_read_integer(source, from, at), at);
        else if (IS_INTEGER(from) && IS_INTEGER(to))
            pp_write_integer(target, to, at, pp_read_integer(source, from, at));
        else if (IS_INTEGER(from) && to == PP_FLOAT32)
            ((float *)target)[at] = (float)(int32_t)pp_read_integer(source, from, at);
        else if (from == PP_FLOAT32 && to == PP_UINT8)
            narrow |= byte_from_float(target, ((const float *)source)[at], at);
        else if (from == PP_FLOAT32 && IS_HALF(to))
            pp_write_half(target, to, at, ((const float *)source)[at]);
        else
            wide |= from_double(target, to, pp_read(source, from, at), at);
    }
    return narrow || wide;
}

/* The compiler does not vectorise the processor's own float16 conversions. They take eight cells
 * at a time, by way of float32. */
PP_INLINE int convert_pair(char *target, int to, const char *source, int from, int count) {
#ifdef EIGHT_FROM_HALVES
    for (; (to == PP_FLOAT16 || from == PP_FLOAT16) && count >= 64; count -= 64) {
        float singles[64];
        const float *floats = from == PP_FLOAT32 ? (const float *)source : singles;
        for (int at = 0; from == PP_FLOAT64 && at < 64; at++)
            singles[at] = pp_to_odd_float(((const double *)source)[at]);
        float *widened = to == PP_FLOAT32 ? (float *)target : singles;
        for (int at = 0; at < 64; at += 8) {
            if (to == PP_FLOAT16) EIGHT_TO_HALVES(target + 2 * at, floats + at);
            else EIGHT_FROM_HALVES(widened + at, source + 2 * at);
        }
        if (to == PP_FLOAT64) convert_as(target, to, (const char *)singles, PP_FLOAT32, 64);
        source += 64 * pp_size_of(from), target += 64 * pp_size_of(to);
    }
#endif
    return convert_as(target, to, source, from, count);
}

PP_INLINE int convert_from(char *target, int to, const char *source, int from, int count) {
#define BODY(literal)                                           \
    if (literal != from && pp_converts_directly(literal, from)) \
        return convert_pair(target, literal, source, from, count)
    PP_SWITCH_TYPE(to, BODY)
#undef BODY
    __builtin_unreachable();
}

/* For two different types that pp_converts_directly. */
static __attribute__((noinline)) int pp_convert_directly(char *target, int to, const char *source,
                                                         int from, int count) {
    if (from == PP_INT128) return convert_from(target, to, source, PP_INT128, count);
#define BODY(literal) return convert_from(target, to, source, literal, count)
    PP_SWITCH_TYPE(from, BODY)
#undef BODY
}
