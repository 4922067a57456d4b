// The stage around a forward loop, for `where`, edge modes and gaps. The loop goes through the
// padded input, and a Loader finds each cell where it lies: there is no padded copy.
#pragma once

#include "../core/job.cuh"
#include "../core/taps.cuh"
#include "../reducers/present_only.cuh"
#include "per_window.cuh"

// Converts between the places of the padded input and the real cells that they stand for.
template <class Spec>
struct Padding {
    using Index = typename Spec::Index;
    using At = Place<Index>;

    // A leading axis with a single place costs no instruction.
    static constexpr bool has_depth = Spec::padded_axes > 2, has_height = Spec::padded_axes > 1;

    const Geometry<Spec>& geometry;

    DEVICE At place_at(Index offset) const { return split(offset, &Edge::places); }
    DEVICE At cell_at(Index offset) const { return split(offset, &Edge::length); }
    DEVICE Index offset_of_place(const At& at) const { return joined(at, &Edge::places); }
    DEVICE Index offset_of_cell(const At& at) const { return joined(at, &Edge::length); }

    // The offset of the cell that a place stands for, or PAD_VALUE.
    DEVICE Index source_of(At at) const {
        const Edge* edges = geometry.job.edges;
        if (has_depth) at.d = edges[0].cell_at(at.d);
        if (has_height) at.h = edges[1].cell_at(at.h);
        at.w = edges[2].cell_at(at.w);
        return (at.d | at.h | at.w) < 0 ? PAD_VALUE : offset_of_cell(at);
    }

    // Converts an index in the padded plane to one in the real plane, which the mask holds.
    DEVICE Index real_index(Index index) const {
        if (index < 0) return index;
        const Index offset = source_of(place_at(index * geometry.inner()));
        return offset < 0 || !Spec::has_inner ? offset : geometry.job.inner.quotient(offset);
    }

    DEVICE At split(Index rest, Divisor Edge::*size) const {
        const Edge* edges = geometry.job.edges;
        At at;
        at.inner = Spec::has_inner ? geometry.job.inner.split(rest) : 0;
        at.w = (edges[2].*size).split(rest);
        at.h = has_height ? (edges[1].*size).split(rest) : 0;
        at.d = has_depth ? (edges[0].*size).split(rest) : 0;
        at.outer = rest;
        return at;
    }

    DEVICE Index joined(const At& at, Divisor Edge::*size) const {
        const Edge* edges = geometry.job.edges;
        const Index slice = has_depth ? at.outer * Index((edges[0].*size).value) + at.d : at.outer;
        const Index row = has_height ? slice * Index((edges[1].*size).value) + at.h : slice;
        return (row * Index((edges[2].*size).value) + at.w) * geometry.inner() + at.inner;
    }
};

// Reads cells of the padded input from `source`, and says whether `where` allows each of them.
template <class Spec>
struct Loader {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;
    using At = Place<Index>;

    struct Cell {
        Value<Source> value;
        bool allowed;  // by `where`
        double weight = 1;
    };

    const Geometry<Spec>& geometry;

    // Loads the cell at an offset in the padded input.
    DEVICE Cell load(Index offset) const {
        const Padding<Spec> padding{geometry};
        return from(Spec::has_edges ? padding.source_of(padding.place_at(offset)) : offset);
    }

    // Whether a box of places, given by two corners, holds only cells of the input itself.
    DEVICE bool is_inside(const At& first, const At& last) const {
        const auto along = [&](const auto& axis, int number, Index low, Index high) {
            const Edge& edge = geometry.job.edges[number];
            const Index before = Spec::has_edges ? Index(edge.before) : 0;
            const Index length = Spec::has_edges ? Index(edge.length.value) : axis.length();
            return axis.absent | ((low >= before) & (high < before + length));
        };
        return along(geometry.depth, 0, first.d, last.d) &
               along(geometry.height, 1, first.h, last.h) &
               along(geometry.width, 2, first.w, last.w);
    }

    // Loads the cell at a place of the padded input. That is much quicker if it lies INSIDE.
    template <bool INSIDE>
    DEVICE Cell at(const At& place) const {
        if constexpr (INSIDE || !Spec::has_edges) {
            return from<false>(source_inside(place));
        } else {
            return from(Padding<Spec>{geometry}.source_of(place));
        }
    }

    // The same for the place so many rows below `top`, if both are inside.
    DEVICE Cell below(const At& top, int rows) const {
        const Edge& edge = geometry.job.edges[2];
        const Index length = Spec::has_edges ? Index(edge.length.value) : geometry.width.length();
        return from<false>(source_inside(top) + rows * (length * geometry.inner()));
    }

    DEVICE Index source_inside(At place) const {
        if constexpr (Spec::has_edges) {
            const Edge* edges = geometry.job.edges;
            place.d -= Index(edges[0].before);
            place.h -= Index(edges[1].before);
            place.w -= Index(edges[2].before);
            return Padding<Spec>{geometry}.offset_of_cell(place);
        } else {
            return geometry.cell_offset(place, geometry.cell_index(place.d, place.h, place.w));
        }
    }

    // Calls visit(tap, place, cell) for each tap of a window, in C order. A tap that is not real,
    // or lies outside the footprint, comes as one that is not allowed.
    template <class Visit>
    DEVICE void each_tap(const At& window, Visit visit) const {
        const At first{0, geometry.depth.start(window.d), geometry.height.start(window.h),
                       geometry.width.start(window.w), 0};
        const At last{0, geometry.depth.stop(window.d) - 1, geometry.height.stop(window.h) - 1,
                      geometry.width.stop(window.w) - 1, 0};
        if (Spec::has_edges && !is_inside(first, last)) {
            each_tap_of<false>(window, visit);
        } else {
            each_tap_of<true>(window, visit);
        }
    }

    template <bool INSIDE, class Visit>
    DEVICE void each_tap_of(const At& window, Visit visit) const {
        geometry.depth.each_tap(window.d, [&](Index tap_d, Index d, bool real_d) {
            geometry.height.each_tap(window.h, [&](Index tap_h, Index h, bool real_h) {
                geometry.width.each_tap(window.w, [&](Index tap_w, Index w, bool real_w) {
                    const At place{window.outer, d, h, w, window.inner};
                    Cell cell = at<INSIDE>(place);
                    cell.allowed &= real_d & real_h & real_w;
                    cell.allowed &= in_footprint(geometry, tap_d, tap_h, tap_w);
                    visit(At{0, tap_d, tap_h, tap_w, 0}, place, cell);
                });
            });
        });
    }

    // A constant loads the first cell all the same, so that no load waits for a branch.
    template <bool MAY_BE_CONSTANT = Spec::has_edges>
    DEVICE Cell from(Index source) const {
        const Job& job = geometry.job;
        const bool constant = MAY_BE_CONSTANT && source == PAD_VALUE;
        const Index offset = constant ? 0 : source;
        Cell cell{load_cell<Source>(job.source, offset),
                  job.missing.is_allowed<typename Spec::Where>(job.where, offset)};
        if constexpr (is_present<Source>) {
            cell.value = constant ? job.pad_value.as<Source>() : cell.value;
        }
        if constexpr (is_present<typename Spec::Weights>) {
            cell.weight = constant ? 1 : load_cell<typename Spec::Weights>(job.weights, offset);
        }
        cell.allowed |= constant;
        return cell;
    }
};

// What the mask holds for a window whose winner has this position in the padded input.
template <class Spec, class Index>
DEVICE Index mask_entry(const Geometry<Spec>& geometry, Index position, bool is_gap) {
    if (is_gap) return -1;
    const bool names_a_cell = Spec::has_edges && !Spec::compact_mask;
    return names_a_cell ? Padding<Spec>{geometry}.real_index(position) : position;
}

// Writes a window's result, and whether it is a gap.
template <class Spec, class Reducer, class Index, class State>
DEVICE void store_result(const Geometry<Spec>& geometry, const Place<Index>& window, Index offset,
                         const State& state) {
    const Job& job = geometry.job;
    const auto output = Reducer::output(geometry, window, state);
    store_cell<typename Spec::Target>(job.target, offset, output.value);
    store_cell<typename Spec::Gaps>(job.gaps, offset, output.is_gap);
}

// Applies a PresentOnly reducer to cells from a Loader. It serves as an Operation of per_window.cuh
// for small windows, and as a Direction of passes.cuh for large ones.
template <class Spec, class Reducer>
struct Loaded : Reducer {
    using Index = typename Spec::Index;
    using State = typename Reducer::State;
    using Cell = typename Loader<Spec>::Cell;
    using At = Place<Index>;

    DEVICE static void pool(const Window<Spec>& window) {
        const Geometry<Spec>& geometry = window.geometry;
        const Job& job = geometry.job;
        State state = Reducer::empty();
        Loader<Spec>{geometry}.each_tap(window.at, [&](const At& tap, const At& place, Cell cell) {
            const Index index = geometry.cell_index(place.d, place.h, place.w);
            if constexpr (Spec::weighs_area || Spec::weighted) {
                State term = Reducer::add(job, Reducer::empty(), cell.value, 0, cell.allowed);
                if constexpr (Spec::weighs_area)
                    term = Reducer::weighed(term, geometry, window.at, place);
                if constexpr (Spec::weighted) {
                    const auto of_tap = tap_weight(geometry, tap.d, tap.h, tap.w);
                    term = Reducer::times(term, cell.weight, of_tap);
                }
                state = Reducer::combine(job, state, term);
            } else {
                const Index position = geometry.position(tap.d, tap.h, tap.w, index);
                state = Reducer::add(job, state, cell.value, position, cell.allowed);
            }
        });
        store(geometry, window.at, window.offset, state);
    }

    DEVICE static State read(const Job& job, Index offset, Index index) {
        const Geometry<Spec> geometry(job);
        const Cell cell = Loader<Spec>{geometry}.load(offset);
        State state = Reducer::add(job, Reducer::empty(), cell.value, index, cell.allowed);
        if constexpr (Spec::weighted) state = Reducer::times(state, cell.weight);
        return state;
    }

    DEVICE static void write(const Job& job, Index offset, State state) {
        const Geometry<Spec> geometry(job);
        const At window = geometry.window_at(offset);
        if constexpr (is_present<typename Spec::Mask>) {
            state.cells.position = geometry.position_of_index(window, state.cells.position);
        }
        store(geometry, window, offset, state);
    }

    DEVICE static void store(const Geometry<Spec>& geometry, const At& window, Index offset,
                             const State& state) {
        store_result<Spec, Reducer>(geometry, window, offset, state);
        if constexpr (is_present<typename Spec::Mask>) {
            const bool is_gap = Reducer::is_gap(geometry.job, state);
            const Index entry = mask_entry(geometry, state.cells.position, is_gap);
            store_cell<typename Spec::Mask>(geometry.job.mask, offset, entry);
        }
    }
};

// The loop for small windows, and for any that have a footprint or weights of the taps.
template <class Spec, class Reducer>
DEVICE void loading(const Job& job) {
    per_window<Spec, Loaded<Spec, Reducer>>(job);
}
