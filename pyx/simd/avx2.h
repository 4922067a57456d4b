/* AVX2 with F16C: the operations that it does better than their portable forms in vector.h. */
#include <immintrin.h>

#if LANE_BYTES >= 4
#define SELECT(flags, chosen, otherwise) \
    _mm256_blendv_ps((__m256)otherwise, (__m256)chosen, (__m256)flags)
#endif

#if PP_LANE == PP_FLOAT32
#define EXTREME(name, a, b) _mm256_##name##_ps(a, b)
#elif PP_LANE == PP_FLOAT64
#define EXTREME(name, a, b) _mm256_##name##_pd(a, b)
#define SQUARE_ROOT _mm256_sqrt_pd
#define WIDEN_FLOATS _mm256_cvtps_pd
#elif LANE_BYTES < 8
#define EXTREME(name, a, b) PP_JOIN(_mm256_##name##_epi, LANE_BITS)((__m256i)a, (__m256i)b)
#endif

#define MULTIPLY_HIGH(a, b) _mm256_mulhi_epu16((__m256i)a, (__m256i)b)

/* Shuffles are cheap only within 16 bytes. */
#define SHUFFLE_BYTES 16
#define REORDER(a) _mm256_permute4x64_pd((__m256d)a, 0xD8)

#define HOLD(a) __asm__("" : "+x"(a))

#define LOW_4(cells) _mm_loadu_si32(cells)
#define LOW_8(cells) _mm_loadl_epi64((const __m128i *)(cells))
#define LOW_16(cells) _mm_loadu_si128((const __m128i *)(cells))
#define BYTES_AS_FLOAT64(cells) _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(LOW_4(cells)))

#if PP_CELL == PP_LANE
#elif PP_CELL == PP_FLOAT16
#define LOAD(cells) _mm256_cvtph_ps(LOW_16(cells))
#define TO_HALVES(a) _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT)
#elif PP_CELL == PP_BFLOAT16
#define LOAD(cells) _mm256_slli_epi32(_mm256_cvtepu16_epi32(LOW_16(cells)), 16)
#elif PP_CELL == PP_FLOAT32
#define LOAD(cells) _mm256_cvtps_pd((__m128)LOW_16(cells))
#elif PP_CELL == PP_UINT8 && PP_LANE == PP_FLOAT64
#define LOAD BYTES_AS_FLOAT64
#elif PP_CELL == PP_UINT8 && PP_LANE == PP_INT32
#define LOAD LOAD_BYTES
#elif PP_CELL == PP_UINT16
#define LOAD LOAD_PAIRS
#elif PP_CELL == PP_UINT8
#define LOAD(cells) _mm256_cvtepu8_epi16(LOW_16(cells))
#define PICK(first, second, picks)                                                             \
    _mm256_shuffle_epi8(_mm256_loadu2_m128i((const __m128i *)second, (const __m128i *)first), \
                        (__m256i)picks | _mm256_set1_epi16(INT16_MIN))
#elif PP_CELL == PP_INT8
#define LOAD(cells) _mm256_cvtepi8_epi32(LOW_8(cells))
#elif PP_CELL == PP_INT16
#define LOAD(cells) _mm256_cvtepi16_epi32(LOW_16(cells))
#endif

/* The bit that names the second vector moves to the sign, where the blend reads it. */
#define PERMUTE_ONE(a, picks) _mm256_permutevar8x32_ps((__m256)(a), (__m256i)(picks))
#define PERMUTE(a, b, picks)                                       \
    _mm256_blendv_ps(PERMUTE_ONE(a, picks), PERMUTE_ONE(b, picks), \
                     (__m256)_mm256_slli_epi32((__m256i)(picks), 28))

#define PICK_BYTES(a, picks) _mm_shuffle_epi8((__m128i)(a), (__m128i)(picks))

#if LANE_BYTES == 4
#define LOAD_BYTES(place) _mm256_cvtepu8_epi32(LOW_8(place))
#define LOAD_PAIRS(place) _mm256_cvtepu16_epi32(LOW_16(place))
#endif

#define HALF_OF(a, second) \
    (second ? _mm256_extracti128_si256((__m256i)a, 1) : _mm256_castsi256_si128((__m256i)a))
#define AS_DOUBLES _mm256_cvtepi32_pd
#define AS_INT64 _mm256_cvtepi32_epi64

#define EIGHT_FROM_HALVES(floats, halves) _mm256_storeu_ps(floats, _mm256_cvtph_ps(LOW_16(halves)))
#define EIGHT_TO_HALVES(halves, floats)   \
    _mm_storeu_si128((__m128i *)(halves), \
                     _mm256_cvtps_ph(_mm256_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT))

#if LANE_BYTES == 2 || LANE_BYTES == 4
#define NARROWED narrowed
PP_INLINE __m128i narrowed(vec a, int bytes) {
    __m128i first = HALF_OF(a, 0), second = HALF_OF(a, 1);
    if (LANE_BYTES == 2) return _mm_packus_epi16(first, second);
    __m128i pairs = _mm_packus_epi32(first, second);
    return bytes == 1 ? _mm_packus_epi16(pairs, pairs) : pairs;
}
#endif

/* For loops/order/pivots.h. */
#define SHORTS_BELOW(a, b)                                                                  \
    ({                                                                                      \
        __m256i below = (__m256i)((a) < (b));                                               \
        (uint64_t) _mm_movemask_epi8(_mm_packs_epi16(HALF_OF(below, 0), HALF_OF(below, 1))); \
    })
