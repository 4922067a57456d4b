/* Stores that pass the cache by, and so need not read each line before they write it. */
#include "simd/vector.h"

#ifdef __AVX2__
#define CAN_STREAM 1
static __attribute__((noinline, unused)) void pp_stream(char *target, const char *source,
                                                        int64_t size) {
    int64_t at = -(uintptr_t)target & 63;
    if (at > size) at = size;
    memcpy(target, source, (size_t)at);
    for (; at + 64 <= size; at += 64)
        for (int half = 0; half < 64; half += 32)
            _mm256_stream_si256((__m256i *)(target + at + half),
                                _mm256_loadu_si256((const __m256i *)(source + at + half)));
    memcpy(target + at, source + at, (size_t)(size - at));
}
#define pp_finish_streaming _mm_sfence
#else
#define CAN_STREAM 0
#define pp_stream memcpy
#define pp_finish_streaming()
#endif
