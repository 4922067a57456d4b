// Pools a few successive windows down a column of the padded input, with any reducer that does not
// depend on the order of its cells.
#pragma once

#include "loading.cuh"
#include "sliding.cuh"

// The Cells (sliding.cuh) of a column, from `top` down. If they are not all INSIDE the input, each
// is tested.
template <class Spec, class Reducer, bool INSIDE>
struct ColumnOfCells {
    using Index = typename Spec::Index;
    using State = typename Reducer::State;

    const Geometry<Spec>& geometry;
    const Place<Index> top;

    DEVICE State state(int n) const { return with_cell(Reducer::empty(), n); }

    DEVICE State add(const State& others, int n) const {
        if constexpr (Spec::weighted) {
            return Reducer::combine(geometry.job, others, state(n));
        } else {
            return with_cell(others, n);
        }
    }

    // If cells have weights, there must be no `others`.
    DEVICE State with_cell(const State& others, int n) const {
        const Loader<Spec> loader{geometry};
        Place<Index> place = top;
        bool real = true;
        if constexpr (!INSIDE) {
            place.h = clamp<Index>(top.h + n, 0, geometry.height.length() - 1);
            place.w = clamp<Index>(top.w, 0, geometry.width.length() - 1);
            real = (place.h == top.h + n) & (place.w == top.w);
        }
        const auto cell = INSIDE ? loader.below(top, n) : loader.template at<false>(place);
        const Index index = geometry.cell_index(place.d, place.h, place.w) +
                            (INSIDE ? n * geometry.width.length() : 0);
        const bool allowed = cell.allowed & real;
        const State sum = Reducer::add(geometry.job, others, cell.value, index, allowed);
        if constexpr (Spec::weighted) {
            return real ? Reducer::times(sum, cell.weight) : Reducer::empty();
        } else {
            return sum;
        }
    }
};

// Gives the `states` of some `windows`, a Sliding, whose first cell is `top`.
template <class Reducer, class Spec, class Windows, class Index>
DEVICE void pool_down(const Geometry<Spec>& geometry, const Windows& windows,
                      const Place<Index>& top, typename Reducer::State* states) {
    Place<Index> bottom = top;
    bottom.h += windows.span() - 1;
    if (!Spec::Height::absent && Loader<Spec>{geometry}.is_inside(top, bottom)) {
        windows.pool(ColumnOfCells<Spec, Reducer, true>{geometry, top}, states);
    } else {
        windows.pool(ColumnOfCells<Spec, Reducer, false>{geometry, top}, states);
    }
}

// Gives what the mask holds for a window, from a reducer that has `winner`.
template <class Reducer, class Spec, class Index>
DEVICE Index entry_of_winner(const Geometry<Spec>& geometry, const Place<Index>& window,
                             const typename Reducer::State& state) {
    const Index position = geometry.position_of_index(window, Reducer::winner(state));
    return mask_entry(geometry, position, Reducer::is_gap(geometry.job, state));
}
