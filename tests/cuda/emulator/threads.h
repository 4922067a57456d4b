// Runs the threads of a launch, one at a time, in either order.
#pragma once

#include <vector>

#include "interface.h"

namespace emulator {

constexpr unsigned WARP = 32;

struct Launch {
    Kernel kernel;
    bool shuffles;  // then each lane needs a stack of its own, to wait on
    std::vector<char> argument;
    unsigned blocks, block_size;
    bool reversed;
};

// False if a shuffle was reached by only some lanes of a warp.
bool run(const Launch& launch);

}  // namespace emulator
