// Averages, sums and their gradients, on strips: sums along each row first, then of those.
#pragma once

#include "../core/sums.cuh"
#include "../loops/strips.cuh"

// A window's divisor is a product of one factor for each axis.
struct Factor {
    float value, reciprocal;

    DEVICE static Factor of(float value) { return {value, ptx::reciprocal(value)}; }

    // Counts the taps along one axis of the window that lies n after `window`. The compiler knows
    // that `window` is at least `least`. A window that does not exist gets a finite factor too.
    template <class Axis, class Index>
    DEVICE static Factor counted(const Job& job, const Axis& axis, Index window, int least, int n) {
        constexpr int kernel = Axis::fixed_kernel, stride = Axis::fixed_stride;
        if (!Axis::clipped) return {kernel, 1.0f / kernel};
        const Index low = job.count_padding ? -axis.before() : 0, start = axis.start(window);
        const Index high = axis.length() + (job.count_padding ? Index(axis.numbers.after) : 0);
        Index count = min(high - start - n * stride, Index(kernel));
        if ((least + n) * stride < Axis::fixed_before) {
            count -= max(low - start - n * stride, Index(0));
        }
        return of(float(max(count, Index(1))));
    }

    DEVICE Factor operator*(const Factor& other) const {
        return {value * other.value, reciprocal * other.reciprocal};
    }

    // Divides `number` by the factor, through its reciprocal. A step of Newton's method makes up
    // for the reciprocal's error, unless T is a half type, which would not show it.
    template <class T>
    DEVICE float divide(float number) const {
        const float rough = fmaf(number, reciprocal, 0);  // a sum of negative zeros is positive
        if constexpr (is_half<T>) return rough;
        const float refined = fmaf(fmaf(-rough, value, number), reciprocal, rough);
        return is_finite(rough) ? refined : rough;
    }
};

// These two give the factors of a strip's windows along H and along W. If the caller gave the
// divisor, it is the factor along W, and the factor along H is 1.
template <class Spec>
DEVICE Factor row_factor(const Strip<Spec>& strip, int row) {
    if (Spec::given_divisor) return {1, 1};
    const auto window = Spec::backward ? strip.down.source : strip.down.target;
    const int least = Spec::backward ? Strip<Spec>::Down::first : 0;
    return Factor::counted(strip.geometry.job, strip.geometry.height, window, least, row);
}

template <class Spec>
DEVICE Factor column_factor(const Strip<Spec>& strip, int column) {
    if (Spec::given_divisor) return Factor::of(float(strip.geometry.job.divisor));
    const auto window = Spec::backward ? strip.across.source : strip.across.target;
    const int least = Spec::backward ? Strip<Spec>::Across::first : 0;
    return Factor::counted(strip.geometry.job, strip.geometry.width, window, least, column);
}

template <class Spec>
struct AverageStrip {
    using Source = typename Spec::Source;
    using Down = typename Strip<Spec>::Down;
    using Across = typename Strip<Spec>::Across;
    static constexpr int lanes = Spec::lanes, results = Strip<Spec>::results;
    static constexpr uint32 padding = 0;

    // Sums of float16 cannot overflow. Those of bfloat16 are scaled down, which loses no bit.
    using Total = std::conditional_t<is_half<Source>, float, ScaledSum<float, float>>;
    static constexpr float scale = 0x1p-6f;
    static_assert(Down::kernel * Across::kernel * scale < 1);

    DEVICE static Total add(Total total, float cell, bool first) {
        if constexpr (std::is_same_v<Source, float16>) {
            return first ? cell : total + cell;
        } else if constexpr (std::is_same_v<Source, bfloat16>) {
            return fmaf(cell, scale, total);
        } else {
            return total += cell, total;
        }
    }

    DEVICE static float mean(const Total& total, const Factor& divisor) {
        if constexpr (is_half<Source>) {
            return divisor.divide<Source>(total) *
                   (std::is_same_v<Source, bfloat16> ? 1 / scale : 1);
        } else {
            const bool fits = is_finite(total.plain);
            const float quotient = divisor.divide<Source>(fits ? total.plain : total.scaled);
            return fits ? quotient : quotient * (1 / Total::scale);
        }
    }

    DEVICE static void pool(const Strip<Spec>& strip) {
        Total rows[Down::count][results] = {};
#pragma unroll
        for (int h = 0; h < Down::count; ++h) {
            Words<Source, lanes> loaded[Across::count];
            strip.load_row(strip.source, h, padding, loaded);
#pragma unroll
            for (int place = 0; place < results * Across::kernel; ++place) {
                // The tap that is always real goes first.
                const int n = place % results;
                const int tap = (place / results + Across::before) % Across::kernel;
                const float cell = loaded[n / lanes * Across::stride + tap][n % lanes];
                const Total sum = add(rows[h][n], cell, tap == Across::before);
                rows[h][n] =
                    !Spec::buffered || strip.across.has_tap(n / lanes, tap) ? sum : rows[h][n];
            }
        }
#pragma unroll
        for (int row = 0; row < Spec::rows; ++row) {
            const Factor tall = row_factor(strip, row);
            float means[results];
#pragma unroll
            for (int n = 0; n < results; ++n) {
                const Total total = combine_rows<Down::kernel, Down::stride>(
                    row, [&](int source) { return rows[source][n]; },
                    [](Total a, const Total& b) { return a += b, a; });
                means[n] = mean(total, tall * column_factor(strip, n / lanes));
            }
            strip.store_row(row, means);
        }
    }
};

// Spreads each window's dy evenly over its cells: along each row first, and then down the rows.
template <class Spec>
struct AverageBackwardStrip {
    using Source = typename Spec::Source;
    using Down = typename Strip<Spec>::Down;
    using Across = typename Strip<Spec>::Across;
    static constexpr int lanes = Spec::lanes, results = Strip<Spec>::results;
    static constexpr uint32 padding = 0;
    // A half type takes the two factors one after the other. In between, it must not overflow.
    static constexpr float scale = std::is_same_v<Source, bfloat16> ? 0x1p-3f : 1;

    DEVICE static void pool(const Strip<Spec>& strip) {
        float sums[Spec::rows][results] = {};
#pragma unroll
        for (int h = 0; h < Down::count; ++h) {
            const Factor tall = row_factor(strip, h);
            Words<Source, lanes> dy[Across::count];
            strip.load_row(strip.source, h, padding, dy);
            float along_row[results] = {};
#pragma unroll
            for (int w = 0; w < Across::count; ++w) {
                const Factor wide = column_factor(strip, w);
                const bool real = !Spec::buffered || strip.across.has_source(w);
#pragma unroll
                for (int lane = 0; lane < lanes; ++lane) {
                    const float gradient = dy[w][lane];
#pragma unroll
                    for (int column = 0; column < Spec::columns; ++column) {
                        if (Across::tap(w, column) < 0) continue;
                        float& sum = along_row[column * lanes + lane];
                        const float more =
                            is_half<Source> ? fmaf(gradient, wide.reciprocal * scale, sum)
                                            : sum + (tall * wide).template divide<Source>(gradient);
                        sum = real ? more : sum;
                    }
                }
            }
#pragma unroll
            for (int cell = 0; cell < Spec::rows * results; ++cell) {
                const int row = cell / results, n = cell % results;
                if (Down::tap(h, row) < 0) continue;
                sums[row][n] =
                    fmaf(along_row[n], is_half<Source> ? tall.reciprocal / scale : 1, sums[row][n]);
            }
        }
#pragma unroll
        for (int row = 0; row < Spec::rows; ++row) strip.store_row(row, sums[row]);
    }
};
