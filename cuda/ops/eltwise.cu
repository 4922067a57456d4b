// Elementwise sum, product and max of any number of arrays, and their gradients.
//
// A thread reads all that it needs of its cells before it writes them, so a target may be an input.
#pragma once

#include "../core/grid.cuh"

enum { SUM, PROD, MAX };

struct Term {
    const void* input;
    void* gradient;  // null if it is not wanted
    double coefficient;
};

// A few terms travel with the launch, and loops over them unroll.
template <int COUNT>
struct Terms {
    Term terms[COUNT];

    DEVICE static constexpr int count() { return COUNT; }
    DEVICE const Term& operator[](int number) const { return terms[number]; }
};

// Any number of them lie in device memory.
template <>
struct Terms<0> {
    const Term* terms;
    int64 length;
    double* suffixes;  // scratch for the product's gradient: a number for each cell of each input

    DEVICE int count() const { return int(length); }
    DEVICE const Term& operator[](int number) const { return terms[number]; }
};

template <int COUNT>
struct EltwiseJob {
    void* result;    // written going forward
    const void* dy;  // read going backward
    void* mask;      // the number of the term that won each cell of a max
    int64 cells;
    Terms<COUNT> terms;
};

template <int N>
using Width = std::integral_constant<int, N>;

// Calls visit(offset, width) for packs of LANES cells, and singly for the cells left over.
template <int LANES, class Visit>
DEVICE void each_pack(int64 cells, Visit visit) {
    each_item<int64>(cells / LANES, [&](int64 pack) { visit(pack * LANES, Width<LANES>()); });
    if constexpr (LANES > 1) {
        each_item<int64>(cells % LANES, [&](int64 n) { visit(cells - 1 - n, Width<1>()); });
    }
}

template <class Spec>
DEVICE void eltwise(const EltwiseJob<Spec::count>& job) {
    using Source = typename Spec::Source;
    using Target = typename Spec::Target;
    using Number = std::conditional_t<Spec::op == MAX, Value<Source>, Real<Target>>;

    each_pack<Spec::lanes>(job.cells, [&](int64 offset, auto width) {
        constexpr int lanes = decltype(width)::value;
        Number totals[lanes] = {};
        int winners[lanes] = {};
        for (int number = 0; number < job.terms.count(); ++number) {
            const Term& term = job.terms[number];
            const auto pack = load_pack<Source, lanes>(term.input, offset);
#pragma unroll
            for (int lane = 0; lane < lanes; ++lane) {
                const Number value = Number(pack[lane]);
                Number& total = totals[lane];
                if constexpr (Spec::op == SUM) {
                    const Number scaled = Number(term.coefficient) * value;
                    total = number == 0 ? scaled : total + scaled;
                } else if constexpr (Spec::op == PROD) {
                    total = number == 0 ? value : total * value;
                } else if (number == 0 || (!(value <= total) && total == total)) {
                    total = value;
                    winners[lane] = number;
                }
            }
        }
        Pack<Target, lanes> results;
        Pack<typename Spec::Mask, lanes> mask;
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane) {
            results.set(lane, totals[lane]);
            mask.set(lane, winners[lane]);
        }
        store_pack(job.result, offset, results);
        store_pack(job.mask, offset, mask);
    });
}

// Multiplies all inputs but one, left to right. Dividing the whole product would fail at a zero.
template <class Spec, int LANES, class Number>
DEVICE void multiply_others(const EltwiseJob<Spec::count>& job, int skipped, int64 offset,
                            Number (&products)[LANES]) {
#pragma unroll
    for (Number& product : products) product = 1;
    for (int number = 0; number < job.terms.count(); ++number) {
        if (number == skipped) continue;
        const auto pack = load_pack<typename Spec::Source, LANES>(job.terms[number].input, offset);
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) products[lane] *= Number(pack[lane]);
    }
}

// With many inputs, that product is a prefix times a suffix, so the work is linear. Both are
// doubles, or one might overflow where the other is 0.
template <class Spec>
DEVICE void product_backward(const EltwiseJob<Spec::count>& job) {
    using Target = typename Spec::Target;
    each_item<int64>(job.cells, [&](int64 offset) {
        const auto input = [&](int number) {
            return double(load_cell<typename Spec::Source>(job.terms[number].input, offset));
        };
        const double dy = load_cell<Target>(job.dy, offset);
        double prefix = 1, suffix = 1;
        for (int number = job.terms.count() - 1; number >= 0; --number) {
            job.terms.suffixes[number * job.cells + offset] = suffix;
            suffix *= input(number);
        }
        for (int number = 0; number < job.terms.count(); ++number) {
            const double others = prefix * job.terms.suffixes[number * job.cells + offset];
            prefix *= input(number);
            void* const target = job.terms[number].gradient;
            if (target) store_cell<Target>(target, offset, others * dy);
        }
    });
}

template <class Spec>
DEVICE void eltwise_backward(const EltwiseJob<Spec::count>& job) {
    using Target = typename Spec::Target;
    using Number = Real<Target>;

    each_pack<Spec::lanes>(job.cells, [&](int64 offset, auto width) {
        constexpr int lanes = decltype(width)::value;
        const auto dy = load_pack<Target, lanes>(job.dy, offset);
        [[maybe_unused]] const auto mask = load_pack<typename Spec::Mask, lanes>(job.mask, offset);
#pragma unroll(Spec::count ? Spec::count : 1)
        for (int number = 0; number < job.terms.count(); ++number) {
            const Term& term = job.terms[number];
            if (!term.gradient) continue;
            [[maybe_unused]] Number others[lanes];
            if constexpr (Spec::op == PROD) multiply_others<Spec>(job, number, offset, others);
            Pack<Target, lanes> gradient;
#pragma unroll
            for (int lane = 0; lane < lanes; ++lane) {
                if constexpr (Spec::op == SUM) {
                    gradient.set(lane, Number(term.coefficient) * dy[lane]);
                } else if constexpr (Spec::op == PROD) {
                    gradient.set(lane, others[lane] * dy[lane]);
                } else {
                    gradient.set(lane, int(mask[lane]) == number ? dy[lane] : 0);
                }
            }
            store_pack(term.gradient, offset, gradient);
        }
    });
}

struct WinnersJob {
    const void* mask;
    void* fault;
    int64 cells, inputs;
};

template <class Spec>
DEVICE void check_winners(const WinnersJob& job) {
    each_item<int64>(job.cells, [&](int64 offset) {
        const auto entry = load_cell<typename Spec::Mask>(job.mask, offset);
        if (!is_index(entry, job.inputs)) report_fault(job.fault, offset);
    });
}
