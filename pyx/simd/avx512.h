/* AVX-512 as Ice Lake and Zen 4 have it: what it does better than the portable forms in vector.h.
 *
 * Its shuffles cross the whole vector, and the compiler keeps comparisons in mask registers, so
 * neither needs a form here.
 */
#include <immintrin.h>

#if PP_LANE == PP_FLOAT32
#define EXTREME(name, a, b) _mm512_##name##_ps(a, b)
#elif PP_LANE == PP_FLOAT64
#define EXTREME(name, a, b) _mm512_##name##_pd(a, b)
#define SQUARE_ROOT _mm512_sqrt_pd
#define WIDEN_FLOATS _mm512_cvtps_pd
#else
#define EXTREME(name, a, b) PP_JOIN(_mm512_##name##_epi, LANE_BITS)((__m512i)a, (__m512i)b)
#endif

#define MULTIPLY_HIGH(a, b) _mm512_mulhi_epu16((__m512i)a, (__m512i)b)

#if PP_LANE == PP_FLOAT32
#define ADD_WHERE_EQUAL(total, term, a, b) \
    _mm512_mask_add_ps(total, _mm_cmpeq_epi8_mask((__m128i)a, (__m128i)b), total, term)
#endif

/* The generic shuffles would each need a register of indices. */
#if LANE_BYTES == 4
#define TRANSPOSE transpose
PP_INLINE void transpose(vec *vectors) {
    __m512 *rows = (__m512 *)vectors, mixed[16];
#pragma GCC unroll 4
    for (int i = 0; i < 16; i += 4) {
        __m512 low = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        __m512 high = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
        __m512 next_low = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]);
        __m512 next_high = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
        mixed[i] = _mm512_shuffle_ps(low, next_low, 0x44);
        mixed[i + 1] = _mm512_shuffle_ps(low, next_low, 0xEE);
        mixed[i + 2] = _mm512_shuffle_ps(high, next_high, 0x44);
        mixed[i + 3] = _mm512_shuffle_ps(high, next_high, 0xEE);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        __m512 even = _mm512_shuffle_f32x4(mixed[i], mixed[i + 4], 0x88);
        __m512 odd = _mm512_shuffle_f32x4(mixed[i], mixed[i + 4], 0xDD);
        __m512 next_even = _mm512_shuffle_f32x4(mixed[i + 8], mixed[i + 12], 0x88);
        __m512 next_odd = _mm512_shuffle_f32x4(mixed[i + 8], mixed[i + 12], 0xDD);
        rows[i] = _mm512_shuffle_f32x4(even, next_even, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(odd, next_odd, 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(even, next_even, 0xDD);
        rows[i + 12] = _mm512_shuffle_f32x4(odd, next_odd, 0xDD);
    }
}
#endif

#define HOLD(a) __asm__("" : "+v"(a))

#define LOW_8(cells) _mm_loadl_epi64((const __m128i *)(cells))
#define LOW_16(cells) _mm_loadu_si128((const __m128i *)(cells))
#define LOW_32(cells) _mm256_loadu_si256((const __m256i *)(cells))
#define BYTES_AS_FLOAT64(cells) _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(LOW_8(cells)))

#if PP_CELL == PP_LANE
#elif PP_CELL == PP_FLOAT16
#define LOAD(cells) _mm512_cvtph_ps(LOW_32(cells))
#define TO_HALVES(a) _mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT)
#elif PP_CELL == PP_BFLOAT16
#define LOAD(cells) _mm512_slli_epi32(_mm512_cvtepu16_epi32(LOW_32(cells)), 16)
#elif PP_CELL == PP_FLOAT32
#define LOAD(cells) _mm512_cvtps_pd((__m256)LOW_32(cells))
#elif PP_CELL == PP_UINT8 && PP_LANE == PP_FLOAT64
#define LOAD BYTES_AS_FLOAT64
#elif PP_CELL == PP_UINT8 && PP_LANE == PP_INT32
#define LOAD LOAD_BYTES
#elif PP_CELL == PP_UINT16
#define LOAD LOAD_PAIRS
#elif PP_CELL == PP_UINT8
#define LOAD(cells) _mm512_cvtepu8_epi16(LOW_32(cells))
#define PICK(first, second, picks)                                                       \
    _mm512_maskz_permutexvar_epi8(                                                       \
        0x5555555555555555,                                                              \
        _mm512_mask_add_epi16((__m512i)picks, 0xFFFF0000, (__m512i)picks, _mm512_set1_epi16(32)), \
        _mm512_inserti64x4(_mm512_castsi256_si512(LOW_32(first)), LOW_32(second), 1))
#elif PP_CELL == PP_INT8
#define LOAD(cells) _mm512_cvtepi8_epi32(LOW_16(cells))
#elif PP_CELL == PP_INT16
#define LOAD(cells) _mm512_cvtepi16_epi32(LOW_32(cells))
#endif

#define PERMUTE_ONE(a, picks) _mm512_permutexvar_epi32((__m512i)(picks), (__m512i)(a))
#define PERMUTE(a, b, picks) _mm512_permutex2var_epi32((__m512i)(a), (__m512i)(picks), (__m512i)(b))

#define PICK_BYTES(a, picks) _mm_shuffle_epi8((__m128i)(a), (__m128i)(picks))

#if LANE_BYTES == 4
#define LOAD_BYTES(place) _mm512_cvtepu8_epi32(LOW_16(place))
#define LOAD_PAIRS(place) _mm512_cvtepu16_epi32(LOW_32(place))
#endif

#define HALF_OF(a, second) \
    (second ? _mm512_extracti64x4_epi64((__m512i)a, 1) : _mm512_castsi512_si256((__m512i)a))
#define AS_DOUBLES _mm512_cvtepi32_pd
#define AS_INT64 _mm512_cvtepi32_epi64

#define EIGHT_FROM_HALVES(floats, halves) _mm256_storeu_ps(floats, _mm256_cvtph_ps(LOW_16(halves)))
#define EIGHT_TO_HALVES(halves, floats)   \
    _mm_storeu_si128((__m128i *)(halves), \
                     _mm256_cvtps_ph(_mm256_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT))

#if LANE_BYTES == 2
#define NARROWED(a, bytes) _mm512_cvtepi16_epi8((__m512i)a)
#elif LANE_BYTES == 4
#define NARROWED(a, bytes)                                                     \
    (bytes == 1 ? _mm256_castsi128_si256(_mm512_cvtepi32_epi8((__m512i)a)) \
                : _mm512_cvtepi32_epi16((__m512i)a))
#endif

/* For loops/order/pivots.h. A lane whose row is `top` or more takes its entry from the 64 there. */
#define SHORTS_BELOW(a, b) _mm512_cmplt_epu16_mask((__m512i)(a), (__m512i)(b))
#define LOOK_UP_SHORTS(earlier, table, rows, top)                                     \
    (__typeof__(earlier))_mm512_mask_mov_epi16(                                       \
        (__m512i)(earlier),                                                           \
        _mm512_cmpge_epu16_mask((__m512i)(rows), _mm512_set1_epi16((short)(top))),    \
        _mm512_permutex2var_epi16(_mm512_loadu_si512(table), (__m512i)(rows),         \
                                  _mm512_loadu_si512((table) + 32)))
#define DEPOSIT_BITS _pdep_u64
