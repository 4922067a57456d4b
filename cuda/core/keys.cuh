// What quantiles and modes sort: unsigned integers in the order of the cells, with -0 and 0 as one.
// NaN comes after the numbers, and a missing cell last. If the first of tied values is wanted, or
// the loop must find a cell's place again, the low bits hold the cell's tap.
#pragma once

#include "cells.cuh"

template <class Spec>
struct Keys {
    using Source = typename Spec::Source;
    using Cell = Value<Source>;
    using Bits = std::conditional_t<sizeof(Cell) == 8, uint64, uint32>;
    using Key = std::conditional_t<Spec::key_bytes == 16, unsigned __int128,
                                   std::conditional_t<Spec::key_bytes == 8, uint64, uint32>>;

    static constexpr int cell_bits = 8 * sizeof(Cell), tap_bits = Spec::tap_bits;
    static constexpr Bits sign = Bits(1) << (cell_bits - 1), nan = ~Bits(1);
    static constexpr Key missing = ~Key(0);
    // An integer type has no value to spare for a missing cell.
    static_assert(cell_bits + !is_floating<Source> + tap_bits <= 8 * sizeof(Key));

    DEVICE static Key key_of(Cell cell, int tap) {
        Bits bits;
        if constexpr (is_floating<Source>) {
            memcpy(&bits, &cell, sizeof bits);
            bits = cell != cell ? nan : cell < 0 ? ~bits : bits | sign;
        } else {
            bits = Bits(cell) - Bits(lowest<Source>());
        }
        return Key(bits) << tap_bits | Key(tap_bits ? tap : 0);
    }

    DEVICE static Cell cell_of(Key key) {
        Bits bits = Bits(key >> tap_bits);
        if constexpr (is_floating<Source>) {
            Cell cell;
            bits = bits & sign ? bits ^ sign : ~bits;
            memcpy(&cell, &bits, sizeof cell);
            return cell;
        } else {
            return Cell(bits + Bits(lowest<Source>()));
        }
    }

    DEVICE static int tap_of(Key key) { return int(key) & ((1 << tap_bits) - 1); }
    DEVICE static bool are_equal_cells(Key a, Key b) { return a >> tap_bits == b >> tap_bits; }
    DEVICE static bool is_nan(Key key) { return is_floating<Source> && key >> tap_bits == nan; }
};
