// Max and min pooling, and their gradients.
#pragma once

#include "job.cuh"

template <class Spec>
struct Extremum {
    using Index = typename Spec::Index;
    using Source = typename Spec::Source;

    Value<Source> best = 0;
    Index label = -1;  // while there is no winner

    // Strictly, so that the first of equals stays. A NaN beats every number.
    DEVICE static bool beats(Value<Source> value, Value<Source> other) {
        return !(Spec::minimum ? value >= other : value <= other) & (other == other);
    }

    DEVICE void add(const Job&, Value<Source> value, Index its_label, bool real) {
        const bool competes = real & (!Spec::omit_nan || value == value);
        take_if(competes & ((label < 0) | beats(value, best)), value, its_label);
    }

    DEVICE void merge(const Job&, const Extremum& other) {
        const bool wins = other.label < label ? !beats(best, other.best) : beats(other.best, best);
        take_if((other.label >= 0) & ((label < 0) | wins), other.best, other.label);
    }

    DEVICE void take_if(bool wins, Value<Source> value, Index its_label) {
        best = wins ? value : best;
        label = wins ? its_label : label;
    }

    DEVICE Value<Source> result(const Layout<Spec>& layout, const Place<Index>&) const {
        if (label >= 0) return best;
        if constexpr (is_floating<Source>) {
            if (!layout.job.fill_lowest) return not_a_number();
        }
        return lowest<Source>();
    }

    DEVICE Index winner() const { return label; }
};

// The whole gradient goes to the cell that the mask names.
template <class Spec>
struct Route {
    using Index = typename Spec::Index;
    using Sum = Real<typename Spec::Target>;

    const Sum dy;
    const Index winner;

    DEVICE Route(const Layout<Spec>&, const Place<Index>&, Sum dy,
                 Value<typename Spec::Mask> entry, None)
        : dy(dy), winner(Index(entry)) {}

    template <class Total>
    DEVICE void add_to(Total& sum, const Job&, None, Index label) const {
        if (label == winner) sum += dy;
    }
};

// The whole gradient goes to every cell that equals the window's output.
template <class Spec>
struct Ties {
    using Index = typename Spec::Index;
    using Sum = Real<typename Spec::Target>;
    using X = Value<typename Spec::X>;
    using Y = Value<typename Spec::Y>;
    using Compared = std::conditional_t<std::is_same_v<X, Y>, X, double>;

    const Sum dy;
    const Compared y;

    DEVICE Ties(const Layout<Spec>&, const Place<Index>&, Sum dy, None, Y y) : dy(dy), y(y) {}

    template <class Total>
    DEVICE void add_to(Total& sum, const Job&, X x, Index) const {
        if (Compared(x) == y) sum += dy;
    }
};
