// Max and min pooling, and their gradients.
#pragma once

#include "../core/job.cuh"
#include "../reducers/extremum.cuh"
#include "../reducers/keyed_extremum.cuh"

// The whole gradient goes to the cell that the mask names.
template <class Spec>
struct ExtremumBackward {
    using Index = typename Spec::Index;
    using Number = Real<typename Spec::Target>;

    const Number dy;
    const Index winner;

    DEVICE ExtremumBackward(const Geometry<Spec>&, const Place<Index>&, Number dy,
                            Value<typename Spec::Mask> entry, None, None)
        : dy(dy), winner(Index(entry)) {}

    template <class Total>
    DEVICE void add_to(Total& sum, const Job&, None, Index position) const {
        if (position == winner) sum += dy;
    }
};

// The whole gradient goes to every cell that equals the window's output.
template <class Spec>
struct TiesBackward {
    using Index = typename Spec::Index;
    using Number = Real<typename Spec::Target>;
    using X = Value<typename Spec::X>;
    using Y = Value<typename Spec::Y>;
    using Compared = std::conditional_t<std::is_same_v<X, Y>, X, double>;

    const Number dy;
    const Compared y;

    DEVICE TiesBackward(const Geometry<Spec>&, const Place<Index>&, Number dy, None, Y y, None)
        : dy(dy), y(y) {}

    template <class Total>
    DEVICE void add_to(Total& sum, const Job&, X x, Index) const {
        if (Compared(x) == y) sum += dy;
    }
};
