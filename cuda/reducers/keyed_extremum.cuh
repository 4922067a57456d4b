// Max and min as the greatest of unsigned integers, for a loop that combines many states in no
// fixed order. It gives what Extremum gives, and a combination is a single comparison.
//
// A key has the cell's rank at the top. Its lowest Spec::tail_bits hold the position, counted
// backwards so that the first of equal cells wins, and then the cell's sign, since both zeros have
// one rank. Integers without a mask need no position. The key 0 stands for no cell.
#pragma once

#include "extremum.cuh"

template <class Spec>
struct KeyedExtremum {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using Cell = Value<Source>;
    using Bits = std::conditional_t<sizeof(Cell) == 8, uint64, uint32>;
    using Key = std::conditional_t<Spec::key_bytes == 16, unsigned __int128,
                                   std::conditional_t<Spec::key_bytes == 8, uint64, uint32>>;

    static constexpr bool has_position = is_floating<Source> || is_present<typename Spec::Mask>;
    // The rank of a half type is that of its float32, whose low bits are 0. The tail may use them.
    static constexpr int shift = 8 * (sizeof(Key) - sizeof(Cell));
    static constexpr Bits sign = Bits(1) << (8 * sizeof(Cell) - 1), all_ones = sign | (sign - 1);
    static constexpr Bits nan = ~Bits(0) << (8 * sizeof(Bits) - 16);
    static constexpr uint64 tail_mask = (uint64(1) << Spec::tail_bits) - 1;

    struct State {
        Key key;
    };

    DEVICE static State empty() { return {0}; }

    DEVICE static State combine(const Job&, State a, State b) { return a.key < b.key ? b : a; }

    DEVICE static State add(const Job& job, State state, Cell value, Index position, bool real) {
        const bool competes = real & (!Spec::omit_nan || value == value);
        return combine(job, state, {competes ? key_of(value, position) : 0});
    }

    DEVICE static Key key_of(Cell cell, Index position) {
        using Tail = std::conditional_t<Spec::tail_bits <= 32, uint32, uint64>;
        const Tail tail = has_position ? Tail(tail_mask) - 2 * Tail(position) : 1;
        if constexpr (is_floating<Source>) {
            Bits bits;
            memcpy(&bits, &cell, sizeof bits);
            const Bits oriented = Spec::minimum ? bits ^ sign : bits;
            const Bits rank = cell != cell ? nan : oriented & sign ? -oriented : oriented | sign;
            return Key(rank) << shift | Key(tail - Tail(bits >= sign));
        } else {
            const Bits rank = (Bits(cell) - Bits(lowest<Source>())) & all_ones;
            return Key(Spec::minimum ? rank ^ all_ones : rank) << shift | Key(tail);
        }
    }

    DEVICE static Index winner(State state) {
        if (state.key == 0) return -1;
        return has_position ? Index((~uint64(state.key) & tail_mask) >> 1) : 0;
    }

    DEVICE static Cell best(State state) {
        const Bits rank = Bits((state.key & ~Key(tail_mask)) >> shift);
        if constexpr (is_floating<Source>) {
            const Bits magnitude = rank & sign ? rank - sign : sign - rank;
            const Bits bits = state.key & 1 ? magnitude : magnitude | sign;
            Cell cell;
            memcpy(&cell, &bits, sizeof cell);
            return cell;
        } else {
            return Cell((Spec::minimum ? rank ^ all_ones : rank) + Bits(lowest<Source>()));
        }
    }

    DEVICE static Cell finish(const Geometry<Spec>& geometry, const Place<Index>& at, State state) {
        return Extremum<Spec>::finish(geometry, at, {best(state), state.key == 0 ? -1 : 0});
    }
};
