/* A thin layer over GCC and Clang vector types.
 *
 * setup.py compiles a kernel once per line of variants.h. PP_CELL is the type in the arrays and
 * PP_LANE the type that the kernel computes in. One `vec` holds values (the v_ functions), or
 * tags and true/false masks (the t_ functions), which are integers as wide as a lane.
 */
#ifndef PYPOOL_LANES_H
#define PYPOOL_LANES_H

#include "cells.h"
#include "float_state.h"
#ifdef __AVX2__
#include <immintrin.h>
#elif defined __SSE2__
#include <emmintrin.h>
#endif

#ifdef __AVX2__
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
#define X86_INT __m256i
#else
#define VECTOR_BYTES 16
#ifdef __SSE2__
#define X86(name) _mm_##name
#define X86_INT __m128i
#endif
#endif

#define LANE_BYTES PP_SIZE_OF(PP_LANE)
#define FLOAT_LANES (PP_LANE >= PP_FLOAT32)
/* What v_store writes. */
#define STORES_LANES (PP_CELL == PP_ANY || (PP_CELL == PP_UINT8 && PP_LANE == PP_FLOAT64))
#define STORED_TYPE (STORES_LANES ? PP_LANE : PP_CELL)

#if LANE_BYTES == 1
#define TAG_BITS 8
#define TAG_TYPE PP_INT8
#elif LANE_BYTES == 2
#define TAG_BITS 16
#define TAG_TYPE PP_INT16
#elif LANE_BYTES == 4
#define TAG_BITS 32
#define TAG_TYPE PP_INT32
#else
#define TAG_BITS 64
#define TAG_TYPE PP_INT64
#endif
#define LANES (VECTOR_BYTES * 8 / TAG_BITS)

typedef PP_JOIN(PP_JOIN(int, TAG_BITS), _t) tag_t;
typedef PP_JOIN(PP_JOIN(uint, TAG_BITS), _t) unsigned_tag_t;
#if PP_LANE == PP_FLOAT32
typedef float lane_t;
#elif PP_LANE == PP_FLOAT64
typedef double lane_t;
#else
typedef tag_t lane_t;
#endif

/* Integers load as signed: the extremum rule flips the sign bit of unsigned ones. */
#if PP_CELL == PP_INT8
typedef int8_t cell_t;
#elif PP_CELL == PP_UINT8
typedef uint8_t cell_t;
#elif PP_CELL == PP_INT16
typedef int16_t cell_t;
#elif PP_CELL == PP_FLOAT16 || PP_CELL == PP_BFLOAT16
typedef uint16_t cell_t;
#elif PP_CELL == PP_FLOAT32
typedef float cell_t;
#else
typedef lane_t cell_t;
#endif

#define VECTOR_OF(type) type __attribute__((vector_size(LANES * sizeof(type)), may_alias))
typedef VECTOR_OF(lane_t) vec;
typedef VECTOR_OF(tag_t) tags;
typedef VECTOR_OF(unsigned_tag_t) unsigned_tags;
typedef VECTOR_OF(cell_t) cell_vec;

#define EACH_2(f, n, i) f(n, i), f(n, i + 1)
#define EACH_4(f, n, i) EACH_2(f, n, i), EACH_2(f, n, i + 2)
#define EACH_8(f, n, i) EACH_4(f, n, i), EACH_4(f, n, i + 4)
#define EACH_16(f, n, i) EACH_8(f, n, i), EACH_8(f, n, i + 8)
#define EACH_32(f, n, i) EACH_16(f, n, i), EACH_16(f, n, i + 16)
#if LANES == 2
#define EACH_LANE(f, n) EACH_2(f, n, 0)
#elif LANES == 4
#define EACH_LANE(f, n) EACH_4(f, n, 0)
#elif LANES == 8
#define EACH_LANE(f, n) EACH_8(f, n, 0)
#elif LANES == 16
#define EACH_LANE(f, n) EACH_16(f, n, 0)
#else
#define EACH_LANE(f, n) EACH_32(f, n, 0)
#endif

/* Lane i of the result is lane f(n, i) of a followed by b. */
#ifdef __clang__
#define SHUFFLE(a, b, f, n) __builtin_shufflevector(a, b, EACH_LANE(f, n))
#else
#define SHUFFLE(a, b, f, n) __builtin_shuffle(a, b, (tags){EACH_LANE(f, n)})
#endif

#define SAME(n, i) n
#define NUMBER(n, i) (i)
PP_INLINE vec v_all(lane_t value) { return (vec){EACH_LANE(SAME, value)}; }
PP_INLINE vec t_all(int64_t tag) { return (vec)(tags){EACH_LANE(SAME, (tag_t)tag)}; }
PP_INLINE vec v_nan(void) { return t_all((unsigned_tag_t)-1 >> 1); }
#if FLOAT_LANES
PP_INLINE vec v_lowest(void) { return v_all(-INFINITY); }
#else
PP_INLINE vec v_lowest(void) { return v_all(PP_JOIN(PP_JOIN(INT, TAG_BITS), _MIN)); }
#endif
PP_INLINE vec v_highest(void) { return FLOAT_LANES ? -v_lowest() : (vec)~(tags)v_lowest(); }
PP_INLINE vec t_ramp(void) { return (vec)(tags){EACH_LANE(NUMBER, 0)}; }
PP_INLINE lane_t v_first(vec a) { return a[0]; }
PP_INLINE tag_t t_first(vec a) { return ((tags)a)[0]; }
PP_INLINE void v_set(vec *a, int64_t lane, lane_t value) { ((lane_t *)a)[lane] = value; }
PP_INLINE void t_set(vec *a, int64_t lane, int64_t tag) { ((tag_t *)a)[lane] = (tag_t)tag; }

PP_INLINE vec v_add(vec a, vec b) { return a + b; }
PP_INLINE vec v_subtract(vec a, vec b) { return a - b; }
PP_INLINE vec v_multiply(vec a, vec b) { return a * b; }
PP_INLINE vec v_divide(vec a, vec b) { return a / b; }
PP_INLINE vec v_at_least(vec a, vec b) { return (vec)(a >= b); }
PP_INLINE vec v_above(vec a, vec b) { return (vec)(a > b); }
PP_INLINE vec v_equal(vec a, vec b) { return (vec)(a == b); }
PP_INLINE vec v_is_nan(vec a) { return (vec)(a != a); }
PP_INLINE vec t_add(vec a, vec b) { return (vec)((unsigned_tags)a + (unsigned_tags)b); }
PP_INLINE vec t_subtract(vec a, vec b) { return (vec)((unsigned_tags)a - (unsigned_tags)b); }
PP_INLINE vec t_multiply(vec a, vec b) { return (vec)((unsigned_tags)a * (unsigned_tags)b); }
PP_INLINE vec t_half(vec a) { return (vec)((unsigned_tags)a >> 1); }
PP_INLINE vec t_below(vec a, vec b) { return (vec)((tags)a < (tags)b); }
PP_INLINE vec t_equal(vec a, vec b) { return (vec)((tags)a == (tags)b); }
PP_INLINE vec t_and(vec a, vec b) { return (vec)((tags)a & (tags)b); }
PP_INLINE vec t_or(vec a, vec b) { return (vec)((tags)a | (tags)b); }
PP_INLINE vec t_xor(vec a, vec b) { return (vec)((tags)a ^ (tags)b); }
PP_INLINE vec t_not(vec a) { return (vec)~(tags)a; }

PP_INLINE vec v_select(vec mask, vec chosen, vec otherwise) {
#if defined __AVX2__ && LANE_BYTES >= 4
    if (!__builtin_constant_p(((tags)mask)[0]))
        return (vec)_mm256_blendv_ps((__m256)otherwise, (__m256)chosen, (__m256)mask);
#endif
    return t_or(t_and(mask, chosen), t_and(t_not(mask), otherwise));
}

/* Both give b on a tie. Where either is NaN they give b, and raise the "invalid" flag. */
#if defined X86 && PP_LANE == PP_FLOAT32
#define EXTREME(name, a, b, beats) X86(name##_ps)(a, b)
#elif defined X86 && PP_LANE == PP_FLOAT64
#define EXTREME(name, a, b, beats) X86(name##_pd)(a, b)
#elif defined __AVX2__ && LANE_BYTES < 8
#define EXTREME(name, a, b, beats) \
    (vec) PP_JOIN(_mm256_##name##_epi, TAG_BITS)((__m256i)a, (__m256i)b)
#else
#define EXTREME(name, a, b, beats) v_select((vec)(a beats b), a, b)
#endif
PP_INLINE vec v_max(vec a, vec b) { return EXTREME(max, a, b, >); }
PP_INLINE vec v_min(vec a, vec b) { return EXTREME(min, a, b, <); }

/* Lowers the flag, and tells whether it can be trusted: some emulators never raise it. */
static __attribute__((noinline, unused)) int flags_show_nan(void) {
    volatile vec nan = v_nan(), zero = t_all(0);
    pp_took_flag(PP_INVALID);
    zero = v_max(nan, zero);
    return pp_took_flag(PP_INVALID);
}

/* The high half of an unsigned product, for 16-bit lanes. */
PP_INLINE vec t_multiply_high(vec a, vec b) {
#ifdef X86
    return (vec)X86(mulhi_epu16)((X86_INT)a, (X86_INT)b);
#else
    unsigned_tags x = (unsigned_tags)a, y = (unsigned_tags)b;
    for (int i = 0; i < LANES; i++) x[i] = (unsigned_tag_t)((uint32_t)x[i] * y[i] >> 16);
    return (vec)x;
#endif
}

/* x86 shuffles are cheap only within 16 bytes. So v_evens and v_odds leave their lanes tangled,
 * and a kernel untangles once, after it has combined them. Untangling twice changes nothing. */
#define BLOCK (16 / LANE_BYTES)
#define ALTERNATE(odd, i) \
    ((i) / BLOCK * BLOCK + 2 * (i) % BLOCK + odd + ((i) % BLOCK >= BLOCK / 2 ? LANES : 0))
PP_INLINE vec v_evens(vec a, vec b) { return SHUFFLE(a, b, ALTERNATE, 0); }
PP_INLINE vec v_odds(vec a, vec b) { return SHUFFLE(a, b, ALTERNATE, 1); }

PP_INLINE vec v_untangle(vec a) {
#ifdef __AVX2__
    return (vec)_mm256_permute4x64_pd((__m256d)a, 0xD8);
#else
    return a;
#endif
}

/* The inverse of v_evens and v_odds: tangled lanes in, the first or second vector out. */
#define INTERLEAVE(second, i) \
    ((i) / BLOCK * BLOCK + (i) % BLOCK / 2 + second * BLOCK / 2 + (i) % 2 * LANES)
PP_INLINE vec v_zip_first(vec evens, vec odds) { return SHUFFLE(evens, odds, INTERLEAVE, 0); }
PP_INLINE vec v_zip_second(vec evens, vec odds) { return SHUFFLE(evens, odds, INTERLEAVE, 1); }

#define PARTNER(distance, i) (((i) ^ distance) % LANES)
PP_INLINE vec v_swap(vec a, int distance) {
    switch (distance) {
    case 1: return SHUFFLE(a, a, PARTNER, 1);
    case 2: return SHUFFLE(a, a, PARTNER, 2);
    case 4: return SHUFFLE(a, a, PARTNER, 4);
    case 8: return SHUFFLE(a, a, PARTNER, 8);
    default: return SHUFFLE(a, a, PARTNER, 16);
    }
}

/* Transposes LANES vectors in place: perfect shuffles within 16 bytes, then across them. */
#define HALVES(second, i) ((i) % BLOCK + (second * BLOCK + (i) / BLOCK * LANES) % (2 * LANES))
PP_INLINE void v_transpose(vec *rows) {
    vec zipped[LANES];
#pragma GCC unroll 4
    for (int round = 1; round < BLOCK; round *= 2) {
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i += 2) {
            int upper = i / BLOCK * BLOCK + i % BLOCK / 2;
            zipped[i] = v_zip_first(rows[upper], rows[upper + BLOCK / 2]);
            zipped[i + 1] = v_zip_second(rows[upper], rows[upper + BLOCK / 2]);
        }
#pragma GCC unroll 32
        for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
#if VECTOR_BYTES == 32
#pragma GCC unroll 16
    for (int i = 0; i < BLOCK; i++) {
        vec upper = rows[i], lower = rows[i + BLOCK];
        rows[i] = SHUFFLE(upper, lower, HALVES, 0);
        rows[i + BLOCK] = SHUFFLE(upper, lower, HALVES, 1);
    }
#endif
}

/* Keeps a loaded vector in its register; GCC would read it again for each use. */
PP_INLINE vec v_held(vec a) {
#ifdef __AVX2__
    __asm__("" : "+x"(a));
#endif
    return a;
}

PP_INLINE vec v_load_lanes(const void *lanes) {
    vec a;
    memcpy(&a, lanes, sizeof a);
    return a;
}

PP_INLINE void v_store_lanes(void *lanes, vec a) { memcpy(lanes, &a, sizeof a); }

/* True in the first `count` lanes; count is at most LANES. */
PP_INLINE vec t_leading(int64_t count) { return t_below(t_ramp(), t_all(count)); }

static __attribute__((noinline, unused)) vec v_load_as(const char *cells, int type) {
#define READ(literal, i) (lane_t) pp_read(cells, literal, i)
#define BODY(literal) return (vec){EACH_LANE(READ, literal)}
#if defined __AVX2__ && PP_LANE == PP_FLOAT64
    /* Pictures are common, and GCC would convert their bytes one by one. */
    if (type == PP_UINT8) {
        int32_t four;
        memcpy(&four, cells, 4);
        return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(four)));
    }
    if (type == PP_FLOAT16)
        return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadl_epi64((const __m128i *)cells)));
#endif
    PP_SWITCH_TYPE(type, BODY)
#undef BODY
}

/* `type` matters only where PP_CELL is PP_ANY. */
PP_INLINE int64_t cell_bytes(int type) { return pp_size_of(PP_CELL == PP_ANY ? type : PP_CELL); }

PP_INLINE vec v_load(const char *cells, int type) {
#if PP_CELL == PP_ANY
    return v_load_as(cells, type);
#else
    cell_vec raw;
    memcpy(&raw, cells, sizeof raw);
#if PP_CELL == PP_LANE
    return raw;
#elif defined __AVX2__ && PP_CELL == PP_FLOAT16
    return _mm256_cvtph_ps((__m128i)raw);
#elif defined __AVX2__ && PP_CELL == PP_BFLOAT16
    return (vec)_mm256_slli_epi32(_mm256_cvtepu16_epi32((__m128i)raw), 16);
#elif defined __AVX2__ && PP_CELL == PP_FLOAT32
    return _mm256_cvtps_pd(raw);
#elif defined __AVX2__ && PP_CELL == PP_UINT8 && PP_LANE == PP_FLOAT64
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128((int32_t)raw)));
#elif defined __AVX2__ && PP_CELL == PP_UINT8 && PP_LANE == PP_FLOAT32
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)cells)));
#elif defined __AVX2__ && PP_CELL == PP_UINT8
    return (vec)_mm256_cvtepu8_epi16((__m128i)raw);
#elif defined __AVX2__ && PP_CELL == PP_INT8
    return (vec)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)cells));
#elif defined __AVX2__ && PP_CELL == PP_INT16
    return (vec)_mm256_cvtepi16_epi32((__m128i)raw);
#elif PP_CELL == PP_FLOAT16
    vec a;
    for (int i = 0; i < LANES; i++) a[i] = pp_from_half(raw[i]);
    return a;
#elif PP_CELL == PP_BFLOAT16
    return (vec)(__builtin_convertvector(raw, unsigned_tags) << 16);
#else
    return __builtin_convertvector(raw, vec);
#endif
#endif
}

/* Copies to `room` those of `size` bytes that lie in [begin, end), and 0 for the others. */
static __attribute__((noinline, unused)) const char *copy_within(
    void *room, const char *cells, int64_t size, const char *begin, const char *end) {
    const char *low = cells < begin ? begin : cells;
    const char *high = cells + size < end ? cells + size : end;
    memset(room, 0, (size_t)size);
    if (low < high) memcpy((char *)room + (low - cells), low, (size_t)(high - low));
    return room;
}

/* Loads a vector that may run past the array's `end`. */
PP_INLINE vec v_load_before(const char *cells, int type, const char *end) {
    vec room;
    int64_t size = LANES * cell_bytes(type);
    if (__builtin_expect(cells + size > end, 0))
        cells = copy_within(&room, cells, size, cells, end);
    return v_load(cells, type);
}

/* Each half of the lanes takes any of the 16 bytes at its own address. */
#if defined __AVX2__ && PP_CELL == PP_UINT8 && PP_LANE == PP_UINT16
#define CAN_PICK 1
PP_INLINE vec v_pick(const char *first, const char *second, vec picks) {
    __m256i halves = _mm256_loadu2_m128i((const __m128i *)second, (const __m128i *)first);
    return (vec)_mm256_shuffle_epi8(halves, (__m256i)t_or(picks, t_all(0x8000)));
}
#else
#define CAN_PICK 0
#define v_pick(first, second, picks) (__builtin_unreachable(), picks)
#endif

/* Stores every lane as an unsigned integer of 1 or 2 `bytes`, which must hold it. */
PP_INLINE void t_store_narrow(char *place, vec a, int bytes) {
#if defined __AVX2__ && (LANE_BYTES == 2 || LANE_BYTES == 4)
    __m128i first = _mm256_castsi256_si128((__m256i)a);
    __m128i second = _mm256_extracti128_si256((__m256i)a, 1);
    __m128i packed =
        LANE_BYTES == 4 ? _mm_packus_epi32(first, second) : _mm_packus_epi16(first, second);
    if (LANE_BYTES == 4 && bytes == 1) packed = _mm_packus_epi16(packed, packed);
    memcpy(place, &packed, (size_t)(LANES * bytes));
#else
    typedef VECTOR_OF(uint8_t) single;
    typedef VECTOR_OF(uint16_t) pair;
    single singles = __builtin_convertvector((unsigned_tags)a, single);
    pair pairs = __builtin_convertvector((unsigned_tags)a, pair);
    memcpy(place, bytes == 1 ? (void *)&singles : (void *)&pairs, (size_t)(LANES * bytes));
#endif
}

PP_INLINE vec t_load_bytes(const char *place) {
#if defined __AVX2__ && LANE_BYTES == 4
    return (vec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)place));
#else
    VECTOR_OF(uint8_t) bytes;
    memcpy(&bytes, place, sizeof bytes);
    return (vec)__builtin_convertvector(bytes, tags);
#endif
}

/* Writes LANES cells of STORED_TYPE. */
PP_INLINE void v_store(char *cells, vec a) {
#if PP_CELL == PP_LANE || STORES_LANES
    v_store_lanes(cells, a);
#elif PP_CELL == PP_UINT8 && FLOAT_LANES
    /* Rounds a mean of bytes half up. */
    t_store_narrow(cells, (vec)__builtin_convertvector(a + 0.5f, tags), 1);
#elif PP_CELL == PP_UINT8
    t_store_narrow(cells, a, 1);
#elif !FLOAT_LANES
    t_store_narrow(cells, t_and(a, t_all((1 << 8 * sizeof(cell_t)) - 1)), sizeof(cell_t));
#elif PP_CELL == PP_BFLOAT16
    unsigned_tags bits = (unsigned_tags)a;
    vec rounded = (vec)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    t_store_narrow(cells, v_select(v_is_nan(a), t_all(0x7FC0), rounded), 2);
#else
    cell_vec raw;
#if defined __AVX2__ && PP_CELL == PP_FLOAT16
    raw = (cell_vec)_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT);
#elif PP_CELL == PP_FLOAT16
    for (int i = 0; i < LANES; i++) raw[i] = pp_to_half(a[i]);
#else
    raw = __builtin_convertvector(a, cell_vec);
#endif
    memcpy(cells, &raw, sizeof raw);
#endif
}

#endif
