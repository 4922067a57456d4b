// The loops for the small two-dimensional windows of networks, forward and backward. A thread takes
// a strip of the target: a few rows, of a few columns or channels. Its rows share the rows of the
// source.
//
// An Operation has pool(strip), which reads the strip's sources and stores its results, and
// `padding`, a word of the cells that it takes to lie outside the plane.
#pragma once

#include "../core/job.cuh"
#include "../core/shared_buffer.cuh"
#include "../core/words.cuh"

// The source and the target along one axis, for a thread that takes SIZE places of the target.
// Going backward, SIZE is a multiple of the stride. Tap `before` of every window is on the data.
template <class Axis, class Index, int SIZE, bool BACKWARD>
struct Reach {
    static constexpr int kernel = Axis::fixed_kernel, stride = Axis::fixed_stride;
    static constexpr int before = Axis::fixed_before;
    // Of the first strip's sources, and how far those of the next strip lie from them.
    static constexpr int first =
        BACKWARD ? floor_divide(before - kernel + stride, stride) : -before;
    static constexpr int count =
        BACKWARD ? (before + SIZE - 1) / stride + 1 - first : (SIZE - 1) * stride + kernel;
    static constexpr int step = BACKWARD ? SIZE / stride : SIZE * stride;

    const Index sources, targets, source, target;

    DEVICE Reach(const Axis& axis, Index strip)
        : sources(BACKWARD ? axis.outputs() : axis.length()),
          targets(BACKWARD ? axis.length() : axis.outputs()),
          source(strip * step + first),
          target(strip * SIZE) {}

    // Whether the strip's source number n lies inside the plane.
    DEVICE bool has_source(int n) const {
        if (!BACKWARD && (n == before || (!Axis::clipped && n < kernel))) return true;
        return n + first < 0 ? std::make_unsigned_t<Index>(source + n) < sources
                             : n < sources - source;
    }

    // Going forward: whether a tap of window n is on the data, if the window exists.
    DEVICE bool has_tap(int n, int tap) const {
        const int place = n * stride + tap;
        if (!Axis::clipped || (place >= before && tap <= before)) return true;
        return tap < before ? source + place >= 0 : place < sources - source;
    }

    DEVICE bool has_target(int n) const { return n == 0 || n < targets - target; }

    // Going backward: the first window over a cell of the strip, and which tap of window n it is.
    DEVICE static constexpr int first_window(int cell) {
        return floor_divide(cell + before - kernel + stride, stride) - first;
    }

    DEVICE static constexpr int tap(int n, int cell) {
        const int offset = cell + before - (first + n) * stride;
        return offset >= 0 && offset < kernel ? offset : -1;
    }
};

// One thread's strip. It loads rows of the source and stores rows of the target, in the arrays
// themselves or in their buffers in shared memory.
template <class Spec>
struct Strip {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using Target = typename Spec::Target;
    using Mask = typename Spec::Mask;
    using Down = Reach<typename Spec::Height, Index, Spec::rows, Spec::backward>;
    using Across = Reach<typename Spec::Width, Index, Spec::columns, Spec::backward>;

    // The results of a row are numbered in memory order, and fill whole words.
    static constexpr int lanes = Spec::lanes, results = Spec::columns * lanes;
    static constexpr int per_word = 4 / sizeof(Target), words = results / per_word;
    // Spec's source_vector and target_vector are the columns that may move at once. Each divides
    // the length of a row and the step from strip to strip, so they are all data or all padding.
    static constexpr int stored = Spec::target_vector * lanes;

    const Geometry<Spec>& geometry;
    const Down down;
    const Across across;
    const Source* source;
    Target* target;
    Mask* mask;
    Index source_corner, target_corner;

    DEVICE Strip(const Geometry<Spec>& geometry, const Place<Index>& at)
        : geometry(geometry),
          down(geometry.height, at.h),
          across(geometry.width, at.w),
          source(static_cast<const Source*>(geometry.job.source)),
          target(static_cast<Target*>(geometry.job.target)),
          mask(static_cast<Mask*>(geometry.job.mask)) {
        const Index source_row = at.outer * down.sources + down.source;
        const Index target_row = at.outer * down.targets + down.target;
        const Index inner = geometry.inner(), channel = at.inner * lanes;
        source_corner = (source_row * across.sources + across.source) * inner + channel;
        target_corner = (target_row * across.targets + across.target) * inner + channel;
    }

    // Loads a row of the strip from an array of the source's shape into `cells`, from COLUMN on.
    // Cells outside the plane come as words of `padding`, except to the left and right of a
    // buffered row, where they may hold anything.
    template <int COLUMN = 0, class T>
    DEVICE void load_row(const T* array, int row, uint32 padding, Words<T, lanes>* cells) const {
        constexpr int columns = columns_loaded_at(COLUMN);
        using Loaded = Words<T, columns * lanes>;
        Loaded loaded;
        if constexpr (Spec::buffered) {
            loaded = Loaded::at(buffered_row(array, row) + COLUMN);
        } else {
            const T* const place = array + offset(source_corner, row, across.sources, COLUMN);
            const bool real = down.has_source(row) & across.has_source(COLUMN);
            loaded = real ? Loaded::at(place) : Loaded::of(padding);
        }
#pragma unroll
        for (int n = 0; n < columns; ++n) cells[COLUMN + n] = loaded.template part<lanes>(n);
        if constexpr (COLUMN + columns < Across::count) {
            load_row<COLUMN + columns>(array, row, padding, cells);
        }
    }

    // Gives the width of the widest aligned load that can start at this column of the strip.
    DEVICE static constexpr int columns_loaded_at(int column) {
        int columns = Spec::source_vector;
        while ((Across::first + column) % columns || column + columns > Across::count) columns /= 2;
        return columns;
    }

    // Points at a row of the strip in a buffer. A row outside the plane is read from the buffer's
    // margin, at a place with the same alignment.
    template <class T>
    DEVICE const T* buffered_row(const T* array, int row) const {
        constexpr int lead = Across::first & (Spec::source_vector - 1);
        static_assert(lead + Across::count <= BUFFER_MARGIN);
        const int inside = bytes<T>(source_corner, row, across.sources);
        const int outside = (lead - BUFFER_MARGIN) * int(sizeof(T));
        return moved(array, ptx::opaque(down.has_source(row) ? inside : outside));
    }

    // Stores cells in an array of the target's shape.
    template <class T>
    DEVICE void store(T* array, int row, int column, const Words<T, stored>& cells) const {
        T* const place = Spec::buffered
                             ? moved(array, bytes<T>(target_corner, row, across.targets)) + column
                             : array + offset(target_corner, row, across.targets, column);
        if (down.has_target(row) & across.has_target(column)) cells.store(place);
    }

    DEVICE Index offset(Index corner, int row, Index row_length, int column) const {
        return corner + row * (row_length * geometry.inner()) + column * geometry.inner();
    }

    // Gives the offset in bytes of a row in a buffer. Shared memory is addressed in bytes, so an
    // access then needs no multiplication.
    template <class T>
    DEVICE static int bytes(Index corner, int row, Index row_length) {
        constexpr int size = sizeof(T);
        return ptx::opaque(int(corner) * size) + row * ptx::opaque(int(row_length) * size);
    }

    template <class T>
    DEVICE static T* moved(T* cells, int bytes) {
        return (T*)((const char*)cells + bytes);
    }

    DEVICE void store_row(int row, const uint32* row_words) const {
#pragma unroll
        for (int column = 0; column < Spec::columns; column += Spec::target_vector) {
            Words<Target, stored> cells;
#pragma unroll
            for (int n = 0; n < cells.count; ++n) {
                const int result = column * lanes + n * per_word;
                cells.words[n] = row_words[result / per_word] >> result % per_word * 16;
            }
            store(target, row, column, cells);
        }
    }

    DEVICE void store_row(int row, const float* numbers) const {
        uint32 row_words[words];
#pragma unroll
        for (int n = 0; n < words; ++n) row_words[n] = to_word<Target>(numbers + n * per_word);
        store_row(row, row_words);
    }
};

// Combines KERNEL rows from `first` on, in their order. At a stride of 1, two neighbouring windows
// share the combination of the rows that both hold.
template <int KERNEL, int STRIDE, class Row, class Combine>
DEVICE auto combine_rows(int window, Row row, Combine combine) {
    const int first = window * STRIDE;
    const bool first_comes_last = STRIDE == 1 && KERNEL > 2 && window % 2 == 0;
    auto state = row(first + first_comes_last);
#pragma unroll
    for (int tap = 1; tap < KERNEL; ++tap) {
        if (tap > first_comes_last) state = combine(state, row(first + tap));
    }
    return first_comes_last ? combine(row(first), state) : state;
}

// Reads and writes the arrays directly. It serves channels last, and rows that are aligned or too
// long to buffer.
template <class Spec, class Operation>
DEVICE void strips(const BandsJob& job) {
    using Index = typename Spec::Index;
    const Geometry<Spec> geometry(job);
    each_item<Index>(job.items, [&](Index item) {
        Operation::pool(Strip<Spec>(geometry, geometry.tile_at(job, item)));
    });
}

// Serves the other rows of channels first. A block copies successive bands of strips to shared
// memory, pools them there, and copies the results out.
template <class Spec, class Operation>
DEVICE void buffered_strips(const BandsJob& job) {
    using Index = typename Spec::Index;
    using Down = typename Strip<Spec>::Down;
    constexpr int mask_capacity = Spec::backward ? Spec::source_capacity : Spec::target_capacity;
    __shared__ SharedBuffer<typename Spec::Source, Spec::source_capacity> source;
    __shared__ SharedBuffer<typename Spec::Target, Spec::target_capacity> target;
    __shared__ SharedBuffer<typename Spec::Mask, mask_capacity> mask;
    const Geometry<Spec> geometry(job);
    const typename Strip<Spec>::Across across(geometry.width, 0);
    if (threadIdx.x < BUFFER_MARGIN) {
        Words<typename Spec::Source, 1>::of(Operation::padding).store(source.storage + threadIdx.x);
    }

    each_bands<Index>(job, [&](const Bands<Index>& bands) {
        const Down top(geometry.height, bands.first.h), bottom(geometry.height, bands.last.h);
        const Run<Index> read =
            bands.run(top.sources, across.sources, top.source, bottom.source + Down::count);
        const Run<Index> written =
            bands.run(top.targets, across.targets, top.target, bottom.target + Spec::rows);
        source.load(job.source, read);
        if constexpr (Spec::backward) mask.load(job.mask, read);
        await_buffers();
        bands.each_tile([&](Index item) {
            Strip<Spec> strip(geometry, geometry.tile_at(job, item));
            strip.source = source.cells();
            strip.target = target.cells();
            strip.mask = mask.cells();
            strip.source_corner -= read.origin();
            strip.target_corner -= written.origin();
            Operation::pool(strip);
        });
        __syncthreads();
        target.store(job.target, written);
        if constexpr (!Spec::backward) mask.store(job.mask, written);
    });
}
