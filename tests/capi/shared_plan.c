/* Many threads run the same plans at once, while the library's own thread count changes. */
#include <pthread.h>

#include "expect.h"

enum { THREADS = 8, ROUNDS = 6, PLANES = 24, SIDE = 96, CELLS = PLANES * SIDE * SIDE, PLANS = 3 };

struct results {
    float y[CELLS], dx[CELLS];
    int32_t mask[CELLS];
};

static pypool_plan *plans[PLANS];
/* Each thread has its own input, so that results that leak between threads show. */
static float inputs[CELLS + THREADS];
static pthread_barrier_t all_here;

static struct results *step(const pypool_plan *plan, const float *x) {
    struct results *results = calloc(1, sizeof *results);
    size_t mask_bytes;
    SUCCEEDS(pypool_mask_bytes(plan, &mask_bytes));
    void *mask = mask_bytes ? results->mask : NULL;
    SUCCEEDS(pypool_forward(plan, x, results->y, mask));
    SUCCEEDS(pypool_backward(plan, results->y, mask, NULL, NULL, results->dx));
    return results;
}

static struct results *expected[THREADS][PLANS];

static void *work(void *argument) {
    const int thread = (int)(intptr_t)argument;
    char own_error[32];
    snprintf(own_error, sizeof own_error, "not %d", -1 - thread);
    REQUIRE(pypool_set_num_threads(-1 - thread) == PYPOOL_BAD_PARAMETER);
    pthread_barrier_wait(&all_here);
    for (int round = 0; round < ROUNDS; round++) {
        SUCCEEDS(pypool_set_num_threads((thread + round) % 4));
        struct results *results = step(plans[round % PLANS], inputs + thread);
        REQUIRE(memcmp(results, expected[thread][round % PLANS], sizeof *results) == 0);
        free(results);
    }
    REQUIRE(strstr(pypool_last_error(), own_error));
    return NULL;
}

int main(void) {
    pypool_params kinds[PLANS] = {
        square(PYPOOL_MAX, PYPOOL_COMPACT_MASK, SIDE, 3),
        square(PYPOOL_MIN, PYPOOL_EXPOSED_MASK, SIDE, 2),
        square(PYPOOL_AVERAGE, PYPOOL_NO_MASK, SIDE, 21),
    };
    pthread_t threads[THREADS];
    for (int cell = 0; cell < CELLS + THREADS; cell++) inputs[cell] = (float)rand() / 1000;
    SUCCEEDS(pypool_set_num_threads(1));
    for (int kind = 0; kind < PLANS; kind++) {
        kinds[kind].outer = PLANES;
        kinds[kind].stride[0] = kinds[kind].stride[1] = 2;
        plans[kind] = planned(kinds[kind]);
        for (int thread = 0; thread < THREADS; thread++)
            expected[thread][kind] = step(plans[kind], inputs + thread);
    }

    pthread_barrier_init(&all_here, NULL, THREADS);
    for (intptr_t thread = 0; thread < THREADS; thread++)
        REQUIRE(pthread_create(&threads[thread], NULL, work, (void *)thread) == 0);
    for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);

    for (int kind = 0; kind < PLANS; kind++) {
        pypool_plan_destroy(plans[kind]);
        for (int thread = 0; thread < THREADS; thread++) free(expected[thread][kind]);
    }
    return 0;
}
