/* See contention.h. Callers may race, which at worst forgets a saving. */
#define _GNU_SOURCE
#include "contention.h"

#include <stdatomic.h>
#include <time.h>

enum {
    MOST_SAVED = 30000000, /* enough to ride out a stall on a machine that is otherwise idle */
    ALONE_PER_LOSS = 24,   /* so that trying a team again costs a few per cent */
    LONGEST_ALONE = 500000000,
};

static _Atomic int64_t saved = MOST_SAVED, alone_until;

int64_t pp_wall_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

int pp_should_work_alone(int64_t now) { return now < atomic_load(&alone_until); }

void pp_record_saving(int64_t saving, int64_t now) {
    int64_t total = atomic_load(&saved) + saving, alone = -total * ALONE_PER_LOSS;
    if (total < 0)
        atomic_store(&alone_until, now + (alone < LONGEST_ALONE ? alone : LONGEST_ALONE));
    atomic_store(&saved, total < 0 ? 0 : total < MOST_SAVED ? total : MOST_SAVED);
}
