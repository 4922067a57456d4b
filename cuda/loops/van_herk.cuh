// A pass for windows that overlap a lot, at a cost that does not grow with them (van Herk, 1992;
// Gil and Werman, 1993).
//
// A thread takes a group of results whose ranges all meet at one pivot. It scans left from the
// pivot, then right, and so reads each source at most twice. Nothing is ever subtracted, so a NaN
// or a huge value reaches only its own windows.
#pragma once

#include "passes.cuh"

// A phase is the cells with one remainder modulo the dilation, and is a problem of its own. With
// g = gcd(stride, dilation), every (dilation / g)-th window has its taps on the same phase, and
// starts stride / g of its cells after the one before.
struct VanHerkJob : PassJob {
    Divisor phases, groups;
    Divisor phase_stride;
    int64 window_step, group_size;
    int64 inverse;  // of phase_stride, modulo window_step
};

// The numbers first, first + step, ... below a limit.
template <class Index>
struct Progression {
    Index first, step, count;

    DEVICE Progression(Index first, Index step, Index limit)
        : first(first), step(step), count(first < limit ? (limit - first - 1) / step + 1 : 0) {}

    DEVICE Index operator[](Index n) const { return first + n * step; }
};

// Forward: the results are the windows on a phase, and the sources its cells.
template <class Index>
struct WindowsOfPhase {
    const VanHerkJob& job;
    const Axis<Index> axis;
    const Progression<Index> results, sources;
    const Index shift;  // the cell of the phase at which the first window starts

    DEVICE WindowsOfPhase(const VanHerkJob& job, Index phase)
        : job(job),
          axis{job.axis, nullptr},
          results(phase, Index(job.window_step), axis.outputs()),
          sources((axis.start(phase) % axis.dilation() + axis.dilation()) % axis.dilation(),
                  axis.dilation(), axis.length()),
          shift((axis.start(phase) - sources.first) / axis.dilation()) {}

    DEVICE Index source_length() const { return axis.length(); }
    DEVICE Index result_length() const { return axis.outputs(); }

    // Gives the sources that make a result, by their numbers on the phase.
    DEVICE Range<Index> range(Index result) const {
        const Index first = shift + result * Index(job.phase_stride.value);
        return {clamp<Index>(first, 0, sources.count),
                clamp<Index>(first + axis.kernel(), 0, sources.count)};
    }
};

// Backward: the results are the cells of a phase, and the sources the windows on it, if any.
template <class Index>
struct CellsOfPhase {
    const VanHerkJob& job;
    const Axis<Index> axis;
    const Progression<Index> results, sources;
    const Index shift;

    DEVICE CellsOfPhase(const VanHerkJob& job, Index phase)
        : job(job),
          axis{job.axis, nullptr},
          results(phase, axis.dilation(), axis.length()),
          sources(first_window(phase), Index(job.window_step), axis.outputs()),
          shift((axis.start(sources.first) - phase) / axis.dilation()) {}

    // Solves window * stride = phase + before, modulo the dilation.
    DEVICE Index first_window(Index phase) const {
        const Index common = axis.dilation() / Index(job.window_step);
        const Index residue = (phase + axis.before()) % axis.dilation();
        const int64 window = residue / common * job.inverse % job.window_step;
        return residue % common == 0 && window < axis.outputs() ? Index(window) : axis.outputs();
    }

    DEVICE Index source_length() const { return axis.outputs(); }
    DEVICE Index result_length() const { return axis.length(); }

    DEVICE Index windows_started_by(Index cell) const {
        const Index reach = max(cell - shift + Index(job.phase_stride.value), Index(0));
        return min(job.phase_stride.quotient(reach), sources.count);
    }

    DEVICE Range<Index> range(Index result) const {
        return {windows_started_by(result - axis.kernel()), windows_started_by(result)};
    }
};

// Each item is one group of results, of one phase and one channel of a line. The scan to the left
// leaves its states in job.states, where the scan to the right completes them.
template <class Spec, class Direction, template <class> class Phase>
DEVICE void van_herk(const VanHerkJob& job) {
    using Index = typename Spec::Index;

    each_item<Index>(job.items, [&](Index rest) {
        const Index inner = job.pass_inner.split(rest);
        const Phase<Index> phase(job, job.phases.split(rest));
        const Index first = job.groups.split(rest) * Index(job.group_size);
        const Index end = min(first + Index(job.group_size), phase.results.count);
        if (first >= end) return;
        const Line<Spec, Direction> line(job, rest, inner, phase.source_length(),
                                         phase.result_length());
        const Index pivot = phase.range(end - 1).first;

        auto left = Direction::empty();
        for (Index result = end - 1, source = pivot; result >= first; --result) {
            for (const Index limit = phase.range(result).first; source > limit;) {
                left = Direction::combine(job, left, line.read(phase.sources[--source]));
            }
            line.scratch(phase.results[result]) = left;
        }
        auto right = Direction::empty();
        for (Index result = first, source = pivot; result < end; ++result) {
            for (const Index limit = phase.range(result).end; source < limit;) {
                right = Direction::combine(job, right, line.read(phase.sources[source++]));
            }
            const Index at = phase.results[result];
            line.write(at, Direction::combine(job, line.scratch(at), right));
        }
    });
}
