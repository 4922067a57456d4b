#include "threads.h"

#include <ucontext.h>

namespace emulator {

Thread current;

namespace {

struct Lane {
    ucontext_t context;
    bool started, finished;
    unsigned long offered, shown;  // the word for this shuffle, and for the one being read
    alignas(16) char stack[1 << 18];
};

Lane lanes[WARP];
ucontext_t scheduler;
const Launch* running;

void wait_for_warp() { swapcontext(&lanes[current.thread.x % WARP].context, &scheduler); }

void serve_lane() {
    for (;;) {
        running->kernel.run(running->argument.data());
        lanes[current.thread.x % WARP].finished = true;
        wait_for_warp();
    }
}

void resume(Lane& lane) {
    if (!lane.started) {
        getcontext(&lane.context);
        lane.context.uc_stack = {lane.stack, 0, sizeof lane.stack};
        makecontext(&lane.context, serve_lane, 0);
        lane.context.uc_stack = {};  // or AddressSanitizer clears the stack's shadow at each switch
        lane.started = true;
    }
    swapcontext(&scheduler, &lane.context);
}

unsigned in_order(unsigned number, unsigned count) {
    return running->reversed ? count - 1 - number : number;
}

bool run_warp(unsigned first_thread) {
    for (;;) {
        unsigned finished = 0;
        for (unsigned number = 0; number < WARP; ++number) {
            current.thread.x = first_thread + in_order(number, WARP);
            Lane& lane = lanes[current.thread.x % WARP];
            lane.finished = false;
            if (running->shuffles) {
                resume(lane);
            } else {
                running->kernel.run(running->argument.data());
                lane.finished = true;
            }
            finished += lane.finished;
        }
        if (finished) return finished == WARP;
        for (Lane& lane : lanes) lane.shown = lane.offered;
    }
}

}  // namespace

unsigned long shuffle(unsigned long word, int lane_mask) {
    const unsigned lane = current.thread.x % WARP;
    lanes[lane].offered = word;
    wait_for_warp();
    return lanes[lane ^ lane_mask].shown;
}

bool run(const Launch& launch) {
    running = &launch;
    current.grid_size.x = launch.blocks;
    current.block_size.x = launch.block_size;
    const unsigned warps = launch.block_size / WARP;
    for (unsigned block = 0; block < launch.blocks; ++block) {
        current.block.x = in_order(block, launch.blocks);
        for (unsigned warp = 0; warp < warps; ++warp) {
            if (!run_warp(in_order(warp, warps) * WARP)) return false;
        }
    }
    return true;
}

}  // namespace emulator
