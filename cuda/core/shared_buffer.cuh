// A run of an array in shared memory. It moves 16 bytes at a time, whatever the length of its rows.
#pragma once

#include "job.cuh"

// A run keeps its place within this many cells, so that cells of any type stay aligned.
constexpr int BUFFER_ALIGNMENT = 16;
// So many cells before and after a buffer may be read, which saves a test.
constexpr int BUFFER_MARGIN = 16;

template <class Index>
struct Run {
    Index first, end;

    // The offset in the array of the buffer's first cell.
    DEVICE Index origin() const { return first & -Index(BUFFER_ALIGNMENT); }
};

// All threads of the block call `load` and `store`. The caller places the barriers.
template <class T, int CAPACITY>
struct alignas(16) SharedBuffer {
    static constexpr int wide = 16 / sizeof(T);

    T storage[is_present<T> ? BUFFER_MARGIN + BUFFER_ALIGNMENT + CAPACITY + BUFFER_MARGIN
                            : BUFFER_MARGIN + 1];

    DEVICE T* cells() { return storage + BUFFER_MARGIN; }

    // Starts to copy a run of the array into the buffer. The cells are there after await_buffers.
    template <class Index>
    DEVICE void load(const void* array, Run<Index> run) {
        if constexpr (is_present<T>) {
            const T* const from = static_cast<const T*>(array) + run.origin();
            const int end = int(run.end - run.origin()), whole = end & -wide, thread = threadIdx.x;
#pragma unroll 1
            for (int n = thread * wide; n < whole; n += BLOCK_THREADS * wide) {
                if constexpr (ptx::capability >= 80) {
                    ptx::start_copy(cells() + n, from + n);
                } else {
                    store_pack(cells() + n, 0, load_pack<uint32, 4>(from + n, 0));
                }
            }
            if (whole + thread < end) cells()[whole + thread] = from[whole + thread];
        }
    }

    DEVICE void clear() {
#pragma unroll 1
        for (int n = threadIdx.x * wide; n < BUFFER_ALIGNMENT + CAPACITY;
             n += BLOCK_THREADS * wide) {
            store_pack(cells() + n, 0, Pack<uint32, 4>{});
        }
    }

    // Copies the buffer to a run of an array, and rounds the cells if the array has another type.
    template <class Target = T, class Index>
    DEVICE void store(void* array, Run<Index> run) {
        if constexpr (is_present<T>) {
            constexpr int wide = 16 / sizeof(Target);
            Target* const to = static_cast<Target*>(array) + run.origin();
            const int first = int(run.first - run.origin()), end = int(run.end - run.origin());
            const int aligned = (first + wide - 1) & -wide, whole = end & -wide;
            const int thread = threadIdx.x;
#pragma unroll 1
            for (int n = aligned + thread * wide; n < whole; n += BLOCK_THREADS * wide) {
                store_pack(to + n, 0, piece<Target, wide>(n));
            }
            // The cells before the first wide piece, and those after the last.
            if (thread < 2 * wide) {
                const int n = thread < wide ? first + thread : max(aligned, whole) + thread - wide;
                if (n < end && (thread >= wide || n < aligned)) {
                    store_pack(to + n, 0, piece<Target, 1>(n));
                }
            }
        }
    }

    template <class Target, int N>
    DEVICE auto piece(int first) {
        if constexpr (std::is_same_v<Target, T>) {
            return load_pack<std::conditional_t<N == 1, T, uint32>, N == 1 ? 1 : 4>(cells() + first,
                                                                                    0);
        } else {
            const auto numbers = load_pack<T, N>(cells(), first);
            Pack<Target, N> rounded;
#pragma unroll
            for (int n = 0; n < N; ++n) rounded.set(n, numbers[n]);
            return rounded;
        }
    }
};

// Waits until all threads of the block have finished their loads into buffers.
DEVICE void await_buffers() {
    ptx::finish_copies();
    __syncthreads();
}

// A band is the tiles that lie side by side in a plane. Successive bands are one run of an array.
struct BandsJob : TiledJob {
    int64 bands, bands_per_block;
};

// The successive bands that one block works on.
template <class Index>
struct Bands {
    const BandsJob& job;
    Range<Index> numbers;
    Place<Index> first, last;  // `outer` and `h`

    DEVICE Bands(const BandsJob& job, Index block) : job(job) {
        numbers.first = first.outer = block * Index(job.bands_per_block);
        numbers.end = min(numbers.first + Index(job.bands_per_block), Index(job.bands));
        last.outer = numbers.end - 1;
        first.h = job.height_tiles.split(first.outer);
        last.h = job.height_tiles.split(last.outer);
    }

    // From row `top` of the first band's plane to row `bottom` of the last one's, within the
    // planes.
    DEVICE Run<Index> run(Index rows, Index row_length, Index top, Index bottom) const {
        return {(first.outer * rows + clamp<Index>(top, 0, rows)) * row_length,
                (last.outer * rows + clamp<Index>(bottom, 0, rows)) * row_length};
    }

    // Calls visit(item) for this thread's tiles.
    template <class Visit>
    DEVICE void each_tile(Visit visit) const {
        const Index per_band = Index(job.width_tiles.value), end = numbers.end * per_band;
#pragma unroll 1
        for (Index item = numbers.first * per_band + threadIdx.x; item < end;
             item += BLOCK_THREADS) {
            visit(item);
        }
    }
};

// Calls visit(bands) for each set of bands that this block takes.
template <class Index, class Visit>
DEVICE void each_bands(const BandsJob& job, Visit visit) {
    each_block<Index>(job.items, [&](Index block) { visit(Bands<Index>(job, block)); });
}
