// A pass for windows that overlap a lot, at a cost that does not grow with them (van Herk, 1992;
// Gil and Werman, 1993).
//
// A thread takes a group of results whose ranges all meet at one pivot. It sweeps left from the
// pivot, then right, and so reads each source at most twice. Nothing is ever subtracted, so a NaN
// or a huge value reaches only its own windows.
#pragma once

#include "passes.cuh"

// With g = gcd(stride, dilation), every (dilation / g)-th window has its taps on the same comb of
// cells, and starts stride / g teeth after the one before. Each comb is a problem of its own.
struct SweepJob : PassJob {
    Divisor combs, groups;
    Divisor teeth_per_window;
    int64 window_step, group_size;
    int64 inverse;  // of teeth_per_window, modulo window_step
};

// Positions first, first + step, ... below a limit.
template <class Index>
struct Progression {
    Index first, step, count;

    DEVICE Progression(Index first, Index step, Index limit)
        : first(first), step(step), count(first < limit ? (limit - first - 1) / step + 1 : 0) {}

    DEVICE Index operator[](Index n) const { return first + n * step; }
};

// Forward: the results are the windows on a comb, and the sources its cells.
template <class Index>
struct WindowsOfComb {
    const SweepJob& job;
    const Axis<Index> axis;
    const Progression<Index> results, sources;
    const Index shift;  // the tooth at which the first window starts

    DEVICE WindowsOfComb(const SweepJob& job, Index comb)
        : job(job),
          axis{job.axis},
          results(comb, Index(job.window_step), axis.outputs()),
          sources((axis.start(comb) % axis.dilation() + axis.dilation()) % axis.dilation(),
                  axis.dilation(), axis.length()),
          shift((axis.start(comb) - sources.first) / axis.dilation()) {}

    DEVICE Index source_length() const { return axis.length(); }
    DEVICE Index result_length() const { return axis.outputs(); }

    DEVICE Range<Index> range(Index result) const {
        const Index first = shift + result * Index(job.teeth_per_window.value);
        return {clamp<Index>(first, 0, sources.count),
                clamp<Index>(first + axis.kernel(), 0, sources.count)};
    }
};

// Backward: the results are the cells of a comb, and the sources the windows on it, if any.
template <class Index>
struct CellsOfComb {
    const SweepJob& job;
    const Axis<Index> axis;
    const Progression<Index> results, sources;
    const Index shift;

    DEVICE CellsOfComb(const SweepJob& job, Index comb)
        : job(job),
          axis{job.axis},
          results(comb, axis.dilation(), axis.length()),
          sources(first_window(comb), Index(job.window_step), axis.outputs()),
          shift((axis.start(sources.first) - comb) / axis.dilation()) {}

    // Solves window * stride = comb + before, modulo the dilation.
    DEVICE Index first_window(Index comb) const {
        const Index common = axis.dilation() / Index(job.window_step);
        const Index residue = (comb + axis.before()) % axis.dilation();
        const int64 window = residue / common * job.inverse % job.window_step;
        return residue % common == 0 && window < axis.outputs() ? Index(window) : axis.outputs();
    }

    DEVICE Index source_length() const { return axis.outputs(); }
    DEVICE Index result_length() const { return axis.length(); }

    DEVICE Index windows_started_by(Index tooth) const {
        const Index teeth = max(tooth - shift + Index(job.teeth_per_window.value), Index(0));
        return min(job.teeth_per_window.quotient(teeth), sources.count);
    }

    DEVICE Range<Index> range(Index result) const {
        return {windows_started_by(result - axis.kernel()), windows_started_by(result)};
    }
};

template <class Spec, class Ends, template <class> class Comb>
DEVICE void sweep(const SweepJob& job) {
    using Index = typename Spec::Index;
    using State = typename Ends::State;

    each_item<Index>(job.items, [&](Index rest) {
        const Index inner = job.pass_inner.split(rest);
        const Comb<Index> comb(job, job.combs.split(rest));
        const Index first = job.groups.split(rest) * Index(job.group_size);
        const Index end = min(first + Index(job.group_size), comb.results.count);
        if (first >= end) return;
        const Line<Spec, Ends> line(job, rest, inner, comb.source_length(), comb.result_length());
        const Index pivot = comb.range(end - 1).first;

        State left;
        for (Index result = end - 1, source = pivot; result >= first; --result) {
            for (const Index limit = comb.range(result).first; source > limit;) {
                left.merge(job, line.read(comb.sources[--source]));
            }
            line.scratch(comb.results[result]) = left;
        }
        State right;
        for (Index result = first, source = pivot; result < end; ++result) {
            for (const Index limit = comb.range(result).end; source < limit;) {
                right.merge(job, line.read(comb.sources[source++]));
            }
            State whole = line.scratch(comb.results[result]);
            whole.merge(job, right);
            line.write(comb.results[result], whole);
        }
    });
}
