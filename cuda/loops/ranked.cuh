// Quantiles and modes of windows that overlap. A block sorts the cells under a tile of windows
// once, and each window then picks its own cells from the sorted ones.
//
// For each word of 32 sorted cells, each row of windows has a bit mask of the cells that lie in its
// rows, and each column has one too. The AND of two masks gives the cells of one window's box, so
// a thread finds a rank by counting bits.
#pragma once

#include "sorting.cuh"

struct RankedJob : TiledJob {
    Divisor rows, columns;            // of windows in a tile
    Divisor cell_rows, cell_columns;  // under them
};

// A tile's cells have slots in C order, and each key holds its cell's slot in place of a tap.
template <class Spec>
struct RankedTile {
    using Index = typename Spec::Index;
    using At = Place<Index>;
    using Key = typename Keys<Spec>::Key;
    static constexpr int slots = 1 << Spec::tap_bits, words = slots / 32;

    struct Shared {
        Key keys[slots];
        uint32 masks[words][Spec::lines];  // those of the rows, and then those of the columns
    };

    const RankedJob& job;
    const Geometry<Spec>& geometry;
    Shared& shared;
    At corner;  // the first window

    DEVICE RankedTile(const RankedJob& job, const Geometry<Spec>& geometry, Shared& shared,
                      Index number)
        : job(job), geometry(geometry), shared(shared), corner(geometry.tile_at(job, number)) {
        corner.h *= rows();
        corner.w *= columns();
    }

    DEVICE int rows() const { return int(job.rows.value); }
    DEVICE int columns() const { return int(job.columns.value); }

    // Gives a slot's tap along D, and how far it lies from the first window's start along H and W.
    DEVICE At place_of(Index slot) const {
        At place = {};
        place.w = job.cell_columns.split(slot);
        place.h = job.cell_rows.split(slot);
        place.d = slot;
        return place;
    }

    DEVICE Key key_in(int slot) const {
        const At own = place_of(slot);
        const Range<Index> slices = geometry.depth.taps(corner.d);
        if (own.d < slices.first || own.d >= slices.end) return Keys<Spec>::missing;
        const At place{corner.outer,
                       geometry.depth.start(corner.d) + own.d * geometry.depth.dilation(),
                       geometry.height.start(corner.h) + own.h,
                       geometry.width.start(corner.w) + own.w, corner.inner};
        if (place.h < 0 || place.h >= geometry.height.length() || place.w < 0 ||
            place.w >= geometry.width.length()) {
            return Keys<Spec>::missing;
        }
        return key_if_present<Spec>(job, Loader<Spec>{geometry}.template at<false>(place), slot);
    }

    DEVICE void load() const {
        for (int slot = threadIdx.x; slot < slots; slot += BLOCK_THREADS) {
            shared.keys[slot] = key_in(slot);
        }
        uint32* const masks = shared.masks[0];
        for (int n = threadIdx.x; n < words * Spec::lines; n += BLOCK_THREADS) masks[n] = 0;
    }

    // Flips a cell's bit in the mask of the first line that holds it, and in that of the first
    // line after those. The order of the flips makes no difference.
    template <class Axis>
    DEVICE static void mark(uint32* masks, int lines, const Axis& axis, Index offset, uint32 bit) {
        const Index first = axis.over_stride(max(offset - axis.kernel() + axis.stride(), Index(0)));
        const Index end = axis.over_stride(offset) + 1;
        if (first < lines) atomicXor(masks + first, bit);
        if (end < lines) atomicXor(masks + end, bit);
    }

    DEVICE void mark_ends() const {
        for (int rank = threadIdx.x; rank < slots; rank += BLOCK_THREADS) {
            const Key key = shared.keys[rank];
            if (key == Keys<Spec>::missing) break;
            const At place = place_of(Keys<Spec>::tap_of(key));
            uint32* const masks = shared.masks[rank / 32];
            mark(masks, rows(), geometry.height, place.h, 1u << rank % 32);
            mark(masks + rows(), columns(), geometry.width, place.w, 1u << rank % 32);
        }
    }

    // A running XOR along the lines sets each bit from its first flip up to its second.
    DEVICE void fill_masks() const {
        for (int item = threadIdx.x; item < 2 * words; item += BLOCK_THREADS) {
            const bool across = item >= words;
            uint32* const masks = shared.masks[item % words] + (across ? rows() : 0);
            uint32 bits = 0;
            for (int line = 0; line < (across ? columns() : rows()); ++line) {
                masks[line] = bits ^= masks[line];
            }
        }
    }
};

// The Sorted (sorting.cuh) of one window of a tile. It counts its cells once, and notes the count
// after each part of the words, so that finding a rank takes only one part.
template <class Spec>
struct SortedInTile {
    using Index = typename Spec::Index;
    using Tile = RankedTile<Spec>;
    using Key = typename Tile::Key;
    static constexpr int parts = 8, part_words = Tile::words / parts;

    const Tile& tile;
    const int row, column;
    int count = 0, counts[parts];

    DEVICE SortedInTile(const Tile& tile, int row, int column)
        : tile(tile), row(row), column(column) {
#pragma unroll
        for (int part = 0; part < parts; ++part) {
            constexpr int at_once = Spec::has_footprint ? 1 : 8;
#pragma unroll at_once
            for (int n = 0; n < part_words; ++n) count += __popc(members(part * part_words + n));
            counts[part] = count;
        }
    }

    // The bits of a word's cells that belong to the window.
    DEVICE uint32 members(int word) const {
        const uint32* const masks = tile.shared.masks[word];
        uint32 bits = masks[row] & masks[tile.rows() + column];
        if constexpr (Spec::has_footprint) {
            const Geometry<Spec>& geometry = tile.geometry;
            for (uint32 rest = bits; rest; rest &= rest - 1) {
                const auto place = tile.place_of(Keys<Spec>::tap_of(first_of(word, rest)));
                const Index h = place.h - row * geometry.height.stride();
                const Index w = place.w - column * geometry.width.stride();
                if (!in_footprint(geometry, place.d, h, w)) bits ^= rest & -rest;
            }
        }
        return bits;
    }

    DEVICE Key first_of(int word, uint32 bits) const {
        return tile.shared.keys[32 * word + __ffs(bits) - 1];
    }

    DEVICE Key operator[](int rank) const {
        int word = 0, skipped = 0;
#pragma unroll
        for (int part = 0; part < parts - 1; ++part) {
            if (counts[part] <= rank) word += part_words, skipped = counts[part];
        }
        uint32 bits = members(word);
        for (rank -= skipped; __popc(bits) <= rank; bits = members(++word)) rank -= __popc(bits);
        for (; rank > 0; --rank) bits &= bits - 1;
        return first_of(word, bits);
    }

    template <class Visit>
    DEVICE void each(Visit visit) const {
        for (int word = 0; word < Tile::words; ++word) {
            for (uint32 bits = members(word); bits; bits &= bits - 1) visit(first_of(word, bits));
        }
    }
};

template <class Spec, class Operation>
DEVICE void ranked(const RankedJob& job) {
    using Index = typename Spec::Index;
    using Tile = RankedTile<Spec>;
    __shared__ typename Tile::Shared shared;
    const Geometry<Spec> geometry(job);

    each_block<Index>(job.items, [&](Index number) {
        const Tile tile(job, geometry, shared, number);
        tile.load();
        sort_together(shared.keys, Tile::slots, Spec::tap_bits);
        tile.mark_ends();
        __syncthreads();
        tile.fill_masks();
        __syncthreads();
#pragma unroll 1
        for (int own = threadIdx.x; own < tile.rows() * tile.columns(); own += BLOCK_THREADS) {
            Index row = own;
            const Index column = job.columns.split(row);
            Place<Index> window = tile.corner;
            window.h += row;
            window.w += column;
            if (window.h >= geometry.height.outputs() || window.w >= geometry.width.outputs()) {
                continue;
            }
            const SortedInTile<Spec> sorted(tile, int(row), int(column));
            store_result<Spec, Operation>(geometry, window, geometry.offset_of(window), sorted);
        }
        __syncthreads();
    });
}
