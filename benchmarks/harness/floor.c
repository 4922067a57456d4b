/* Stream arrays through the processor and compute nothing. See floor.py. */

#include <stddef.h>
#include <stdint.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

enum { LINE = 64, PREFETCH_DISTANCE = 1024 };

#ifdef __AVX__
typedef long long vector __attribute__((vector_size(32), may_alias));
#define STORE_PAST_CACHE(place, value) _mm256_stream_si256((__m256i *)(place), (__m256i)(value))
#else
typedef long long vector __attribute__((vector_size(16), may_alias));
#ifdef __SSE2__
#define STORE_PAST_CACHE(place, value) _mm_stream_si128((__m128i *)(place), (__m128i)(value))
#else
#define STORE_PAST_CACHE(place, value) (*(place) = (value))
#endif
#endif

/* Whole cache lines. */
struct span {
    char *start;
    int64_t lines;
};

struct manner {
    int64_t piece;  /* lines of the longest array that go by before the next array has its turn */
    int64_t prefetch;
    int64_t past_cache;
};

/* The sum of all that is read goes into all that is written, so that no load can be dropped. */
static vector read_lines(const char *line, int64_t count, int prefetch, vector sum)
{
    for (; count > 0; count--, line += LINE) {
        vector total = {0};
        if (prefetch)
            __builtin_prefetch(line + PREFETCH_DISTANCE);
        for (size_t i = 0; i < LINE / sizeof(vector); i++)
            total ^= ((const vector *)line)[i];
        sum ^= total;
    }
    return sum;
}

static void write_lines(char *line, int64_t count, struct manner manner, vector value)
{
    for (; count > 0; count--, line += LINE) {
        if (manner.prefetch && !manner.past_cache)
            __builtin_prefetch(line + PREFETCH_DISTANCE, 1);
        for (size_t i = 0; i < LINE / sizeof(vector); i++) {
            if (manner.past_cache)
                STORE_PAST_CACHE((vector *)line + i, value);
            else
                ((vector *)line)[i] = value;
        }
    }
}

/* One thread's share of every array, advancing through all of them in proportion. */
static void stream_share(const struct span *spans, int reads, int count, struct manner manner,
                         int thread, int threads)
{
    int64_t at[count], end[count], piece[count], longest = 1;
    vector sum = {0};
    for (int i = 0; i < count; i++) {
        at[i] = spans[i].lines * thread / threads;
        end[i] = spans[i].lines * (thread + 1) / threads;
        if (end[i] - at[i] > longest)
            longest = end[i] - at[i];
    }
    int64_t turns = (longest + manner.piece - 1) / manner.piece;
    for (int i = 0; i < count; i++)
        piece[i] = (end[i] - at[i] + turns - 1) / turns;
    while (turns-- > 0) {
        for (int i = 0; i < count; i++) {
            int64_t lines = end[i] - at[i] < piece[i] ? end[i] - at[i] : piece[i];
            char *first = spans[i].start + at[i] * LINE;
            if (i < reads)
                sum = read_lines(first, lines, manner.prefetch, sum);
            else
                write_lines(first, lines, manner, sum);
            at[i] += lines;
        }
    }
    volatile vector used = sum;
    (void)used;
    __sync_synchronize();
}

/* Read the first `reads` of `count` spans, and write the others. */
void stream(const struct span *spans, int reads, int count, const struct manner *manner,
            int threads)
{
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int thread = 0; thread < threads; thread++)
        stream_share(spans, reads, count, *manner, thread, threads);
}
