// Floating sums that stay accurate, and that stay finite.
#pragma once

#include "cells.cuh"

template <class Number>
DEVICE bool is_finite(Number number) {
    return fabs(number) <= highest<Number>();
}

// It is within a few units in the last place, and takes a fraction of the time of a division.
DEVICE double reciprocal_of_count(double count) {
    const double rough = ptx::reciprocal(float(count)), error = fma(-count, rough, 1.0);
    return fma(fma(error, error, error), rough, rough);
}

// A sum, and what rounding took from it (Knuth's two-sum). Its error does not grow with its length.
struct Compensated {
    double sum, error;

    DEVICE Compensated(double sum = 0, double error = 0) : sum(sum), error(error) {}

    DEVICE void operator+=(const Compensated& other) {
        const double total = sum + other.sum, taken = total - sum;
        error += (sum - (total - taken)) + (other.sum - taken) + other.error;
        sum = total;
    }

    DEVICE Compensated operator*(double factor) const { return {sum * factor, error * factor}; }
    DEVICE explicit operator double() const { return is_finite(error) ? sum + error : sum; }
};

// A sum, and the same sum scaled down, which stands in if the first overflows. Scaling alone would
// lose subnormal terms.
template <class Term, class Total>
struct ScaledSum {
    static constexpr Term scale = Term(0x1p-64);

    Total plain = 0, scaled = 0;

    DEVICE void operator+=(Term term) {
        plain += term;
        if constexpr (std::is_same_v<Total, float>) {
            scaled = fmaf(term, scale, scaled);
        } else {
            scaled += term * scale;
        }
    }

    DEVICE void operator+=(const ScaledSum& other) {
        plain += other.plain;
        scaled += other.scaled;
    }

    DEVICE ScaledSum operator*(Term factor) const { return {plain * factor, scaled * factor}; }

    DEVICE Term operator/(Term divisor) const {
        const bool fits = is_finite(Term(plain));
        return (fits ? Term(plain) : Term(scaled)) / divisor * (fits ? 1 : 1 / scale);
    }
};
