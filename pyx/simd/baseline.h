/* Any processor. vector.h has a portable form of every operation, so this adds only those of SSE2,
 * which every x86-64 processor has and the compiler would not find. */
#ifdef __SSE2__
#include <emmintrin.h>

#if PP_LANE == PP_FLOAT32
#define EXTREME(name, a, b) _mm_##name##_ps(a, b)
#elif PP_LANE == PP_FLOAT64
#define EXTREME(name, a, b) _mm_##name##_pd(a, b)
#endif

#define MULTIPLY_HIGH(a, b) _mm_mulhi_epu16((__m128i)a, (__m128i)b)
#endif
