// Max and min pooling and their gradient, on strips. The mask is compact, and of one byte.
#pragma once

#include "../loops/strips.cuh"
#include "../reducers/extremum.cuh"

// Finds the winner of each row of a window, and then the winner among those. Of tied cells, that is
// the first in C order.
template <class Spec>
struct ExtremumStrip {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using Down = typename Strip<Spec>::Down;
    using Across = typename Strip<Spec>::Across;
    static constexpr int lanes = Spec::lanes, per_word = Strip<Spec>::per_word;
    static constexpr int words = Strip<Spec>::words, stored = Strip<Spec>::stored;
    using State = Winners<Spec>;  // a position counts taps from the strip's first row
    static constexpr uint32 each_cell = State::each_cell;

    // The worst infinity never takes over. It wins only in a window of such cells, as its first
    // row, so a row above the plane goes by the positions of the first real one.
    static constexpr uint32 padding =
        ((std::is_same_v<Source, float16> ? 0x7c00u : 0x7f80u) | (Spec::minimum ? 0 : 0x8000)) *
        (is_half<Source> ? 0x10001 : 0x10000);

    // Joins the low halves of two words. For cells that were loaded together, the compiler needs no
    // instruction if this is written as plain arithmetic.
    DEVICE static uint32 paired(uint32 low, uint32 high) {
        if (Spec::source_vector > 1) return (low & 0xffff) | high << 16;
        return __byte_perm(low, high, 0x5410);
    }

    // Loads one row of the source, and writes to `states` the winner of each window's part of that
    // row.
    DEVICE static void pool_row(const Strip<Spec>& strip, int row, State* states) {
        Words<Source, lanes> cells[Across::count];
        strip.load_row(strip.source, row, padding, cells);
        const Index first_row = row < Down::before ? max(Index(row), -strip.down.source) : row;
#pragma unroll
        for (int n = 0; n < words; ++n) {
            // The columns of the word's first cell and of its last.
            const int column = n * per_word / lanes, other = ((n + 1) * per_word - 1) / lanes;
            const auto word_at = [&](int window, int tap) {
                return cells[window * Across::stride + tap].words[n % cells[0].count];
            };
            const auto is_real = [&](int tap) {
                return per_cell<Source>(strip.across.has_tap(column, tap),
                                        strip.across.has_tap(other, tap));
            };
#pragma unroll
            for (int tap = 0; tap < Across::kernel; ++tap) {
                uint32 word = word_at(column, tap);
                if (other > column) word = paired(word, word_at(other, tap));
                const State next{word, uint32(first_row * Across::kernel + tap) * each_cell};
                if (tap == 0) {
                    states[n] = next;
                } else if (tap <=
                           Across::before) {  // any tap takes over from the padding before it
                    const auto stays = unless(is_real(tap - 1), next.beats(states[n]));
                    states[n] = State::select(stays, states[n], next);
                } else {
                    auto wins = next.beats(states[n]);
                    if (Spec::buffered) wins &= is_real(tap);
                    states[n] = State::select(wins, next, states[n]);
                }
            }
        }
    }

    // Packs the winners' `taps` for one row of results into bytes, and stores them in the mask.
    DEVICE static void store_mask(const Strip<Spec>& strip, int row, const uint32* taps) {
        // From byte 0 on, the taps of two successive results.
        const auto two = [&](int result) {
            if (per_word == 2) return __byte_perm(taps[result / 2], 0, 0x20);
            return __byte_perm(taps[result], taps[result + 1], 0x40);
        };
#pragma unroll
        for (int column = 0; column < Spec::columns; column += Spec::target_vector) {
            Words<uint8, stored> bytes;
#pragma unroll
            for (int n = 0; n < bytes.count; ++n) {
                const int result = column * lanes + 4 * n, word = result / per_word;
                if constexpr (stored == 1) {
                    bytes.words[n] = taps[word] >> result % per_word * 16;
                } else if constexpr (stored == 2) {
                    bytes.words[n] = two(result);
                } else if constexpr (per_word == 2) {
                    bytes.words[n] = __byte_perm(taps[word], taps[word + 1], 0x6420);
                } else {
                    bytes.words[n] = __byte_perm(two(result), two(result + 2), 0x5410);
                }
            }
            strip.store(strip.mask, row, column, bytes);
        }
    }

    DEVICE static void pool(const Strip<Spec>& strip) {
        State rows[Down::count][words];
#pragma unroll
        for (int row = 0; row < Down::count; ++row) pool_row(strip, row, rows[row]);
#pragma unroll
        for (int row = 0; row < Spec::rows; ++row) {
            uint32 best[words], taps[words];
#pragma unroll
            for (int n = 0; n < words; ++n) {
                const State state = combine_rows<Down::kernel, Down::stride>(
                    row, [&](int source) { return rows[source][n]; },
                    [](State a, State b) { return State::combine(a, b); });
                best[n] = state.best;
                taps[n] = state.position - row * Down::stride * Across::kernel * each_cell;
            }
            strip.store_row(row, best);
            if constexpr (is_present<typename Spec::Mask>) store_mask(strip, row, taps);
        }
    }
};

// Adds each window's dy to the cell that its mask entry names. The windows come in C order, as on
// the CPU. One comparison serves two results of a row.
template <class Spec>
struct ExtremumBackwardStrip {
    using Down = typename Strip<Spec>::Down;
    using Across = typename Strip<Spec>::Across;
    static constexpr int lanes = Spec::lanes, results = Strip<Spec>::results;
    static constexpr uint32 padding = 0;  // which may go to any cell

    // The mask's entries for a row of windows, four to a word. Beside a buffered row they are 255.
    DEVICE static auto load_entries(const Strip<Spec>& strip, int row) {
        Words<uint8, lanes * Across::count> entries{};
        if constexpr (Spec::buffered) {
            const int start = ptx::opaque(
                strip.down.has_source(row) ? int(strip.source_corner + row * strip.across.sources)
                                           : 0);
            const uint32* const words = reinterpret_cast<const uint32*>(strip.mask + (start & -4));
#pragma unroll
            for (int n = 0; n < entries.count; ++n) {
                uint32 outside = 0;
#pragma unroll
                for (int w = 4 * n; w < min(4 * n + 4, Across::count); ++w) {
                    outside |= strip.across.has_source(w) ? 0 : 255u << w % 4 * 8;
                }
                entries.words[n] = __funnelshift_r(words[n], words[n + 1], start * 8) | outside;
            }
        } else {
            Words<uint8, lanes> loaded[Across::count];
            strip.load_row(strip.mask, row, padding, loaded);
#pragma unroll
            for (int n = 0; n < lanes * Across::count; n += lanes < 4 ? lanes : 4) {
                entries.words[n / 4] |= loaded[n / lanes].words[n % lanes / 4] << n % 4 * 8;
            }
        }
        return entries;
    }

    DEVICE static void pool(const Strip<Spec>& strip) {
        constexpr int most_windows = (Across::kernel + Across::stride - 1) / Across::stride;
        float sums[Spec::rows][results] = {};
#pragma unroll
        for (int h = 0; h < Down::count; ++h) {
            Words<typename Spec::Source, lanes> dy[Across::count];
            strip.load_row(strip.source, h, padding, dy);
            const auto entries = load_entries(strip, h);
#pragma unroll
            for (int step = 0; step < most_windows * ((results + 1) / 2); ++step) {
                // Of each of the two results: its entry's place, its gradient and its tap along the
                // row.
                const int first = step / most_windows * 2;
                int places[2] = {}, taps[2] = {-1, -1};
                float gradients[2] = {};
#pragma unroll
                for (int n = 0; n < 2; ++n) {
                    if (first + n >= results) continue;
                    const int column = (first + n) / lanes, lane = (first + n) % lanes;
                    const int w = Across::first_window(column) + step % most_windows;
                    taps[n] = Across::tap(w, column);
                    if (taps[n] < 0) continue;
                    places[n] = w * lanes + lane;
                    gradients[n] = dy[w][lane];
                }
                const uint32 pair = bytes_as_pair(entries.words[places[0] / 4], places[0] % 4,
                                                  entries.words[places[1] / 4], places[1] % 4);
#pragma unroll
                for (int row = 0; row < Spec::rows; ++row) {
                    const int above = Down::tap(h, row) * Across::kernel;
                    if (above < 0) continue;
                    bool wins[2];
                    ptx::equal(pair,
                               uint32(above + max(taps[0], 0)) | uint32(above + max(taps[1], 0))
                                                                     << 16,
                               wins[0], wins[1]);
#pragma unroll
                    for (int n = 0; n < 2; ++n) {
                        if (taps[n] < 0) continue;
                        float& sum = sums[row][first + n];
                        sum = wins[n] ? sum + gradients[n] : sum;
                    }
                }
            }
        }
#pragma unroll
        for (int row = 0; row < Spec::rows; ++row) strip.store_row(row, sums[row]);
    }
};
