/* Measures the stack that a call needs: it paints a thread's stack, and sees how much is spoilt. */
#include <pthread.h>

#include "expect.h"

enum { SIDE = 400, CELLS = SIDE * SIDE, STACK = 256 * 1024, PAINT = 0x5b, PROMISED = 20 * 1024 };

static _Alignas(4096) char stack[STACK];
static double x[CELLS], y[CELLS], mask[CELLS], dx[CELLS];
static char *top;
static int has_gradient;

static void *step(void *plan) {
    char here;
    top = &here;
    int32_t mask_dtype, dtype;
    SUCCEEDS(pypool_mask_dtype(plan, &mask_dtype));
    SUCCEEDS(pypool_forward(plan, x, y, mask_dtype ? mask : NULL));
    SUCCEEDS(pypool_output_dtype(plan, &dtype));
    if (dtype >= PYPOOL_FLOAT16 && has_gradient) SUCCEEDS(pypool_backward(plan, y, mask, x, y, dx));
    return NULL;
}

static long stack_used(pypool_params params) {
    pypool_plan *plan = planned(params);
    pthread_attr_t attributes;
    pthread_t thread;
    long untouched = 0;
    has_gradient = params.operation <= PYPOOL_SUM;
    step(plan); /* so that the dynamic linker has done its part */
    memset(stack, PAINT, STACK);
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstack(&attributes, stack, STACK) == 0);
    REQUIRE(pthread_create(&thread, &attributes, step, plan) == 0);
    pthread_join(thread, NULL);
    pypool_plan_destroy(plan);
    while (stack[untouched] == PAINT) untouched++;
    return top - (stack + untouched);
}

int main(int arguments, char **verbose) {
    static const int operations[][3] = {
        {PYPOOL_MAX, PYPOOL_COMPACT_MASK}, {PYPOOL_MAX, PYPOOL_EXPOSED_MASK},
        {PYPOOL_AVERAGE, PYPOOL_NO_MASK},  {PYPOOL_LP, PYPOOL_NO_MASK},
        {PYPOOL_SUM, PYPOOL_NO_MASK},      {PYPOOL_AVERAGE, PYPOOL_NO_MASK, PYPOOL_NAN_OMIT},
    };
    static const int windows[][2] = {{2, 2}, {3, 1}, {5, 2}, {15, 3}, {20, 20}, {SIDE, 1}};
    long most = 0;
    for (int operation = 0; operation < 6; operation++)
        for (int window = 0; window < 6; window++)
            for (int dtype = PYPOOL_BOOL; dtype <= PYPOOL_FLOAT64; dtype++) {
                const int *chosen = operations[operation];
                pypool_params params = square(chosen[0], chosen[1], SIDE, windows[window][0]);
                params.stride[0] = params.stride[1] = windows[window][1];
                params.dtype = dtype;
                params.nan_policy = chosen[2];
                params.dx_scale = dtype == PYPOOL_FLOAT16 ? 2 : 1;
                long used = stack_used(params);
                most = used > most ? used : most;
            }
    static const int statistics[] = {
        PYPOOL_MAX, PYPOOL_AVERAGE, PYPOOL_DEVIATION, PYPOOL_QUANTILE, PYPOOL_MODE,
    };
    static const int dtypes[] = {PYPOOL_UINT8, PYPOOL_INT32, PYPOOL_FLOAT16, PYPOOL_FLOAT64};
    static const double nodata = 0;
    for (int number = 0; number < 5 * 6 * 4; number++) {
        const int operation = statistics[number % 5], *window = windows[number / 5 % 6];
        const int mask = operation == PYPOOL_MAX ? PYPOOL_EXPOSED_MASK : PYPOOL_NO_MASK;
        pypool_params params = square(operation, mask, SIDE, window[0]);
        params.stride[0] = params.stride[1] = window[1];
        params.pad_before[0] = 1, params.pad_mode[0] = PYPOOL_PAD_REFLECT;
        params.dtype = dtypes[number / 30], params.nodata = &nodata;
        long used = stack_used(params);
        most = used > most ? used : most;
    }
    if (arguments > 1) printf("%s: %ld bytes\n", verbose[0], most);
    REQUIRE(most > 1024 && most <= PROMISED);
    return 0;
}
