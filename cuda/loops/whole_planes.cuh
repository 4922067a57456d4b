// The backward loop of global pooling, channels first. A thread writes Spec::vector cells, which
// lie in one plane or in two, so its stores are wide whatever a plane's length. It takes a
// Contribution (gather.cuh) that reads no x, y or factor.
#pragma once

#include "../core/job.cuh"

struct WholePlanesJob : Job {
    int64 planes;
};

template <class Spec, class Contribution>
DEVICE void whole_planes(const WholePlanesJob& job) {
    using Index = typename Spec::Index;
    using Target = typename Spec::Target;
    constexpr int vector = Spec::vector;
    const Geometry<Spec> geometry(job);
    const Index length = geometry.width.length(), last_plane = Index(job.planes) - 1;

    each_item<Index>(job.items, [&](Index item) {
        const auto contribution_of = [&](Index plane) {
            return Contribution(geometry, Place<Index>{},
                                load_cell<typename Spec::Source>(job.source, plane),
                                load_cell<typename Spec::Mask>(job.mask, plane), None(), None());
        };
        Index plane = item * vector;
        const Index first = job.width.length.split(plane), in_plane = length - first;
        const Contribution own = contribution_of(plane);
        const Contribution next = contribution_of(min(plane + 1, last_plane));
        Real<Target> sums[vector] = {};
#pragma unroll
        for (int n = 0; n < vector; ++n) {
            if (n < in_plane) own.add_to(sums[n], job, None(), first + n);
            if (n >= in_plane) next.add_to(sums[n], job, None(), n - in_plane);
        }
        if (plane < last_plane || in_plane >= vector) {
            store_gradient<Target, vector>(job, item * vector, sums);
            return;
        }
#pragma unroll
        for (int n = 0; n < vector; ++n) {
            if (n < in_plane) store_gradient<Target, 1>(job, item * vector + n, sums + n);
        }
    });
}
