// The first release's name for loops/direct.cuh.
#pragma once

#include "loops/direct.cuh"

template <class Spec, class Reducer>
DEVICE void slide(const TiledJob& job) {
    direct<Spec, Reducer>(job);
}
