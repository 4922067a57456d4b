// The forward loop for boxes that overlap or are large, with any reducer that has `output`
// (reducers/present_only.cuh). It reads the input once, and needs no scratch memory.
//
// A band is Spec::rows successive rows of windows. A block takes a patch: some columns and channels
// of one band, or of several if the planes are narrow. It works in three steps.
//
//   1. A thread pools one column of cells along D and H, and leaves the states in shared memory.
//   2. A thread pools those along W for Spec::run windows, and leaves their results there too.
//   3. The threads copy the results out, so that neighbours write adjacent memory.
#pragma once

#include "../core/exchange.cuh"
#include "columns.cuh"

struct SeparableJob : Job {
    Divisor channel_patches, width_patches;  // the patches that lie side by side
    Divisor slice_bands;                     // the bands along H
    Divisor channels, runs;                  // of a patch
    Divisor row_states, row_results;         // in one row of a patch
    int64 bands, bands_per_patch;
};

// A patch's results for one of the arrays that the kernel writes, if it has that array.
template <class T, int CAPACITY>
struct SharedResults {
    T cells[is_present<T> ? CAPACITY : 1];

    template <class Index>
    DEVICE void copy(int place, void* array, Index offset) const {
        if constexpr (is_present<T>) static_cast<T*>(array)[offset] = cells[place];
    }
};

// The Cells (sliding.cuh) that are the states of a row's columns, in one channel.
template <class Reducer, class Shared>
struct RowOfStates {
    using State = typename Reducer::State;

    const Job& job;
    const Shared& states;
    const int first, step;

    DEVICE State state(int n) const { return states.get(first + n * step); }

    DEVICE State add(const State& others, int n) const {
        return Reducer::combine(job, others, state(n));
    }
};

template <class Spec, class Reducer>
struct Patch {
    using Index = typename Spec::Index;
    using At = Place<Index>;
    using State = typename Reducer::State;
    static constexpr int rows = Spec::rows;
    static_assert(sizeof(State) == Spec::state_bytes, "the host sizes the shared memory");

    struct Shared {
        SharedStates<State, Spec::capacity> states;
        SharedResults<typename Spec::Target, Spec::capacity> target;
        SharedResults<typename Spec::Mask, Spec::capacity> mask;
        SharedResults<typename Spec::Gaps, Spec::capacity> gaps;
    };

    const SeparableJob& job;
    const Geometry<Spec>& geometry;
    Shared& shared;
    Index first_band, first_window, first_channel;
    int bands;

    DEVICE Patch(const SeparableJob& job, const Geometry<Spec>& geometry, Shared& shared,
                 Index number)
        : job(job), geometry(geometry), shared(shared) {
        first_channel = Spec::has_inner ? job.channel_patches.split(number) * channels() : 0;
        first_window = job.width_patches.split(number) * Index(job.runs.value) * Spec::run;
        first_band = number * Index(job.bands_per_patch);
        bands = int(min(Index(job.bands_per_patch), Index(job.bands) - first_band));
    }

    DEVICE int channels() const { return Spec::has_inner ? int(job.channels.value) : 1; }

    // Gives the remainder of a division by one of the job's sizes, and leaves the quotient in n.
    DEVICE static int split(const Divisor& size, int& n) {
        Index rest = n;
        const int remainder = int(size.split(rest));
        n = int(rest);
        return remainder;
    }

    DEVICE int split_channel(int& n) const { return Spec::has_inner ? split(job.channels, n) : 0; }

    // The first window of one of the patch's bands, in one of its channels.
    DEVICE At corner(int band, int channel) const {
        At at{first_band + band, 0, 0, first_window, first_channel + channel};
        if (!Spec::Height::absent) at.h = job.slice_bands.split(at.outer) * rows;
        if (!Spec::Depth::absent) at.d = job.depth.outputs.split(at.outer);
        return at;
    }

    // A patch may reach past the last row, column or channel.
    DEVICE bool exists(const At& window) const {
        return window.h < geometry.height.outputs() && window.w < geometry.width.outputs() &&
               window.inner < geometry.inner();
    }

    // The windows that a thread pools along the axis with this number.
    template <int COUNT, int GROUP, int STRIDE, class Axis>
    DEVICE auto windows_along(const Axis& axis, int number) const {
        using Windows = Sliding<Reducer, COUNT, GROUP, STRIDE, Axis::fixed_kernel>;
        const Windows windows{job, int(axis.kernel()), int(axis.stride())};
        if constexpr (Spec::weighs_taps) {
            const double* const weights = weights_along(geometry, number);
            return WeightedSliding<Reducer, Windows, COUNT>{windows, weights};
        } else {
            return windows;
        }
    }

    // Pools a band's windows along D and H, in the column of cells at `place` in a row of states.
    DEVICE void pool_column(int band, int place, State* states) const {
        const auto down =
            windows_along<rows, Spec::group_down, Spec::stride_down>(geometry.height, 1);
        const At window = corner(band, split_channel(place));
        At top{window.outer, 0, geometry.height.start(window.h),
               geometry.width.start(window.w) + place, min(window.inner, geometry.inner() - 1)};
        if constexpr (Spec::Depth::absent) {
            pool_down<Reducer>(geometry, down, top, states);
        } else {
#pragma unroll
            for (int row = 0; row < rows; ++row) states[row] = Reducer::empty();
            const Range<Index> taps = geometry.depth.taps(window.d);
#pragma unroll 1
            for (Index tap = taps.first; tap < taps.end; ++tap) {
                top.d = geometry.depth.start(window.d) + tap;
                State slice[rows];
                pool_down<Reducer>(geometry, down, top, slice);
#pragma unroll
                for (int row = 0; row < rows; ++row) {
                    if constexpr (Spec::weighs_taps) {
                        const double weight = weights_along(geometry, 0)[tap];
                        states[row] = Reducer::with_tap(job, states[row], slice[row], weight);
                    } else {
                        states[row] = Reducer::combine(job, states[row], slice[row]);
                    }
                }
            }
        }
    }

    // The first step. A series has one cell to a column, so a thread takes several at once, to have
    // enough loads in flight.
    DEVICE void pool_columns() const {
        constexpr int batch = Spec::Height::absent ? 4 : 1;
        const int length = int(job.row_states.value), columns = bands * length;
#pragma unroll 1
        for (int first = threadIdx.x; first < columns; first += batch * BLOCK_THREADS) {
            State states[batch][rows];
            int places[batch];
#pragma unroll
            for (int n = 0; n < batch; ++n) {
                int band = min(first + n * BLOCK_THREADS, columns - 1);
                const int place = split(job.row_states, band);
                pool_column(band, place, states[n]);
                places[n] = band * rows * pitch(job.row_states) + place;
            }
#pragma unroll
            for (int n = 0; n < batch; ++n) {
                if (first + n * BLOCK_THREADS >= columns) break;
#pragma unroll
                for (int row = 0; row < rows; ++row) {
                    shared.states.set(places[n] + row * pitch(job.row_states), states[n][row]);
                }
            }
        }
    }

    // Rows lie an odd number of elements apart, so that threads on different rows seldom meet in a
    // bank.
    DEVICE static int pitch(const Divisor& length) { return int(length.value) | 1; }

    // The second step.
    DEVICE void pool_rows() const {
        const auto across =
            windows_along<Spec::run, Spec::group_across, Spec::stride_across>(geometry.width, 2);
        const int stride = int(geometry.width.stride());
        const int items = bands * rows * int(job.runs.value) * channels();
#pragma unroll 1
        for (int item = threadIdx.x; item < items; item += BLOCK_THREADS) {
            int row = item;
            const int channel = split_channel(row), column = split(job.runs, row) * Spec::run;
            At window = corner(row / rows, channel);
            window.h += row % rows;
            window.w += column;
            if (!exists(window)) continue;
            const int first = row * pitch(job.row_states) + column * stride * channels() + channel;
            State states[Spec::run];
            using Row = RowOfStates<Reducer, decltype(shared.states)>;
            across.pool(Row{job, shared.states, first, channels()}, states);
            const int place = row * pitch(job.row_results) + column * channels() + channel;
#pragma unroll
            for (int n = 0; n < Spec::run; ++n, ++window.w) {
                if (window.w < geometry.width.outputs()) {
                    finish(window, states[n], place + n * channels());
                }
            }
        }
    }

    DEVICE void finish(const At& window, const State& state, int place) const {
        const auto output = Reducer::output(geometry, window, state);
        store_cell<typename Spec::Target>(shared.target.cells, place, output.value);
        store_cell<typename Spec::Gaps>(shared.gaps.cells, place, output.is_gap);
        if constexpr (is_present<typename Spec::Mask>) {
            const Index entry = entry_of_winner<Reducer>(geometry, window, state);
            store_cell<typename Spec::Mask>(shared.mask.cells, place, entry);
        }
    }

    // The third step.
    DEVICE void copy_results() const {
        const int columns = bands * int(job.row_results.value);
        const Index row_step = geometry.width.outputs() * geometry.inner();
#pragma unroll 1
        for (int item = threadIdx.x; item < columns; item += BLOCK_THREADS) {
            int band = item, column = split(job.row_results, band);
            const int first = band * rows * pitch(job.row_results) + column;
            At window = corner(band, split_channel(column));
            window.w += column;
            if (!exists(window)) continue;
            const Index offset = geometry.offset_of(window);
#pragma unroll
            for (int row = 0; row < rows; ++row) {
                if (row >= geometry.height.outputs() - window.h) break;
                const int place = first + row * pitch(job.row_results);
                shared.target.copy(place, job.target, offset + row * row_step);
                shared.mask.copy(place, job.mask, offset + row * row_step);
                shared.gaps.copy(place, job.gaps, offset + row * row_step);
            }
        }
    }
};

// The next patch's first step writes only the states, so it need not wait for the third.
template <class Spec, class Reducer>
DEVICE void separable(const SeparableJob& job) {
    using Index = typename Spec::Index;
    __shared__ typename Patch<Spec, Reducer>::Shared shared;
    const Geometry<Spec> geometry(job);
    each_block<Index>(job.items, [&](Index number) {
        const Patch<Spec, Reducer> patch(job, geometry, shared, number);
        patch.pool_columns();
        __syncthreads();
        patch.pool_rows();
        __syncthreads();
        patch.copy_results();
    });
}
