/* Fails each of the library's allocations in turn, by standing in for glibc's allocator. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>

#include "expect.h"

enum { SIDE = 600, CELLS = SIDE * SIDE, MOST_HELD = 16 };

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *block);

static atomic_int watching, allocations, doomed;
static void *_Atomic held[MOST_HELD];

static int is_pypool(void *code) {
    Dl_info found;
    return watching && dladdr(code, &found) && strstr(found.dli_fname, "libpypool");
}

static int replace_held(void *old, void *new) {
    for (int slot = 0; slot < MOST_HELD; slot++)
        if (atomic_compare_exchange_strong(&held[slot], &(void *){old}, new)) return 1;
    return 0;
}

static void *watched(void *block) {
    if (++allocations == doomed) {
        __libc_free(block);
        return NULL;
    }
    if (!replace_held(NULL, block)) abort();
    return block;
}

void *malloc(size_t size) {
    void *block = __libc_malloc(size);
    return is_pypool(__builtin_return_address(0)) ? watched(block) : block;
}

void *calloc(size_t count, size_t size) {
    void *block = __libc_calloc(count, size);
    return is_pypool(__builtin_return_address(0)) ? watched(block) : block;
}

void free(void *block) {
    replace_held(block, NULL);
    __libc_free(block);
}

static float x[CELLS], y[CELLS], dx[CELLS], right_dx[CELLS];

static int step(const pypool_params *params) {
    pypool_plan *plan;
    int status = pypool_plan_create(params, &plan);
    REQUIRE((plan == NULL) == (status != PYPOOL_OK));
    if (!status) status = pypool_forward(plan, x, y, NULL);
    if (!status) status = pypool_backward(plan, y, NULL, x, y, dx);
    pypool_plan_destroy(plan);
    for (int slot = 0; slot < MOST_HELD; slot++) REQUIRE(held[slot] == NULL);
    return status;
}

static void starve(int operation, int kernel, int stride) {
    pypool_params params = square(operation, PYPOOL_NO_MASK, SIDE, kernel);
    params.stride[0] = params.stride[1] = stride;
    allocations = doomed = 0;
    SUCCEEDS(step(&params));
    memcpy(right_dx, dx, sizeof dx);
    const int needed = allocations;
    REQUIRE(needed > 1); /* scratch too, and not just the plan */
    for (doomed = 1; doomed <= needed; doomed++) {
        allocations = 0;
        const int status = step(&params);
        /* A thread that comes too late for any block allocates nothing. */
        if (allocations < doomed) SUCCEEDS(status);
        else FAILS(status, PYPOOL_NO_MEMORY, "could not allocate");
    }
    doomed = 0;
    SUCCEEDS(step(&params));
    REQUIRE(memcmp(dx, right_dx, sizeof dx) == 0);
}

int main(void) {
    for (int cell = 0; cell < CELLS; cell++) x[cell] = (float)(cell % 97);
    watching = 1;
    for (int threads = 1; threads <= 3; threads += 2) {
        SUCCEEDS(pypool_set_num_threads(threads));
        starve(PYPOOL_AVERAGE, 41, 1);
        starve(PYPOOL_MAX_ALL_TIES, 2, 2);
    }
    return 0;
}
