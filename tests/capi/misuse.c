/* Null, misaligned and overlapping pointers, and plans in the wrong call. */
#include "expect.h"

#define NULL_IS_REFUSED(call, name) FAILS(call, PYPOOL_NULL_POINTER, name " is NULL")

static float x[17], y[5], dy[5], dx[17];
static int32_t mask[5];

static void *shifted(void *pointer, int bytes) { return (char *)pointer + bytes; }

static pypool_plan *elementwise(int operation, int mask_kind) {
    pypool_params params = square(operation, mask_kind, 0, 0);
    params.outer = 4;
    return planned(params);
}

static void planning(void) {
    pypool_params params = square(PYPOOL_MAX, PYPOOL_NO_MASK, 4, 2);
    pypool_plan *plan = planned(params), *failed = plan;
    int64_t shape[2];
    size_t bytes;
    int32_t dtype;
    NULL_IS_REFUSED(pypool_params_init(NULL, sizeof params), "params");
    FAILS(pypool_params_init(&params, sizeof &params), PYPOOL_BAD_PARAMETER, "struct_size is 8");
    NULL_IS_REFUSED(pypool_plan_create(&params, NULL), "plan");
    NULL_IS_REFUSED(pypool_plan_create(NULL, &failed), "params");
    REQUIRE(failed == NULL);
    pypool_plan_destroy(NULL);

    NULL_IS_REFUSED(pypool_output_shape(NULL, shape), "plan");
    NULL_IS_REFUSED(pypool_output_bytes(NULL, &bytes), "plan");
    NULL_IS_REFUSED(pypool_output_dtype(NULL, &dtype), "plan");
    NULL_IS_REFUSED(pypool_mask_bytes(NULL, &bytes), "plan");
    NULL_IS_REFUSED(pypool_mask_dtype(NULL, &dtype), "plan");
    NULL_IS_REFUSED(pypool_output_shape(plan, NULL), "shape");
    NULL_IS_REFUSED(pypool_output_bytes(plan, NULL), "bytes");
    NULL_IS_REFUSED(pypool_output_dtype(plan, NULL), "dtype");
    NULL_IS_REFUSED(pypool_mask_bytes(plan, NULL), "bytes");
    NULL_IS_REFUSED(pypool_mask_dtype(plan, NULL), "dtype");
    pypool_plan_destroy(plan);
}

static void null_plans(void) {
    NULL_IS_REFUSED(pypool_forward(NULL, x, y, mask), "plan");
    NULL_IS_REFUSED(pypool_stochastic_forward(NULL, x, y, mask, 1), "plan");
    NULL_IS_REFUSED(pypool_backward(NULL, dy, mask, x, y, dx), "plan");
    NULL_IS_REFUSED(pypool_unpool(NULL, y, mask, x), "plan");
    NULL_IS_REFUSED(pypool_unpool_backward(NULL, dx, mask, dy), "plan");
    NULL_IS_REFUSED(pypool_eltwise_forward(NULL, NULL, NULL, y, mask), "plan");
    NULL_IS_REFUSED(pypool_eltwise_backward(NULL, dy, mask, NULL, NULL, NULL), "plan");
}

static void buffers(void) {
    pypool_plan *plan = planned(square(PYPOOL_MAX, PYPOOL_EXPOSED_MASK, 4, 2));
    float joined[20] = {0};
    NULL_IS_REFUSED(pypool_forward(plan, NULL, y, mask), "x");
    NULL_IS_REFUSED(pypool_forward(plan, x, NULL, mask), "y");
    NULL_IS_REFUSED(pypool_forward(plan, x, y, NULL), "mask");
    NULL_IS_REFUSED(pypool_backward(plan, NULL, mask, x, y, dx), "dy");
    NULL_IS_REFUSED(pypool_backward(plan, dy, NULL, x, y, dx), "mask");
    NULL_IS_REFUSED(pypool_backward(plan, dy, mask, x, y, NULL), "dx");
    NULL_IS_REFUSED(pypool_unpool(plan, y, mask, NULL), "x");
    NULL_IS_REFUSED(pypool_unpool_backward(plan, NULL, mask, dy), "dx");

    FAILS(pypool_forward(plan, shifted(x, 1), y, mask), PYPOOL_BAD_BUFFER, "aligned to 4 bytes");
    FAILS(pypool_forward(plan, x, shifted(y, 2), mask), PYPOOL_BAD_BUFFER, "y is at");
    FAILS(pypool_forward(plan, x, y, shifted(mask, 3)), PYPOOL_BAD_BUFFER, "mask is at");

    FAILS(pypool_forward(plan, joined, joined + 15, mask), PYPOOL_BAD_BUFFER, "y overlaps x");
    FAILS(pypool_forward(plan, joined + 3, joined, mask), PYPOOL_BAD_BUFFER, "y overlaps x");
    SUCCEEDS(pypool_forward(plan, joined, joined + 16, mask));
    SUCCEEDS(pypool_forward(plan, joined + 4, joined, mask));
    FAILS(pypool_forward(plan, x, y, y), PYPOOL_BAD_BUFFER, "mask overlaps y");
    FAILS(pypool_forward(plan, x, y, x), PYPOOL_BAD_BUFFER, "mask overlaps x");
    FAILS(pypool_backward(plan, dx, mask, NULL, NULL, dx), PYPOOL_BAD_BUFFER, "dx overlaps dy");
    FAILS(pypool_backward(plan, dy, dx, NULL, NULL, dx), PYPOOL_BAD_BUFFER, "dx overlaps mask");
    FAILS(pypool_unpool(plan, x, mask, x), PYPOOL_BAD_BUFFER, "x overlaps y");
    /* Max reads only the mask, so its gradient may replace x. */
    SUCCEEDS(pypool_backward(plan, dy, mask, x, y, x));
    pypool_plan_destroy(plan);

    plan = planned(square(PYPOOL_MAX_ALL_TIES, PYPOOL_NO_MASK, 4, 2));
    NULL_IS_REFUSED(pypool_backward(plan, dy, NULL, NULL, y, dx), "x");
    NULL_IS_REFUSED(pypool_backward(plan, dy, NULL, x, NULL, dx), "y");
    FAILS(pypool_backward(plan, dy, NULL, x, y, x), PYPOOL_BAD_BUFFER, "dx overlaps x");
    FAILS(pypool_backward(plan, dy, NULL, x, dx, dx), PYPOOL_BAD_BUFFER, "dx overlaps y");
    pypool_plan_destroy(plan);
}

static void elementwise_buffers(void) {
    pypool_plan *sum = elementwise(PYPOOL_ELTWISE_SUM, PYPOOL_NO_MASK);
    pypool_plan *product = elementwise(PYPOOL_ELTWISE_PROD, PYPOOL_NO_MASK);
    pypool_plan *max = elementwise(PYPOOL_ELTWISE_MAX, PYPOOL_EXPOSED_MASK);
    float a[5] = {5, 5, 5, 5}, b[4] = {1, 2, 3, 4};
    const double coeffs[] = {2, 3};
    const void *xs[] = {a, b}, *missing[] = {a, NULL};
    void *dxs[] = {dx, dx + 4}, *twice[] = {dx, dx + 3}, *over_x[] = {NULL, a};
    void *in_place[] = {b, dx};

    NULL_IS_REFUSED(pypool_eltwise_forward(sum, NULL, NULL, y, NULL), "xs");
    NULL_IS_REFUSED(pypool_eltwise_forward(sum, missing, NULL, y, NULL), "an entry of xs");
    NULL_IS_REFUSED(pypool_eltwise_forward(sum, xs, NULL, NULL, NULL), "y");
    NULL_IS_REFUSED(pypool_eltwise_forward(max, xs, NULL, y, NULL), "mask");
    NULL_IS_REFUSED(pypool_eltwise_backward(sum, NULL, NULL, NULL, NULL, dxs), "dy");
    NULL_IS_REFUSED(pypool_eltwise_backward(sum, dy, NULL, NULL, NULL, NULL), "dxs");
    NULL_IS_REFUSED(pypool_eltwise_backward(max, dy, NULL, NULL, NULL, dxs), "mask");
    NULL_IS_REFUSED(pypool_eltwise_backward(product, dy, NULL, NULL, NULL, dxs), "xs");
    NULL_IS_REFUSED(pypool_eltwise_backward(product, dy, NULL, missing, NULL, dxs), "entry of xs");

    FAILS(pypool_eltwise_forward(sum, xs, NULL, a + 1, NULL), PYPOOL_BAD_BUFFER, "y overlaps");
    FAILS(pypool_eltwise_forward(max, xs, NULL, y, a), PYPOOL_BAD_BUFFER, "mask overlaps");
    FAILS(pypool_eltwise_backward(sum, dy, NULL, NULL, NULL, twice), PYPOOL_BAD_BUFFER, "another");
    FAILS(pypool_eltwise_backward(sum, dx + 1, NULL, NULL, NULL, dxs), PYPOOL_BAD_BUFFER, "dy");
    FAILS(pypool_eltwise_backward(max, dy, dx, NULL, NULL, dxs), PYPOOL_BAD_BUFFER, "mask");
    FAILS(pypool_eltwise_backward(product, dy, NULL, xs, NULL, over_x), PYPOOL_BAD_BUFFER, "xs");

    SUCCEEDS(pypool_eltwise_forward(sum, xs, NULL, a, NULL));
    REQUIRE(a[0] == 6 && a[3] == 9);
    SUCCEEDS(pypool_eltwise_backward(sum, b, NULL, NULL, coeffs, in_place));
    REQUIRE(b[3] == 8 && dx[3] == 12);

    pypool_plan_destroy(sum);
    pypool_plan_destroy(product);
    pypool_plan_destroy(max);
}

static void wrong_plans(void) {
    pypool_params integers = square(PYPOOL_MAX, PYPOOL_EXPOSED_MASK, 4, 2);
    integers.dtype = PYPOOL_INT32;
    pypool_plan *plans[] = {
        planned(square(PYPOOL_MAX, PYPOOL_NO_MASK, 4, 2)),
        planned(square(PYPOOL_STOCHASTIC, PYPOOL_COMPACT_MASK, 4, 2)),
        planned(square(PYPOOL_STOCHASTIC_INFERENCE, PYPOOL_NO_MASK, 4, 2)),
        elementwise(PYPOOL_ELTWISE_MAX, PYPOOL_NO_MASK),
        planned(integers),
    };
    const pypool_plan *maskless = plans[0], *drawing = plans[1], *expecting = plans[2];
    const pypool_plan *combining = plans[3], *of_integers = plans[4];
    const void *xs[] = {x, x};
    void *dxs[] = {dx, NULL};
    int64_t shape[3];
    const int wrong = PYPOOL_WRONG_PLAN;
    FAILS(pypool_forward(maskless, x, y, mask), wrong, "the plan has no mask");
    FAILS(pypool_backward(maskless, dy, mask, x, y, dx), wrong, "needs a plan with a mask");
    FAILS(pypool_stochastic_forward(maskless, x, y, NULL, 1), wrong, "has operation 1");
    FAILS(pypool_eltwise_forward(maskless, xs, NULL, y, NULL), wrong, "elementwise plans");
    FAILS(pypool_forward(drawing, x, y, mask), wrong, "pypool_stochastic_forward");
    FAILS(pypool_unpool(drawing, y, mask, dx), wrong, "PYPOOL_EXPOSED_MASK");
    FAILS(pypool_unpool_backward(drawing, dx, mask, dy), wrong, "PYPOOL_EXPOSED_MASK");
    FAILS(pypool_backward(expecting, dy, mask, x, y, dx), wrong, "has no gradient");
    FAILS(pypool_forward(combining, x, y, NULL), wrong, "elementwise plans");
    FAILS(pypool_output_shape(combining, shape), wrong, "no pooled axes");
    FAILS(pypool_eltwise_backward(combining, dy, mask, xs, NULL, dxs), wrong, "with a mask");
    FAILS(pypool_backward(of_integers, dy, mask, x, y, dx), PYPOOL_BAD_TYPE, "floating");
    FAILS(pypool_unpool_backward(of_integers, dx, mask, dy), PYPOOL_BAD_TYPE, "floating");
    for (size_t number = 0; number < sizeof plans / sizeof *plans; number++)
        pypool_plan_destroy(plans[number]);
}

static void settings(void) {
    FAILS(pypool_set_num_threads(-1), PYPOOL_BAD_PARAMETER, "between 0 and 1024, not -1");
    FAILS(pypool_set_num_threads(1025), PYPOOL_BAD_PARAMETER, "not 1025");
    REQUIRE(strcmp(pypool_status_message(-1), "unknown status") == 0);
    REQUIRE(strcmp(pypool_status_message(PYPOOL_NO_MEMORY + 1), "unknown status") == 0);
    for (int status = PYPOOL_OK; status <= PYPOOL_NO_MEMORY; status++)
        for (int other = -1; other < status; other++)
            REQUIRE(strcmp(pypool_status_message(status), pypool_status_message(other)) != 0);
    REQUIRE(pypool_version() == PYPOOL_VERSION);
}

int main(void) {
    planning();
    null_plans();
    buffers();
    elementwise_buffers();
    wrong_plans();
    settings();
    return 0;
}
