/* Every operation, as a user of the released header calls it. The answers are worked by hand. */
#include "../capi/expect.h"

#define HOLDS(array, ...)                                              \
    do {                                                               \
        const double wanted[] = {__VA_ARGS__};                         \
        for (size_t n = 0; n < sizeof wanted / sizeof *wanted; n++) {  \
            const double error = (array)[n] - wanted[n];               \
            REQUIRE(-1e-5 < error && error < 1e-5);                    \
        }                                                              \
    } while (0)

/* Two windows of 2 by 2, side by side. */
static const float x[] = {1, 2, 0, 6,
                          4, 2, 6, 3};
static const float dy[] = {10, 18};
static float y[8], dx[8];
static int32_t mask[8];

static pypool_params halving(int operation, int mask_kind) {
    pypool_params params = square(operation, mask_kind, 2, 2);
    params.input_shape[1] = 4;
    return params;
}

static void forward(pypool_params params) {
    pypool_plan *plan = planned(params);
    SUCCEEDS(pypool_forward(plan, x, y, params.mask ? mask : NULL));
    pypool_plan_destroy(plan);
}

static void both_passes(pypool_params params) {
    pypool_plan *plan = planned(params);
    forward(params);
    SUCCEEDS(pypool_backward(plan, dy, params.mask ? mask : NULL, x, y, dx));
    pypool_plan_destroy(plan);
}

static void extrema(void) {
    both_passes(halving(PYPOOL_MAX, PYPOOL_EXPOSED_MASK));
    HOLDS(y, 4, 6);
    HOLDS(mask, 4, 3);
    HOLDS(dx, 0, 0, 0, 18, 10, 0, 0, 0);

    pypool_plan *plan = planned(halving(PYPOOL_MAX, PYPOOL_EXPOSED_MASK));
    SUCCEEDS(pypool_unpool(plan, y, mask, dx));
    HOLDS(dx, 0, 0, 0, 6, 4, 0, 0, 0);
    SUCCEEDS(pypool_unpool_backward(plan, (float[]){1, 2, 3, 4, 5, 6, 7, 8}, mask, y));
    HOLDS(y, 5, 4);
    mask[1] = 8;
    REQUIRE(pypool_unpool(plan, y, mask, dx) == PYPOOL_BAD_MASK);
    pypool_plan_destroy(plan);

    both_passes(halving(PYPOOL_MIN, PYPOOL_COMPACT_MASK));
    HOLDS(y, 1, 0);
    HOLDS(dx, 10, 0, 18, 0, 0, 0, 0, 0);

    pypool_params ties = halving(PYPOOL_MAX_ALL_TIES, PYPOOL_NO_MASK);
    ties.dx_keep = 0.5;
    ties.dx_scale = 2;
    both_passes(ties);
    HOLDS(y, 4, 6);
    HOLDS(dx, 5, 0, 9, 36, 20, 0, 36, 0);
}

static void averages_and_norms(void) {
    pypool_params params = halving(PYPOOL_AVERAGE, PYPOOL_NO_MASK);
    both_passes(params);
    HOLDS(y, 2.25, 3.75);
    HOLDS(dx, 2.5, 2.5, 4.5, 4.5, 2.5, 2.5, 4.5, 4.5);
    params.pad_before[1] = params.pad_after[1] = params.count_include_pad = 1;
    forward(params);
    HOLDS(y, 1.25, 2.5, 2.25);
    params.divisor = 5;
    forward(params);
    HOLDS(y, 1, 2, 1.8);

    both_passes(halving(PYPOOL_LP, PYPOOL_NO_MASK));
    HOLDS(y, 5, 9);
    HOLDS(dx, 2, 4, 0, 12, 8, 4, 12, 6);
}

static void stochastic(void) {
    forward(halving(PYPOOL_STOCHASTIC_INFERENCE, PYPOOL_NO_MASK));
    HOLDS(y, 25.0 / 9, 81.0 / 15);

    /* SplitMix64 from the key 0 draws 0.883 and then 0.432. */
    pypool_plan *plan = planned(halving(PYPOOL_STOCHASTIC, PYPOOL_EXPOSED_MASK));
    SUCCEEDS(pypool_stochastic_forward(plan, x, y, mask, 0));
    HOLDS(y, 2, 6);
    HOLDS(mask, 5, 6);
    SUCCEEDS(pypool_backward(plan, dy, mask, NULL, NULL, dx));
    HOLDS(dx, 0, 0, 0, 0, 0, 10, 18, 0);
    pypool_plan_destroy(plan);
}

/* Combines the rows of x. The rows of dx get their gradients. */
static void combine_rows(int operation, int32_t *winners, const double *coeffs) {
    pypool_params params;
    SUCCEEDS(pypool_params_init(&params, sizeof params));
    params.operation = operation;
    params.mask = winners ? PYPOOL_EXPOSED_MASK : PYPOOL_NO_MASK;
    params.inner = 4;
    pypool_plan *plan = planned(params);
    const void *xs[] = {x, x + 4};
    void *dxs[] = {dx, dx + 4};
    SUCCEEDS(pypool_eltwise_forward(plan, xs, coeffs, y, winners));
    SUCCEEDS(pypool_eltwise_backward(plan, (float[]){1, 2, 3, 4}, winners, xs, coeffs, dxs));
    pypool_plan_destroy(plan);
}

static void elementwise(void) {
    combine_rows(PYPOOL_ELTWISE_SUM, NULL, (double[]){2, -1});
    HOLDS(y, -2, 2, -6, 9);
    HOLDS(dx, 2, 4, 6, 8, -1, -2, -3, -4);
    combine_rows(PYPOOL_ELTWISE_PROD, NULL, NULL);
    HOLDS(y, 4, 4, 0, 18);
    HOLDS(dx, 4, 4, 18, 12, 1, 4, 0, 24);
    combine_rows(PYPOOL_ELTWISE_MAX, mask, NULL);
    HOLDS(y, 4, 2, 6, 6);
    HOLDS(mask, 1, 0, 1, 0);
    HOLDS(dx, 0, 2, 0, 4, 1, 0, 3, 0);
}

/* The library may know a longer struct than this header does, and must keep within this one. */
static void the_released_struct(void) {
    struct {
        pypool_params params;
        unsigned char after[256];
    } memory;
    memset(&memory, 0xA5, sizeof memory);
    SUCCEEDS(pypool_params_init(&memory.params, sizeof memory.params));
    for (size_t n = 0; n < sizeof memory.after; n++) REQUIRE(memory.after[n] == 0xA5);

    pypool_plan *plan;
    int64_t shape[2];
    size_t bytes;
    memory.params.input_shape[0] = memory.params.input_shape[1] = 7;
    memory.params.kernel[0] = memory.params.kernel[1] = 2;
    memory.params.size_rule = PYPOOL_CEIL;
    SUCCEEDS(pypool_plan_create(&memory.params, &plan));
    SUCCEEDS(pypool_output_shape(plan, shape));
    SUCCEEDS(pypool_output_bytes(plan, &bytes));
    REQUIRE(shape[0] == 4 && shape[1] == 4 && bytes == 16 * sizeof(float));
    pypool_plan_destroy(plan);
}

int main(void) {
    REQUIRE(pypool_version() >= PYPOOL_VERSION);
    extrema();
    averages_and_norms();
    stochastic();
    elementwise();
    the_released_struct();
    return 0;
}
